"""The materials and parts that several bodies share."""

from collections.abc import Sequence

import numpy as np

from keras_vreid.simulation.fleet import Vehicle
from keras_vreid.simulation.mesh import block, rod
from keras_vreid.simulation.workshop import Material, Workshop

GLASS = (24, 31, 35, 255)
TRIM = (34, 34, 37, 30)
TYRE = (30, 30, 31, 0)
CAVITY = (10, 10, 11, 0)
METAL = (186, 188, 192, 90)
WHITE = (238, 238, 232, 20)
RED_LAMP = (176, 20, 28, 90)
AMBER_LAMP = (232, 146, 44, 90)
CLEAR_LAMP = (222, 228, 234, 160)
ACCENTS = ((196, 44, 40, 40), (36, 88, 168, 40), (36, 132, 84, 40), (230, 164, 40, 40))


def pick(rng: np.random.Generator, *materials: Material) -> Material:
    """Returns one of the materials at random."""
    return materials[rng.integers(len(materials))]


def shade(material: Material, factor: float) -> Material:
    """Returns the material, darker for a `factor` below one."""
    return (*(min(255, int(value * factor)) for value in material[:3]), material[3])


def contrast(paint: Material, rng: np.random.Generator) -> Material:
    """Returns an accent colour that stands out on `paint`."""
    return pick(rng, *(a for a in ACCENTS if np.abs(np.subtract(a, paint)[:3]).sum() > 130))


def fit_wheels(
    shop: Workshop,
    vehicle: Vehicle,
    axles: Sequence[float],
    radius: float,
    hub: float,
    pitch: int = 0,
) -> None:
    """Adds wheels and their arches. `hub` is the hub's share of the radius.

    There is a spoke every `pitch` thirtieths of a turn. By default, the design decides.
    """
    spokes = (74, 74, 78, 60) if "dark hubs" in vehicle.marks else METAL
    pitch = pitch or (6 if vehicle.design % 2 else 3)
    star = np.where(np.arange(pitch) < 2 * pitch // 3, 1, 0.3)
    for x in axles:
        shop.disc(x, radius, 1.2 * radius, CAVITY)
        shop.disc(x, radius, radius, TYRE)
        shop.disc(x, radius, hub * radius, shade(spokes, 0.45))
        shop.disc(x, radius, hub * radius * star, spokes)
        for side in (-1, 1):
            inner, outer, proud = (side * (shop.half_width + y) for y in (-0.8 * radius, 0, 0.01))
            shop.add(rod((x, inner, radius), (x, outer, radius), radius, 16), TYRE)
            shop.add(rod((x, outer, radius), (x, proud, radius), hub * radius, 12))


def fit_plate(shop: Workshop, vehicle: Vehicle, view: str, z: float, half: float = 0.24) -> None:
    """Draws a number plate centred at height `z`."""
    shop.patch(view, (-half - 0.02, half + 0.02, z - 0.09, z + 0.09), TRIM)
    shop.patch(view, (-half, half, z - 0.07, z + 0.07), WHITE)
    shop.write(view, (-0.85 * half, 0.85 * half, z - 0.05, z + 0.05), vehicle.plate, TRIM)


def fit_face(shop: Workshop, vehicle: Vehicle, z: float, rng: np.random.Generator) -> None:
    """Draws headlights and a grille that end at height `z`, above an intake and a plate."""
    half, grille = shop.half_width, shop.half_width * rng.uniform(0.35, 0.5)
    lamp, depth = rng.uniform(0.11, 0.17), rng.uniform(0.15, 0.3)
    shop.patch("front", (-0.65 * half, 0.65 * half, z - 0.48, z - 0.33), TRIM, 0.04)
    shop.patch("front", (-grille, grille, z - depth, z), CAVITY, 0.04)
    for bar in np.arange(z - 0.06, z - depth, -0.08):
        shop.patch("front", (0.03 - grille, grille - 0.03, bar, bar + 0.005), shade(METAL, 0.7))
    for rim, material in ((0.02, TRIM), (0, CLEAR_LAMP)):
        heights = (z - lamp - rim, z + rim)
        shop.pair("front", (grille + 0.08 - rim, half, *heights), material, 0.03)
        shop.patch("sides", (shop.length - 0.35 - rim, shop.length, *heights), material, 0.03)
    fit_plate(shop, vehicle, "front", z - 0.35)


def fit_mirrors(shop: Workshop, x: float, z: float, height: float, material: Material) -> None:
    """Adds a mirror on each side."""
    for side in (-1, 1):
        shop.add(block((x, side * (shop.half_width + 0.03), z), (0.09, 0.24, height)), material)


def mark_flanks(
    shop: Workshop, vehicle: Vehicle, stripe: float, sill: float, rng: np.random.Generator
) -> None:
    """Draws the flat marks: a stripe at one height, and a sticker and a tag at another."""
    accent = contrast(shop.paint, rng)
    y, size = rng.choice([-0.45, 0.4]) * shop.half_width, 0.13 * shop.half_width
    if "stripe" in vehicle.marks:
        shop.patch("sides", (0.45, shop.length - 0.5, stripe, stripe + 0.6 * size), accent)
    if "sticker" in vehicle.marks:
        shop.patch("rear", (y - size, y + size, sill, sill + size), (240, 208, 56, 20), 0.02)
    if "windscreen tag" in vehicle.marks:
        shop.patch("front", (y - size, y + size, sill + 0.05, sill + 0.05 + size), WHITE)


def mark_top(
    shop: Workshop, vehicle: Vehicle, roof: tuple[float, float], y: float, bed: float, waist: float
) -> None:
    """Adds a sunroof, a roof rack and a load. `roof` and `bed` are distances from the rear."""
    if "sunroof" in vehicle.marks:
        shop.patch("top", (roof[1] - 0.8, roof[1] - 0.3, -0.38, 0.38), GLASS, 0.05)
    if "roof rack" in vehicle.marks:
        bar = METAL if sum(shop.paint[:3]) < 300 else TRIM
        start, end, z = roof[0] + 0.2, roof[1] - 0.25, shop.height
        for side, x in ((-y, start + 0.15), (y, end - 0.15)):
            shop.add(block(((start + end) / 2, side, z + 0.03), (end - start, 0.04, 0.07)), bar)
            shop.add(block((x, 0, z + 0.08), (0.06, 2.1 * y, 0.03)), bar)
    if "load" in vehicle.marks:
        shop.add(block((0.55 * bed, 0.1, waist + 0.15), (0.85, 0.9, 0.4)), (168, 132, 88, 0))
