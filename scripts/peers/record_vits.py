"""In the peers' environment: records DINOv2's outputs for tests/models/test_vit.py."""

import json
import runpy
import tempfile
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save_file
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from transformers import Dinov2Config, Dinov2Model

TESTS = Path(__file__).resolve().parents[2] / "tests"
CASE = runpy.run_path(str(TESTS / "vit_case.py"))


@torch.no_grad()
def summary(model: Dinov2Model, blocks: tuple[int, ...]) -> list[float]:
    mean, std = torch.tensor(IMAGENET_DEFAULT_MEAN), torch.tensor(IMAGENET_DEFAULT_STD)
    images = ((torch.from_numpy(CASE["IMAGES"]) / 255 - mean) / std).permute(0, 3, 1, 2)
    states = model.eval()(images, output_hidden_states=True).hidden_states
    tokens = torch.cat([model.layernorm(states[block])[:, 1:] for block in blocks], dim=2)
    token_map = tokens.unflatten(1, [side // 14 for side in images.shape[2:]])
    return [float(f"{value:.6g}") for value in CASE["summary"](token_map)]


def main() -> None:
    recorded: dict[str, object] = {}
    for variant in ("small", "base"):
        published = Dinov2Model.from_pretrained(f"facebook/dinov2-{variant}")
        recorded[variant] = summary(published, CASE["PUBLISHED_BLOCKS"])
    repository, depth = "facebook/dinov2-small", max(CASE["RANDOM_BLOCKS"])
    shapes = {
        name: "x".join(map(str, value.shape))
        for name, value in load_file(hf_hub_download(repository, "model.safetensors")).items()
        if not name.startswith("encoder") or int(name.split(".")[2]) < depth
    }
    with tempfile.TemporaryDirectory() as folder:
        config = Dinov2Config(
            hidden_size=384,
            num_attention_heads=6,
            num_hidden_layers=depth,
            image_size=518,
            patch_size=14,
        )
        config.save_pretrained(folder)
        save_file(CASE["weights_for"](shapes), f"{folder}/model.safetensors")
        model = Dinov2Model.from_pretrained(folder)
    recorded |= {"shapes": shapes, "random": summary(model, CASE["RANDOM_BLOCKS"])}
    (TESTS / "models" / "pytorch_vits.json").write_text(json.dumps(recorded) + "\n")


if __name__ == "__main__":
    main()
