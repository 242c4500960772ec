"""In the peers' environment: records what tests/training/test_losses.py compares with."""

import json
from pathlib import Path

import fastreid_reference  # noqa: F401 - lets fastreid import
import numpy as np
import torch
from fastreid.layers.any_softmax import CircleSoftmax
from fastreid.modeling.losses import cross_entropy_loss, pairwise_circleloss, triplet_loss
from pytorch_metric_learning.losses import ArcFaceLoss, CircleLoss
from torch.nn.functional import normalize

rng = np.random.default_rng(0)
labels = np.repeat(np.arange(4), 3)
classes = rng.normal(size=(6, 5)).round(3)
embeddings = (classes[labels] + rng.normal(size=(12, 5))).round(3)
# Nearly opposite its own class, where ArcFace changes its formula.
embeddings[0] = -classes[0] + 0.05
targets, kernel = torch.tensor(labels), torch.tensor(classes)

arcface = ArcFaceLoss(6, 5, margin=np.degrees(0.5), scale=64)
arcface.W.data = kernel.T
LOSSES = {
    "arcface": lambda x: arcface(x, targets),
    "circle": lambda x: pairwise_circleloss(x, targets, 0.25, 64),
    "circle_again": lambda x: CircleLoss(m=0.25, gamma=64)(x, targets),
    "circle_softmax": lambda x: cross_entropy_loss(
        CircleSoftmax(6, 64, 0.35)(normalize(x) @ normalize(kernel).T, targets), targets, 0.1
    ),
    "soft_triplet": lambda x: triplet_loss(x, targets, 0.0, norm_feat=False, hard_mining=True),
}
recorded = {
    "labels": labels.tolist(),
    "embeddings": embeddings.tolist(),
    "kernel": classes.tolist(),
}
for name, loss in LOSSES.items():
    inputs = torch.tensor(embeddings, requires_grad=True)
    (value := loss(inputs)).backward()
    recorded[name] = {"value": value.item(), "gradient": inputs.grad.numpy().round(6).tolist()}
file = Path(__file__).resolve().parents[2] / "tests" / "training" / "pytorch_losses.json"
file.write_text(json.dumps(recorded) + "\n")
