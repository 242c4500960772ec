"""Writes MOTChallenge boxes for `vreid crop`, with DETR (facebook/detr-resnet-50, Apache-2.0).

pip install torch torchvision transformers timm opencv-python-headless
python detect_vehicles.py VIDEO [EVERY_NTH_FRAME] > boxes.txt
"""

import sys

import cv2
import torch
from transformers import AutoImageProcessor, DetrForObjectDetection

MODEL, VEHICLES = "facebook/detr-resnet-50", {"car", "motorcycle", "bus", "truck"}

prepare = AutoImageProcessor.from_pretrained(
    MODEL, size={"shortest_edge": 480, "longest_edge": 854}
)
detector = DetrForObjectDetection.from_pretrained(MODEL).eval()
video, step, frame = cv2.VideoCapture(sys.argv[1]), int((sys.argv[2:] or [1])[0]), 0
while video.grab():
    frame += 1
    if frame % step:
        continue
    image = cv2.cvtColor(video.retrieve()[1], cv2.COLOR_BGR2RGB)
    with torch.no_grad():
        outputs = detector(**prepare(images=image, return_tensors="pt"))
    (found,) = prepare.post_process_object_detection(outputs, 0.7, [image.shape[:2]])
    for score, label, (left, top, right, bottom) in zip(
        *(found[key].tolist() for key in ("scores", "labels", "boxes")), strict=True
    ):
        if detector.config.id2label[label] in VEHICLES:
            print(
                f"{frame},-1,{left:.1f},{top:.1f},{right - left:.1f},{bottom - top:.1f},{score:.3f}"
            )
