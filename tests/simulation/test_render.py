from dataclasses import replace

import cv2
import numpy as np
import pytest

from keras_vreid.simulation import Vehicle, plan_traffic
from keras_vreid.simulation.bodies import build_model
from keras_vreid.simulation.cameras import paint_road
from keras_vreid.simulation.fleet import BODIES
from keras_vreid.simulation.raster import rasterise
from keras_vreid.simulation.render import Pose, photograph

CAMERA = replace(plan_traffic().cameras[0], blur=0.01, noise=0, gain=(1, 1, 1), gamma=1)


def vehicle(body, marks=()):
    return Vehicle("v", body, "blue", 7, marks, "A1234", 12.0)


def shoot(model, azimuth, ground=128):
    camera = replace(CAMERA, azimuth=azimuth, crop_size=90)
    road = np.full((8, 8, 3), ground, np.uint8)
    return photograph(model, Pose(1, 1.7, 2), camera, road, np.random.default_rng(0))


def test_rasteriser_agrees_with_solving_each_pixel():
    rng = np.random.default_rng(0)
    corners, depths = rng.uniform(-5, 35, (20, 3, 2)), rng.uniform(10, 40, (20, 3))
    covered, (depth,) = rasterise(corners, depths, depths[..., None], 32, 24)
    y, x = np.indices((24, 32)).reshape(2, -1)
    expected = np.full(x.shape, np.inf)
    for triangle, distances in zip(corners, depths, strict=True):
        matrix = np.vstack([triangle.T, np.ones(3)])
        if np.linalg.det(matrix) < 0:
            weights = np.linalg.solve(matrix, [x, y, np.ones_like(x)])
            inside = (weights >= 0).all(axis=0)
            expected[inside] = np.minimum(expected, 1 / (1 / distances @ weights))[inside]
    np.testing.assert_allclose(np.where(covered, depth, np.inf).ravel(), expected, rtol=1e-4)


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize("azimuth", [0, 40, 90, 215])
def test_mask_is_where_the_vehicle_supplies_half_the_colour(body, azimuth):
    model = build_model(vehicle(body))
    crop, mask = shoot(model, azimuth, ground=0)
    assert mask.shape == crop.shape[:2]
    assert 0.25 < (mask == 255).mean() < 0.9
    assert not mask[[0, -1]].any() and not mask[:, [0, -1]].any()

    # Whitening the road changes every pixel outside the mask, and none inside by over half.
    change = cv2.absdiff(shoot(model, azimuth, ground=255)[0], crop).max(axis=2)
    assert change[mask == 0].min() > 0
    assert change[mask == 255].max() <= 128
    if body not in ("truck", "motorcycle"):  # These have gaps narrower than a pixel.
        assert not change[cv2.erode(mask, np.ones((5, 5), np.uint8)) == 255].any()

    # A matt white vehicle on a black road lights every pixel of its mask.
    white = np.full_like(model.texture, (255, 255, 255, 0))
    brightness = shoot(replace(model, texture=white), azimuth, ground=0)[0].max(axis=2)
    assert brightness[mask == 255].min() > 45
    assert brightness[mask == 0].max() < 80


@pytest.mark.parametrize("body", BODIES)
def test_every_mark_shows_and_is_small(body):
    def views(marks):
        model = build_model(vehicle(body, marks))
        crops = [cv2.resize(shoot(model, azimuth)[0], (96, 96)) for azimuth in (30, 200)]
        return np.array(crops, int)

    plain = views(())
    for mark in BODIES[body][2]:
        difference = np.abs(views((mark,)) - plain)
        assert difference.max() > 25, mark
        assert difference.mean() < 12, mark


@pytest.mark.parametrize("seed", range(3))
def test_varied_vehicles_are_drawn_whole_from_any_camera(seed):
    traffic = plan_traffic(vehicles=12, cameras=12, seed=seed, viewpoint_spread=180, varied=True)
    for vehicle, camera in zip(traffic.vehicles, traffic.cameras, strict=True):
        rng = np.random.default_rng(seed)
        crop, mask = photograph(build_model(vehicle), Pose(), camera, paint_road(camera), rng)
        assert 0.2 < (mask > 0).mean() < 0.9 and crop[mask > 0].std() > 5
        assert not (mask[[0, -1]].any() or mask[:, [0, -1]].any())


def test_variety_changes_looks_but_not_who_drives_where():
    usual, varied = (plan_traffic(vehicles=30, varied=flag) for flag in (False, True))
    assert usual.passages == varied.passages

    def spread_of_heights(traffic):
        saloons = (replace(vehicle, body="saloon", marks=()) for vehicle in traffic.vehicles)
        return np.ptp([build_model(saloon).mesh.points[:, 2].max() for saloon in saloons])

    assert spread_of_heights(varied) > 1.5 * spread_of_heights(usual)
