"""Redraws docs/images/simulator.jpg: a column for each vehicle and a row for each camera."""

from pathlib import Path

import cv2
import numpy as np

from keras_vreid.simulation import Camera, Vehicle, plan_traffic
from keras_vreid.simulation.bodies import build_model
from keras_vreid.simulation.cameras import paint_road
from keras_vreid.simulation.render import Pixels, Pose, photograph

PICTURE = Path(__file__).resolve().parents[2] / "docs" / "images" / "simulator.jpg"
WIDTH, HEIGHT = 150, 124
OTHERS = (
    ("saloon", "red"),
    ("hatchback", "blue"),
    ("pickup", "black"),
    ("truck", "green"),
    ("bus", "yellow"),
    ("motorcycle", "white"),
)


def shoot(vehicle: Vehicle, camera: Camera) -> list[Pixels]:
    """Returns a crop and its mask, each stretched to a tile with a white border."""
    rng = np.random.default_rng(0)
    crop, mask = photograph(build_model(vehicle), Pose(), camera, paint_road(camera), rng)
    images = (cv2.cvtColor(crop, cv2.COLOR_RGB2BGR), cv2.cvtColor(mask, cv2.COLOR_GRAY2BGR))
    size = (WIDTH * 2 // 3 if vehicle.body == "motorcycle" else WIDTH, HEIGHT)
    tiles = (cv2.resize(image, size, interpolation=cv2.INTER_CUBIC) for image in images)
    return [np.pad(tile, ((2, 2), (2, 2), (0, 0)), constant_values=255) for tile in tiles]


def main() -> None:
    traffic = plan_traffic(vehicles=3000, cameras=12, seed=1, look_alikes=1, viewpoint_spread=180)
    by_look = {(vehicle.body, vehicle.paint): vehicle for vehicle in traffic.vehicles}
    twins = [v for v in traffic.vehicles if v.design == by_look["suv", "silver"].design]
    columns = twins[:2] + [by_look[look] for look in OTHERS]
    cameras = [min(traffic.cameras, key=lambda c: abs(c.azimuth - a)) for a in (25, -30, 150)]
    shots = [[shoot(vehicle, camera) for vehicle in columns] for camera in cameras]
    rows = [np.hstack([crop for crop, _ in row]) for row in shots]
    rows.append(np.hstack([mask for _, mask in shots[-1]]))
    jpeg = cv2.imencode(".jpg", np.vstack(rows), [cv2.IMWRITE_JPEG_QUALITY, 82])[1]
    PICTURE.write_bytes(jpeg.tobytes())


if __name__ == "__main__":
    main()
