"""In the peers' environment: exports OSNet to ONNX, and times torchreid's ResNet-50 extractor.

Speed does not depend on the weights, so random ones serve.
"""

import json
import statistics
import sys
import time
from pathlib import Path

import torch
import torchreid

BATCH = 32


def export_osnet(file: Path) -> None:
    model = torchreid.models.build_model("osnet_ain_x1_0", 1, pretrained=False).eval()
    torch.onnx.export(model, torch.zeros(1, 3, 208, 208), file, dynamo=False)


def images_a_second(extractor: object, files: list[str], bfloat16: bool) -> float:
    rates = []
    for start in range(0, len(files), BATCH):
        batch, began = files[start : start + BATCH], time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            extractor(batch)
        rates.append(len(batch) / (time.perf_counter() - began))
    return statistics.median(rates[1:])


def main(scratch: Path) -> None:
    export_osnet(scratch / "osnet.onnx")
    weights = scratch / "resnet50.pth"
    torch.save(torchreid.models.build_model("resnet50", 1, pretrained=False).state_dict(), weights)
    extractor = torchreid.utils.FeatureExtractor(
        "resnet50", str(weights), image_size=(256, 256), device="cpu", verbose=False
    )
    files = json.loads((scratch / "files.json").read_text())[: 6 * BATCH]
    modes = {"as shipped": False, "under bfloat16 autocast": True}
    print(json.dumps({name: images_a_second(extractor, files, on) for name, on in modes.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
