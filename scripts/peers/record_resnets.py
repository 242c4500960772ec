"""In the peers' environment: records timm's outputs for tests/models/test_resnet.py."""

import json
import runpy
from pathlib import Path

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD

TESTS = Path(__file__).resolve().parents[2] / "tests"
CASE = runpy.run_path(str(TESTS / "resnet_case.py"))


def summaries(model: torch.nn.Module) -> list[list[float]]:
    """Returns the first channels of the third and the fourth stage."""
    mean, std = torch.tensor(IMAGENET_DEFAULT_MEAN), torch.tensor(IMAGENET_DEFAULT_STD)
    images = ((torch.from_numpy(CASE["IMAGES"]) / 255 - mean) / std).permute(0, 3, 1, 2)
    maps = model.eval()(images)[3:]
    return [[float(f"{v:.6g}") for v in x[0, :4].permute(1, 2, 0).flatten().tolist()] for x in maps]


def main() -> None:
    pretrained = timm.create_model("resnet18.a1_in1k", pretrained=True, features_only=True)
    recorded: dict[str, object] = {"imagenet18": summaries(pretrained)[-1]}
    for depth in (18, 34, 50):
        model = timm.create_model(f"resnet{depth}", features_only=True)
        shapes = {
            name.removesuffix(".weight"): "x".join(map(str, tensor.shape))
            for name, tensor in model.state_dict().items()
            if name.endswith(".weight")
        }
        weights = CASE["weights_for"](depth, shapes)
        model.load_state_dict({k: torch.from_numpy(v) for k, v in weights.items()}, strict=False)
        recorded[str(depth)] = {"shapes": shapes, "stages": summaries(model)}
    (TESTS / "models" / "pytorch_resnets.json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    main()
