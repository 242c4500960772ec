"""In the peers' environment: images a second in PyTorch's training step, on `fast`'s network.

pytorch_training.py STEPS
"""

import json
import statistics
import sys
import time

import timm
import torch
from torch import nn
from torch.nn import functional

SIDE, VEHICLES, VIEWS = 128, 32, 2


def step_rate(steps: int) -> float:
    """ResNet-18's first three stages, four stripes, a neck, the contrastive loss and AdamW."""
    resnet = timm.create_model("resnet18")
    stem = resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool
    head = nn.AdaptiveAvgPool2d((4, 1)), nn.Flatten(), nn.BatchNorm1d(1024)
    model = nn.Sequential(*stem, resnet.layer1, resnet.layer2, resnet.layer3, *head)
    optimizer = torch.optim.AdamW(model.parameters())
    images = torch.rand(VEHICLES * VIEWS, 3, SIDE, SIDE)
    partners, times = torch.arange(len(images)) ^ 1, []
    for _ in range(2 + steps):
        began = time.perf_counter()
        units = functional.normalize(model(images))
        logits = units @ units.T / 0.07 - 1e9 * torch.eye(len(units))
        optimizer.zero_grad()
        functional.cross_entropy(logits, partners).backward()
        optimizer.step()
        times.append(time.perf_counter() - began)
    return len(images) / statistics.median(times[2:])


if __name__ == "__main__":
    print(json.dumps(step_rate(int(sys.argv[1]))))
