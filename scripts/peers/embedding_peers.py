"""In the peers' environment: times fast-reid and torchreid as shipped.

Speed does not depend on the weights, so random ones serve.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import fastreid_reference
import torch
import torchreid

BATCHES = 4

Extractor = Callable[[list[str]], object]


def fastreid_veri() -> Extractor:
    model, transform = fastreid_reference.build(*fastreid_reference.MODELS["sbs"])
    read = fastreid_reference.read_image
    return lambda files: model(torch.stack([transform(read(file)) for file in files]))


def torchreid_resnet50(scratch: Path) -> Extractor:
    weights = scratch / "resnet50.pth"
    torch.save(torchreid.models.build_model("resnet50", 1, pretrained=False).state_dict(), weights)
    return torchreid.utils.FeatureExtractor(
        "resnet50", str(weights), image_size=(256, 256), device="cpu", verbose=False
    )


def images_a_second(extractor: Extractor, files: list[str], batch: int) -> float:
    rates = []
    for start in range(0, batch * BATCHES, batch):
        began = time.perf_counter()
        extractor(files[start : start + batch])
        rates.append(batch / (time.perf_counter() - began))
    return statistics.median(rates[1:])


@torch.no_grad()
def main(scratch: Path, batch: int) -> None:
    extractors = {
        "fast-reid's VeRi model as shipped": fastreid_veri(),
        "torchreid's ResNet-50 as shipped": torchreid_resnet50(scratch),
    }
    files = json.loads((scratch / "files.json").read_text())
    print(
        json.dumps({name: images_a_second(each, files, batch) for name, each in extractors.items()})
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
