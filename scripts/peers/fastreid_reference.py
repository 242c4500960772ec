"""In the peers' environment: saves fast-reid's vehicle models with random weights, and runs them.

It takes a folder that holds files.json, and adds a checkpoint and embeddings for each model.
"""

import collections
import collections.abc
import json
import sys
import time
import types
from pathlib import Path

import numpy as np
import torch

# fastreid 1.4.0 imports these from where Python and PyTorch once had them.
collections.Mapping = collections.abc.Mapping
sys.modules["torch._six"] = types.SimpleNamespace(string_classes=str)

from fastreid.config import get_cfg  # noqa: E402
from fastreid.data.data_utils import read_image  # noqa: E402
from fastreid.data.transforms import build_transforms  # noqa: E402
from fastreid.modeling import build_model  # noqa: E402

MODELS = {"sbs": (True, "GeneralizedMeanPoolingP"), "bot": (False, "GeneralizedMeanPooling")}


def build(non_local: bool, pooling: str, size: tuple[int, int] = (256, 256)):
    config = get_cfg()
    config.MODEL.DEVICE, config.INPUT.SIZE_TEST = "cpu", list(size)
    config.MODEL.BACKBONE.update(WITH_IBN=True, WITH_NL=non_local, PRETRAIN=False, LAST_STRIDE=1)
    config.MODEL.HEADS.update(NUM_CLASSES=10, WITH_BNNECK=True, POOL_LAYER=pooling)
    model = build_model(config).eval()
    for name, tensor in model.state_dict().items():
        if name.endswith(("bias", "running_mean")):
            tensor.normal_(0, 0.1)
        elif tensor.ndim == 1:
            # Small residual branches, as trained networks have, keep the activations in range.
            tensor.uniform_(0.6, 1.4).mul_(0.2 if ".bn3.w" in name or ".W.1.w" in name else 1)
    if non_local:
        model.heads.pool_layer.p.data.fill_(2.6)
    return model, build_transforms(config, is_train=False)


def settle_statistics(model, images) -> None:
    """Gives batch normalization the images' own statistics, which centres the embeddings."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.train().momentum = 1.0
    model(images.clone())
    model.eval()


@torch.no_grad()
def main(folder: Path) -> None:
    torch.manual_seed(0)
    files, rates = json.loads((folder / "files.json").read_text()), {}
    for name, settings in MODELS.items():
        model, transform = build(*settings)

        def load(transform=transform):
            return torch.stack([transform(read_image(file)) for file in files])

        settle_statistics(model, load())
        began = time.perf_counter()
        embeddings = model(load())
        rates[name] = len(files) / (time.perf_counter() - began)
        np.save(folder / f"{name}.npy", embeddings.numpy())
        saved = {"model": model.state_dict(), "epoch": 59, "metric": np.float64(0.5)}
        torch.save(saved, folder / f"{name}.pth", _use_new_zipfile_serialization=name == "bot")
    print(json.dumps(rates))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
