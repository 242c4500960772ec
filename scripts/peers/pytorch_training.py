"""In the peers' environment: PyTorch's training step, and the usual re-identification recipe.

pytorch_training.py step            images a second on the `default` preset's network
pytorch_training.py usual FOLDER    trains on FOLDER/train.json, and embeds FOLDER/val.json
"""

import json
import random
import statistics
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import nn
from torch.nn import functional
from torchvision.transforms import v2

SIDE, VEHICLES, VIEWS, EPOCHS = 128, 32, 2, 30


def step_rate() -> float:
    """ResNet-18's first three stages, four stripes, a neck, the contrastive loss and AdamW."""
    resnet = timm.create_model("resnet18")
    stem = resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool
    head = nn.AdaptiveAvgPool2d((4, 1)), nn.Flatten(), nn.BatchNorm1d(1024)
    model = nn.Sequential(*stem, resnet.layer1, resnet.layer2, resnet.layer3, *head)
    optimizer = torch.optim.AdamW(model.parameters())
    images = torch.rand(VEHICLES * VIEWS, 3, SIDE, SIDE)
    partners, times = torch.arange(len(images)) ^ 1, []
    for _ in range(12):
        began = time.perf_counter()
        units = functional.normalize(model(images))
        logits = units @ units.T / 0.07 - 1e9 * torch.eye(len(units))
        optimizer.zero_grad()
        functional.cross_entropy(logits, partners).backward()
        optimizer.step()
        times.append(time.perf_counter() - began)
    return len(images) / statistics.median(times[2:])


def hard_triplet(features: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    distances, same = torch.cdist(features, features), labels[:, None] == labels
    furthest = distances.masked_fill(~same, 0).amax(1)
    closest = distances.masked_fill(same, torch.inf).amin(1)
    return functional.relu(furthest - closest + 0.3).mean()


def usual_recipe(folder: Path) -> float:
    """ResNet-50 with last stride 1, a BN neck, ID and hard triplet losses; flip, shift, erase."""
    torch.manual_seed(0)
    random.seed(0)
    trunk = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0)
    trunk.layer4[0].conv2.stride = trunk.layer4[0].downsample[0].stride = (1, 1)
    began = time.perf_counter()
    prepare = v2.Compose(
        [
            v2.Resize((SIDE, SIDE)),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    augment = v2.Compose([v2.RandomHorizontalFlip(), v2.RandomCrop(SIDE, 5), v2.RandomErasing()])
    images_of = defaultdict(list)
    for file, vehicle in json.loads((folder / "train.json").read_text()):
        images_of[vehicle].append(prepare(Image.open(file).convert("RGB")))
    groups = list(images_of.values())

    neck, classifier = nn.BatchNorm1d(2048), nn.Linear(2048, len(groups), bias=False)
    neck.bias.requires_grad_(False)
    nn.init.normal_(classifier.weight, std=0.001)
    model = nn.Sequential(trunk, neck)
    optimizer = torch.optim.Adam(
        [*model.parameters(), classifier.weight], 3.5e-4, weight_decay=5e-4
    )
    steps = EPOCHS * (sum(map(len, groups)) // (VEHICLES * VIEWS))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-3, steps, pct_start=0.1)
    for _ in range(steps):
        chosen = random.sample(range(len(groups)), VEHICLES)
        views = [random.sample(groups[v], min(VIEWS, len(groups[v]))) for v in chosen]
        labels = torch.tensor(chosen).repeat_interleave(torch.tensor([*map(len, views)]))
        features = trunk(torch.stack([augment(image) for pair in views for image in pair]))
        loss = functional.cross_entropy(classifier(neck(features)), labels, label_smoothing=0.1)
        optimizer.zero_grad()
        (loss + hard_triplet(features, labels)).backward()
        optimizer.step()
        schedule.step()
    elapsed = time.perf_counter() - began

    files = [file for file, _ in json.loads((folder / "val.json").read_text())]
    with torch.no_grad():
        rows = [model.eval()(prepare(Image.open(file).convert("RGB"))[None]) for file in files]
    np.save(folder / "val.npy", torch.cat(rows).numpy())
    return elapsed


if __name__ == "__main__":
    print(json.dumps(step_rate() if sys.argv[1] == "step" else usual_recipe(Path(sys.argv[2]))))
