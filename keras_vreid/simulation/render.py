"""Photographs a vehicle on the road: projection, light, shadow and the camera's flaws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from keras_vreid.simulation.cameras import TEXELS_PER_METRE, Camera, paint_surroundings
from keras_vreid.simulation.mesh import Floats, Mesh, unit
from keras_vreid.simulation.raster import rasterise
from keras_vreid.simulation.workshop import Model

Pixels = NDArray[np.uint8]

_SUPERSAMPLING = 2
_SKY = (0.9, 0.96, 1.0)
_LUMA = np.array([0.299, 0.587, 0.114])


@dataclass(frozen=True)
class Pose:
    """Metres along and to the left of the road's middle, and degrees turned to the left."""

    along: float = 0.0
    across: float = 0.0
    heading: float = 0.0


def photograph(
    model: Model, pose: Pose, camera: Camera, road: Pixels, rng: np.random.Generator
) -> tuple[Pixels, Pixels]:
    """Returns an RGB crop, and a mask that is 255 where the vehicle covers half a pixel or more."""
    cos, sin = np.cos(np.radians(pose.heading)), np.sin(np.radians(pose.heading))
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    mesh = model.mesh.moved((pose.along, pose.across, 0), turn)
    eye = camera.distance * _direction(camera.azimuth, camera.elevation)
    sun = _direction(camera.sun_azimuth, camera.sun_elevation)
    projection, size = _frame(mesh.points, eye, camera, rng)

    fine = (size[0] * _SUPERSAMPLING, size[1] * _SUPERSAMPLING)
    places, depths = _project(projection, mesh.points)
    places = (places + 0.5) * _SUPERSAMPLING - 0.5
    light = _light(mesh, eye, sun, camera.sunshine)[:, : 4 if camera.cluttered else 2]
    values = np.concatenate([model.texels, light[mesh.faces]], axis=2)
    covered, (u, v, diffuse, glint, *bounce) = rasterise(
        places[mesh.faces], depths[mesh.faces], values, *fine
    )
    *colour, gloss = cv2.split(cv2.remap(model.texture, u, v, cv2.INTER_LINEAR))
    mirrored = glint * gloss
    diffuse *= 1 - mirrored / 255
    skies: Sequence[Any] = (
        _mirrored_scene(paint_surroundings(camera), *bounce) if camera.cluttered else _SKY
    )
    layers = [plane * diffuse + sky * mirrored for plane, sky in zip(colour, skies, strict=True)]
    layers.append(covered.astype(np.float32))
    *vehicle, cover = cv2.split(cv2.resize(cv2.merge(layers), size, interpolation=cv2.INTER_AREA))

    metres = 1 / TEXELS_PER_METRE
    to_road = np.array([[metres, 0, 0], [0, metres, -metres * len(road) / 2], [0, 0, 0], [0, 0, 1]])
    ground = cv2.warpPerspective(road, projection @ to_road, size, borderMode=cv2.BORDER_WRAP)
    daylight = (1 - cover) * _shadows(mesh.points, projection, size, sun, camera.sunshine)
    scene = cv2.merge(vehicle) + ground * cv2.merge([daylight] * 3)
    return _record(scene, camera, rng), (cover >= 0.5).astype(np.uint8) * np.uint8(255)


def _mirrored_scene(scene: Floats, across: Floats, up: Floats) -> Sequence[Any]:
    """Returns the red, green and blue of `scene` in each pixel's direction, from -1 to 1."""
    x, y = ((side + 1) * len(scene) / 2 for side in (across, up))
    return cv2.split(cv2.remap(scene, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT))


def _direction(azimuth: float, elevation: float) -> Floats:
    around, up = np.radians([azimuth, elevation])
    return np.array([-np.cos(around) * np.cos(up), -np.sin(around) * np.cos(up), np.sin(up)])


def _project(projection: Floats, points: Floats) -> tuple[Floats, Floats]:
    seen = points @ projection[:, :3].T + projection[:, 3]
    return seen[:, :2] / seen[:, 2:], seen[:, 2]


