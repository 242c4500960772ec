"""Where each camera stands, how it records colour, and the road that it looks at."""

from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

Lighting = Literal["day", "lamps", "night"]

REAR_THREE_QUARTER = 20.0
LANE_WIDTH = 3.4
TEXELS_PER_METRE = 20
_TILE_LENGTH, _TILE_WIDTH = 16, 36
_VERGES = ((92, 116, 66), (122, 126, 82), (146, 130, 106), (158, 154, 148), (150, 118, 104))


@dataclass(frozen=True, slots=True)
class Camera:
    """One camera. Angles are in degrees and lengths in metres.

    Attributes:
        position: Its place on the map.
        azimuth: 0 sees a vehicle's rear, 90 its right side and 180 its front.
        crop_size: The side of a square as large as a car's crop, in pixels.
        sunshine: From 0, overcast, to 1.
        gain: A factor for each of red, green and blue.
        blur, noise: Standard deviations, in pixels and in grey levels.
        background: The seed of its road surface.
        cluttered: Whether coloured surroundings lie on the ground and show in glossy paint.
    """

    name: str
    position: tuple[float, float]
    azimuth: float
    elevation: float
    distance: float
    crop_size: float
    sun_azimuth: float
    sun_elevation: float
    sunshine: float
    gain: tuple[float, ...]
    gamma: float
    saturation: float
    blur: float
    noise: float
    lanes: int
    background: int
    cluttered: bool = False


def plan_cameras(count: int, spread: float, rng: np.random.Generator) -> tuple[Camera, ...]:
    """Returns cameras within `spread` degrees of a rear three-quarter view."""
    # One camera to each slice of the range, so that even a small site has varied views.
    turns = 2 * (rng.permutation(count) + rng.random(count)) / count - 1
    map_side = 600 * count**0.5
    return tuple(
        Camera(
            name=f"c{index + 1:0{max(2, len(str(count)))}d}",
            position=(rng.uniform(0, map_side), rng.uniform(0, map_side)),
            azimuth=REAR_THREE_QUARTER + spread * turn,
            elevation=rng.uniform(13, 26),
            distance=rng.uniform(22, 36),
            crop_size=rng.uniform(100, 150),
            sun_azimuth=rng.uniform(0, 360),
            sun_elevation=rng.uniform(38, 72),
            sunshine=rng.uniform(0.1, 1),
            gain=tuple((rng.uniform(0.9, 1.06) * rng.uniform(0.97, 1.03, 3)).tolist()),
            gamma=rng.uniform(0.78, 1.05),
            saturation=rng.uniform(0.7, 1.1),
            blur=rng.uniform(0.35, 0.8),
            noise=rng.uniform(1, 3.5),
            lanes=int(rng.integers(2, 4)),
            background=int(rng.integers(2**62)),
        )
        for index, turn in enumerate(turns.tolist())
    )


def vary(camera: Camera) -> Camera:
    """Returns the camera anywhere from eye level to a gantry, with any exposure and tint."""
    rng = np.random.default_rng([camera.background, 2])
    warmth, green = rng.normal(0, (0.06, 0.02))
    return replace(
        camera,
        elevation=rng.triangular(3, 12, 42),
        distance=rng.uniform(14, 32),
        crop_size=rng.uniform(80, 200),
        sun_elevation=rng.uniform(25, 75),
        gain=tuple((rng.uniform(0.7, 1.2) * np.exp([warmth, green, -warmth])).tolist()),
        gamma=rng.uniform(0.75, 1.35),
        saturation=rng.uniform(0.65, 1.25),
        cluttered=True,
    )


