"""In the peers' environment: SAM's candidate masks for crops. Rerun it to resume.

    sam_masks.py FILES.json OUT

For each file, OUT gets <number>.npz with three candidates' logits and SAM's quality estimates.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import SamModel

REVISION = "70c1a07f894ebb5b307fd9eaaee97b9dfc16068f"
# Sixteen crops share one of SAM's 1024 x 1024 inputs, which makes it sixteen times as fast.
GRID, TILE = 4, 256
# Points high and low make one object of a rider and the motorcycle. On this road, a lorry's cab
# is at the upper right, and SAM leaves it out unless it is pointed at.
BOX, POINTS, CAB = (0.06, 0.05, 0.94, 0.96), [(0.5, 0.38), (0.5, 0.55), (0.48, 0.7)], (0.82, 0.33)
MEAN, STD = torch.tensor([123.675, 116.28, 103.53]), torch.tensor([58.395, 57.12, 57.375])


def candidates(model: SamModel, files: list[str]) -> list[dict[str, np.ndarray]]:
    mosaic, corners = Image.new("RGB", (GRID * TILE, GRID * TILE)), []
    for number, file in enumerate(files):
        corners.append((number % GRID * TILE, number // GRID * TILE))
        tile = Image.open(file).convert("RGB").resize((TILE, TILE), Image.Resampling.BICUBIC)
        mosaic.paste(tile, corners[-1])
    pixels = ((torch.tensor(np.array(mosaic)) - MEAN) / STD).permute(2, 0, 1)[None]
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        features = model.get_image_embeddings(pixels).float()
    results = []
    for file, (x, y) in zip(files, corners, strict=True):
        origin = torch.tensor([x, y], dtype=torch.float32)
        points = torch.tensor(POINTS + [CAB] * Path(file).name.startswith("truck"))
        with torch.no_grad():
            output = model(
                image_embeddings=features,
                input_boxes=(origin.repeat(2) + TILE * torch.tensor(BOX))[None, None],
                input_points=(origin + TILE * points)[None, None],
            )
        # SAM's masks are a quarter of the size of its input.
        logits = output.pred_masks[0, 0, :, y // 4 :, x // 4 :][:, : TILE // 4, : TILE // 4]
        results.append({"logits": logits.numpy(), "quality": output.iou_scores[0, 0].numpy()})
    return results


def main(files: list[str], out: Path) -> None:
    model = SamModel.from_pretrained("facebook/sam-vit-base", revision=REVISION).eval()
    for start in range(0, len(files), GRID**2):
        batch = files[start : start + GRID**2]
        if not (out / f"{start + len(batch) - 1}.npz").exists():
            for number, arrays in enumerate(candidates(model, batch), start):
                np.savez(out / "partial.npz", **arrays)
                (out / "partial.npz").replace(out / f"{number}.npz")
    print(json.dumps(len(files)))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
