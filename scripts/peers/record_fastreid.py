"""In the peers' environment: records what tests/zoo/test_fastreid.py compares with."""

import json
import runpy
from pathlib import Path

import numpy as np
import torch
from fastreid_reference import MODELS, build
from PIL import Image

TESTS = Path(__file__).resolve().parents[2] / "tests"

case = runpy.run_path(TESTS / "fastreid_case.py")
model, transform = build(*MODELS["sbs"], case["images"]().shape[1:3])
shapes = {name: list(tensor.shape) for name, tensor in model.state_dict().items()}
model.load_state_dict(
    {name: torch.tensor(value) for name, value in case["tensors"](shapes).items()}
)
with torch.no_grad():
    embeddings = model(torch.tensor(case["images"]()).permute(0, 3, 1, 2))[:, ::16].double()
    resized = torch.stack([transform(Image.fromarray(crop)) for crop in case["crops"]()])
    of_crops = model(resized)[:, ::16].double()
recorded = {
    "shapes": shapes,
    "embeddings": embeddings.numpy().round(5).tolist(),
    "embeddings_of_crops": of_crops.numpy().round(5).tolist(),
}
(TESTS / "zoo" / "fastreid_sbs.json").write_text(json.dumps(recorded) + "\n")

state = torch.nn.Module().state_dict()
state.update(
    view=torch.arange(12.0).reshape(3, 4).T[1:],
    half=torch.tensor([0.5, 2]).half(),
    count=torch.tensor(7),
)
optimizer = torch.optim.SGD([torch.nn.Parameter(torch.ones(1))], 0.1)
schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [30, 50])
saved = {"model": state, "optimizer": optimizer.state_dict(), "lr_sched": schedule.state_dict()}
for name in ("zip", "legacy"):
    file = TESTS / "zoo" / f"{name}.pth"
    torch.save(
        saved | {"metric": np.float64(0.5)}, file, _use_new_zipfile_serialization=name == "zip"
    )