def paint_surroundings(camera: Camera) -> NDArray[np.float32]:
    """Returns what glossy paint mirrors, as factors of the sky's light. Rows run upwards."""
    rng = np.random.default_rng([camera.background, 3])
    scene = np.empty((64, 64, 3), np.float32)
    scene[:] = rng.uniform(0.5, 1.5) * np.exp(rng.uniform(0, 0.25) * np.array([-1, 0, 1]))
    scene[:32] = rng.uniform(0.3, 1.2) * np.exp(rng.uniform(0, 0.25) * np.array([1, 0, -1]))
    for left, width, top in rng.integers((0, 2, 33), (64, 14, 56), (rng.integers(4, 16), 3)):
        scene[30:top, left : left + width] = rng.uniform(0.05, 1.3) * rng.uniform(0.8, 1.2, 3)
    return scene


def relight(camera: Camera, lighting: Lighting) -> Camera:
    """Returns a daytime camera as it records under coloured street lamps, or in grey at night."""
    if lighting == "day":
        return camera
    rng = np.random.default_rng([camera.background, 1])
    tint = rng.uniform(0.45, 1, 3) if lighting == "lamps" else np.ones(3)
    return replace(
        camera,
        sunshine=0.0,
        gain=tuple((rng.uniform(0.35, 0.8) * tint / tint.max()).tolist()),
        gamma=rng.uniform(0.7, 1.2),
        saturation=camera.saturation if lighting == "lamps" else 0.0,
        blur=rng.uniform(0.6, 1.2),
        noise=rng.uniform(3, 7),
    )


def paint_road(camera: Camera) -> NDArray[np.uint8]:
    """Returns a repeating RGB tile of the ground from above, with the road along its middle."""
    rng = np.random.default_rng(camera.background)
    height, width = _TILE_WIDTH * TEXELS_PER_METRE, _TILE_LENGTH * TEXELS_PER_METRE
    across = (np.arange(height) - height / 2) / TEXELS_PER_METRE
    along = np.arange(width) / TEXELS_PER_METRE
    outside = np.abs(across) - camera.lanes * LANE_WIDTH / 2
    lane_phase = (across / LANE_WIDTH + camera.lanes / 2 + 0.5) % 1 - 0.5

    def mottle(rows: int, columns: int) -> NDArray[np.float32]:
        coarse = rng.standard_normal((rows, columns), dtype=np.float32)
        return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC))

    tile = np.empty((height, width, 3), np.float32)
    tyre_wear = 1 + rng.uniform(0.01, 0.05) * np.cos(4 * np.pi * lane_phase)
    tile[:] = tyre_wear[:, None, None] * (rng.uniform(108, 160) + rng.uniform(-3, 3, 3))
    dashes = along % rng.choice([4, 8]) < rng.uniform(1.8, 3)
    tile[np.ix_((np.abs(lane_phase) * LANE_WIDTH < 0.08) & (outside < -1), dashes)] = 216
    tile[np.abs(outside) < 0.08] = (214, 182, 84) if rng.random() < 0.3 else 216
    kerb = rng.uniform(0.3, 0.9)
    tile[outside > kerb] = 72
    tile[outside > kerb + 0.1] = np.where(along % 1 < 0.05, 120, 184)[:, None]
    verge = outside > kerb + 0.45
    tile[verge] = _VERGES[rng.integers(len(_VERGES))]
    grain = 0.02 * mottle(30, 10) + 0.015 * mottle(160, 6)
    grain += rng.uniform(0.01, 0.03) * mottle(height // 2, width // 2)
    grain[verge] = 0.06 * (mottle(180, 80) + mottle(40, 18))[verge]
    if camera.cluttered:
        tile *= rng.uniform(0.4, 1.5) * np.exp(rng.normal(0, 0.07, 3))
        for _ in range(rng.integers(120)):
            corners = rng.uniform(0, (width, height)) + rng.normal(0, rng.uniform(3, 30), (4, 2))
            colour = rng.uniform(20, 230) * np.exp(rng.normal(0, 0.2, 3))
            cv2.fillPoly(tile, [corners.astype(np.int32)], colour.tolist())
    return np.clip(tile * (1 + grain[..., None]), 0, 255).astype(np.uint8)
