"""In the peers' environment: times boxmot's default appearance model on one frame's boxes.

It takes a folder that holds frame.npy and boxes.npy, and the numbers of boxes to time. Speed does
not depend on the weights, so random ones serve.
"""

import json
import statistics
import sys
import timeit
from pathlib import Path

import numpy as np
import torch
from boxmot.reid.backbones.families.osnet import osnet_x0_25
from boxmot.reid.core.runtime import ReID

CALLS = 15


def main(scratch: Path, counts: list[int]) -> None:
    weights = scratch / "osnet_x0_25_msmt17.pt"
    torch.save(osnet_x0_25(num_classes=1041, pretrained=False).state_dict(), weights)
    model = ReID(weights, device="cpu").model
    frame, boxes = (np.load(scratch / f"{name}.npy") for name in ("frame", "boxes"))

    def seconds(count: int) -> float:
        calls = timeit.repeat(
            lambda: model.get_features(boxes[:count], frame), number=1, repeat=CALLS
        )
        return statistics.median(calls[2:])

    print(json.dumps([seconds(count) for count in counts]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [int(count) for count in sys.argv[2:]])
