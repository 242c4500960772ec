"""In the peers' environment: records PyTorch's outputs for tests/models/test_detr.py."""

import json
import runpy
from pathlib import Path

import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from transformers import DetrForObjectDetection

TESTS = Path(__file__).resolve().parents[2] / "tests"


def main() -> None:
    pixels = torch.from_numpy(runpy.run_path(str(TESTS / "resnet_case.py"))["IMAGES"]) / 255
    images = (pixels - torch.tensor(IMAGENET_DEFAULT_MEAN)) / torch.tensor(IMAGENET_DEFAULT_STD)
    model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
    with torch.no_grad():
        outputs = model(pixel_values=images.permute(0, 3, 1, 2))
    # Each tenth candidate's box, and the logarithms of a few of its probabilities.
    classes = outputs.logits.log_softmax(-1)[0, ::10, 1::15]
    rows = torch.cat([outputs.pred_boxes[0, ::10], classes], dim=1).tolist()
    recorded = [[round(value, 5) for value in row] for row in rows]
    (TESTS / "models" / "pytorch_detr.json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    main()