def _frame(
    points: Floats, eye: Floats, camera: Camera, rng: np.random.Generator
) -> tuple[Floats, tuple[int, int]]:
    """Returns the projection into a box such as a detector draws, and its width and height."""
    forward = unit(-eye)
    right = unit(np.cross(forward, (0, 0, 1)))
    axes = np.array([right, np.cross(forward, right), forward])
    view = np.column_stack([axes, -axes @ eye])
    places, depths = _project(view, points)
    low, extent = places.min(axis=0), np.ptp(places, axis=0)
    # Crops grow with the vehicle, but slowly: a bus stays quick to draw, and a scooter legible.
    metres = np.sqrt(extent.prod()) * depths.mean()
    side = camera.crop_size * (metres / 2.8) ** 0.2 * camera.distance / depths.mean()
    before, after = rng.uniform(0.015, 0.07, (2, 2)) * extent.mean()
    box = before + extent + after
    zoom = side / np.sqrt(box.prod())
    left, top = zoom * (low - before) + 0.5
    width, height = np.ceil(zoom * box).astype(int).tolist()
    return np.array([[zoom, 0, -left], [0, zoom, -top], [0, 0, 1]]) @ view, (width, height)


def _light(mesh: Mesh, eye: Floats, sun: Floats, sunshine: float) -> Floats:
    """Returns each point's diffuse light, its mirrored light, and where that comes from."""
    normals, to_eye = mesh.normals, unit(eye - mesh.points)
    facing = (normals * to_eye).sum(axis=1).clip(0, 1)
    bounce = 2 * facing[:, None] * normals - to_eye
    ambient = (0.84 - 0.16 * sunshine) * (1 + 0.16 * normals[:, 2])
    diffuse = ambient + (0.06 + 0.24 * sunshine) * (normals @ sun).clip(0, 1)
    # Less of the sky reaches the parts near the road.
    diffuse *= (0.68 + 0.45 * mesh.points[:, 2]).clip(0, 1)
    sky = (0.6 + 1.6 * bounce[:, 2]).clip(0.14, 1) * (0.24 + 0.9 * (1 - facing) ** 2)
    # Clouds and buildings make the reflection uneven, which is what reads as gloss.
    sky *= 1 + 0.4 * np.sin(7 * bounce @ sun + 4 * bounce[:, 1] + 1.5 * mesh.points[:, 0])
    highlight = 0.6 * sunshine * (bounce @ sun).clip(0, 1) ** 16
    return np.column_stack([diffuse, (sky + highlight).clip(0, 0.75), bounce[:, 1:]])


def _shadows(
    points: Floats, projection: Floats, size: tuple[int, int], sun: Floats, sunshine: float
) -> Floats:
    """Returns the share of light left on the road by the sun's shadow and the one underneath."""
    light = np.ones(size[::-1], np.float32)
    cast = points - points[:, 2:] * sun / sun[2]
    beneath = points[points[:, 2] < 0.6] * (1, 1, 0)
    for outline, depth, softness in ((cast, 0.45 * sunshine, 0.025), (beneath, 0.72, 0.06)):
        hull = cv2.convexHull(_project(projection, outline)[0].astype(np.float32))
        shadow = np.zeros_like(light)
        cv2.fillConvexPoly(shadow, np.rint(hull).astype(np.int32), depth)
        window = (int(softness * size[0]) | 1,) * 2
        light *= 1 - cv2.blur(cv2.blur(shadow, window), window)
    return light


def _record(scene: Floats, camera: Camera, rng: np.random.Generator) -> Pixels:
    """Applies the camera's blur, colour response and noise."""
    mixing = camera.saturation * np.eye(3) + (1 - camera.saturation) * _LUMA
    blurred = cv2.GaussianBlur(scene, (5, 5), camera.blur)
    exposed = cv2.transform(blurred, np.diag(camera.gain) @ mixing)
    noise = camera.noise * rng.standard_normal(scene.shape[:2], dtype=np.float32)
    levels = cv2.add(exposed, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
    curve = np.rint(255 * np.linspace(0, 1, 256) ** camera.gamma).astype(np.uint8)
    return np.asarray(cv2.LUT(levels, curve), np.uint8)
