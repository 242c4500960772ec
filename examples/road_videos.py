"""Films simulated traffic on two cameras, for the survey tutorial: python road_videos.py FOLDER

It writes each camera's video and boxes, `videos.csv`, which lists them, and `truth.csv`.
"""

import csv
import sys
from pathlib import Path

import av
import cv2
import numpy as np

import keras_vreid as vreid

VEHICLES, RATE, WIDTH, HEIGHT = 36, 5, 560, 360
SECONDS_IN_VIEW, HEADWAY, TRIP = 3.0, 2.5, 20.0


def empty_road(rng):
    road = np.full((HEIGHT, WIDTH, 3), (96, 128, 84), np.uint8)
    road[:, 40:-40] = rng.integers(100, 112, (HEIGHT, WIDTH - 80, 1))
    road[np.arange(HEIGHT) % 60 < 30, WIDTH // 2 - 2 : WIDTH // 2 + 2] = 225
    return road


def paste(frame, crop, mask, lane, progress):
    """Draws a vehicle on its way up the picture, and returns the part of its box that is seen."""
    height, width = mask.shape
    left, top = 160 + 240 * lane - width // 2, round(HEIGHT - progress * (HEIGHT + height))
    rows = slice(max(0, -top), min(height, HEIGHT - top))
    box = left, max(0, top), width, rows.stop - rows.start
    np.copyto(
        frame[box[1] : box[1] + box[3], left : left + width], crop[rows], where=mask[rows, :, None]
    )
    return box


def film(file, passes, road):
    """`passes` are each vehicle's entry time, lane, picture and mask. Returns rows of boxes."""
    boxes = []
    with av.open(file, "w") as output:
        stream = output.add_stream("libx264", RATE, {"preset": "ultrafast", "crf": "18"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for number in range(round(RATE * (VEHICLES * HEADWAY + 2 * TRIP))):
            frame = road.copy()
            for entry, lane, crop, mask in passes:
                if 0.05 < (progress := (number / RATE - entry) / SECONDS_IN_VIEW) < 0.95:
                    boxes.append([number + 1, -1, *paste(frame, crop, mask, lane, progress), 0.9])
            output.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        output.mux(stream.encode(None))
    return boxes


def write_table(file, rows):
    with file.open("w", newline="") as stream:
        csv.writer(stream).writerows(rows)


def main(folder):
    site = vreid.simulate(folder / "drawn", vehicles=VEHICLES, cameras=2, seen_once=0.2, seed=5)
    rng = np.random.default_rng(0)
    place = {vehicle: n for n, vehicle in enumerate(dict.fromkeys(site.vehicle))}
    videos, truth = [["video", "camera", "start", "boxes"]], [["vehicle", "camera", "seconds"]]
    for name, camera, delay in zip(
        ("south", "north"), sorted(set(site.camera)), (0, TRIP), strict=True
    ):
        passes = []
        for row in np.flatnonzero(site.camera == camera):
            number = place[site.vehicle[row]]
            entry = 1 + number * HEADWAY + delay * rng.uniform(0.96, 1.04)
            crop, mask = cv2.imread(site.file(row)), cv2.imread(site.file(row, "mask"), 0)
            scale = min(1, 200 / max(mask.shape))
            crop, mask = (cv2.resize(each, None, fx=scale, fy=scale) for each in (crop, mask))
            passes.append((entry, number % 2, crop, mask > 127))
            truth.append([site.vehicle[row], name, round(entry, 1)])
        write_table(folder / f"{name}.txt", film(folder / f"{name}.mp4", passes, empty_road(rng)))
        videos.append([f"{name}.mp4", name, "2026-04-03 08:00:00", f"{name}.txt"])
    write_table(folder / "videos.csv", videos)
    write_table(folder / "truth.csv", truth)
    print(f"{len(place)} vehicles make {len(truth) - 1} passes. See {folder / 'videos.csv'}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
