"""Builds each body type. Random draws never depend on marks, so look-alikes stay alike."""

import numpy as np

from keras_vreid.simulation import fittings as fit
from keras_vreid.simulation.fittings import CAVITY, GLASS, METAL, RED_LAMP, TRIM, WHITE, pick, shade
from keras_vreid.simulation.fleet import PAINTS, Vehicle
from keras_vreid.simulation.mesh import ball, block, loft, rod
from keras_vreid.simulation.styling import PROFILES, styled_car, varied_paint
from keras_vreid.simulation.workshop import Material, Model, Workshop

_FIRMS = ("NORDA", "ATLAS", "VELOX", "FRESH", "ORBIT", "METRO", "CARGO", "DELTA", "UNION", "SWIFT")
_HEADREST = (8, 11, 13, 235)
_CLOTHES = (TRIM, TRIM, WHITE, (58, 76, 112), (130, 132, 136), (104, 100, 72), *fit.ACCENTS)


def build_model(vehicle: Vehicle) -> Model:
    """Returns the vehicle in three dimensions."""
    rng = np.random.default_rng(vehicle.design)
    paint = (varied_paint if vehicle.varied else _usual_paint)(vehicle, rng)
    others = {"truck": _truck, "bus": _bus, "motorcycle": _motorcycle}
    build = others.get(vehicle.body, styled_car if vehicle.varied else _car)
    return build(vehicle, paint, rng).finish()


def _usual_paint(vehicle: Vehicle, rng: np.random.Generator) -> Material:
    colour = np.array(PAINTS[vehicle.paint][1]) * rng.uniform(0.92, 1.05) + rng.uniform(-4, 4, 3)
    return (*colour.clip(0, 255).astype(int).tolist(), 130)


def _car(vehicle: Vehicle, paint: Material, rng: np.random.Generator) -> Workshop:
    profile = PROFILES[vehicle.body][0]
    length, width, roof, waist, radius = profile[:5] * rng.uniform(0.96, 1.04, 5)
    back, roof_back, roof_front, scuttle = length * (profile[5:] + rng.uniform(0, 0.02, 4))
    shop = Workshop(length, width, roof, paint)
    half, floor, nose = width / 2, 0.68 * radius, 0.8 * waist
    body = [
        (floor, 0.12, length - 0.12, 0.94 * half),
        (floor + 0.16, 0, length, 0.99 * half),
        (0.6 * waist, 0, length, half),
        (0.66 * waist, 0.04, length - 0.02, half),
        (nose + 0.04, 0.04, length - 0.1, 0.99 * half),
        (waist - 0.07, 0.06, length - 0.3, 0.97 * half),
        (waist, 0.12, scuttle, 0.91 * half),
    ]
    shop.add(loft(body, rng.uniform(0.17, 0.27), 32, crown=0.02))
    taper = 0.84 if vehicle.body == "van" else rng.uniform(0.72, 0.78)
    cabin = [
        (waist - 0.04, back, scuttle + 0.05, 0.94 * half),
        (roof - 0.07, roof_back - 0.03, roof_front + 0.05, (taper + 0.03) * half),
        (roof - 0.01, roof_back + 0.06, roof_front - 0.08, (taper - 0.04) * half),
    ]
    shop.add(loft(cabin, 0.2, 32, crown=0.04))

    sill, lintel = waist + 0.05, roof - 0.11
    for view in ("rear", "front"):
        edge = [(0.74 * half, sill), (0.77 * half, sill + 0.05), (0.85 * taper * half, lintel)]
        shop.polygon(view, edge + [(-y, z) for y, z in edge[::-1]], GLASS)
        shop.pair(view, (0.28 * half, 0.52 * half, sill + 0.01, sill + 0.13), _HEADREST, 0.03)
    pillar = rng.uniform(0.25, 0.42)
    low, high = back + pillar + 0.08, roof_back + pillar - 0.05
    if vehicle.body == "van" and rng.random() < 0.6:
        low = high = roof_front - 0.75
        firm_box = (0.5, low - 0.5, sill + 0.12, lintel - 0.18)
        shop.write("sides", firm_box, rng.choice(_FIRMS), fit.contrast(paint, rng))
    windows = [(low, sill + 0.03), (scuttle - 0.32, sill - 0.03), (roof_front - 0.14, lintel)]
    shop.polygon("sides", [*windows, (high, lintel)], GLASS)
    for x in (roof_front - 0.7, roof_front - 1.6):
        if x > high + 0.1:
            shop.patch("sides", (x - 0.04, x + 0.04, sill, lintel), TRIM)
        shop.patch("sides", (x, x, floor + 0.1, sill), shade(paint, 0.6))
        shop.patch("sides", (x + 0.1, x + 0.27, waist - 0.16, waist - 0.14), shade(paint, 0.5))

    skirt = floor + rng.uniform(0.06, 0.26)
    shop.patch("ends", (-half, half, 0, floor + 0.05), TRIM)
    shop.patch("rear", (-0.85 * half, 0.85 * half, 0, skirt), TRIM, 0.05)
    shop.patch("sides", (0, length, 0, floor + (0.12 if radius > 0.35 else 0.03)), TRIM)
    shop.patch("rear", (-0.7 * half, 0.7 * half, 0.6 * waist, 0.6 * waist), shade(paint, 0.55))
    upright = vehicle.body in ("van", "pickup") or rng.random() < 0.15
    inner, depth = (0.78, 0.36) if upright else rng.uniform((0.4, 0.12), (0.62, 0.2))
    top, lamp = waist - rng.uniform(0.08, 0.13), shade(RED_LAMP, rng.uniform(0.7, 1.15))
    shop.pair("rear", (inner * half - 0.02, half, top - depth - 0.01, top + 0.01), TRIM, 0.03)
    shop.pair("rear", (inner * half, half + 0.05, top - depth, top), lamp, 0.03)
    shop.patch("sides", (-0.05, 0.2 if upright else 0.4, top - depth, top), lamp, 0.03)
    indicator = pick(rng, fit.CLEAR_LAMP, fit.AMBER_LAMP, lamp)
    shop.pair("rear", (inner * half + 0.05, 0.85 * half, top - 0.1, top - 0.08), indicator)
    garnish = pick(rng, METAL, TRIM, lamp, paint)
    shop.patch("rear", (-inner * half, inner * half, top - 0.06, top - 0.04), garnish)
    shop.pair("rear", (0.62 * half, 0.8 * half, skirt + 0.03, skirt + 0.05), lamp)
    fit.fit_plate(shop, vehicle, "rear", rng.choice([0.5 * waist, top - 0.17]))
    fit.fit_face(shop, vehicle, nose, rng)
    fit.fit_mirrors(shop, scuttle - 0.45, sill + 0.03, 0.12, pick(rng, paint, TRIM))
    if vehicle.body == "pickup":
        shop.patch("top", (0.2, back, -0.8 * half, 0.8 * half), TRIM)
    fit.mark_flanks(shop, vehicle, 0.66 * waist, sill + 0.04, rng)
    fit.fit_wheels(shop, vehicle, (0.2 * length, 0.81 * length), radius, rng.uniform(0.58, 0.72))
    fit.mark_top(shop, vehicle, (roof_back, roof_front), 0.85 * taper * half, back, waist)
    return shop


def _truck(vehicle: Vehicle, paint: Material, rng: np.random.Generator) -> Workshop:
    length, width, height = rng.uniform((5.6, 2.05, 2.8), (7.6, 2.4, 3.4))
    shop = Workshop(length, width, height, pick(rng, WHITE, (176, 180, 182, 40), paint))
    half, wall, deck = width / 2, length - 1.75, 1.0
    cab = [(0.45, wall + 0.1, length, half - 0.03), (1.4, wall + 0.1, length, half - 0.03)]
    cab.append((2.2, wall + 0.1, length - 0.2, half - 0.1))
    cab.append((2.3, wall + 0.2, length - 0.4, half - 0.2))
    shop.add(loft(cab, 0.15, crown=0.04))
    shop.add(loft([(z, 0, wall, half) for z in (deck, deck + 0.1, height - 0.05, height)], 0.02))
    shop.add(block((wall / 2 + 0.2, 0, 0.75), (wall, 0.6 * width, 0.5)), CAVITY)
    shop.add(block((0.06, 0, 0.8), (0.06, 0.96 * width, 0.46)))
    shop.add(block((0.14, 0, 0.8), (0.12, 0.97 * width, 0.46)), TRIM)
    shop.add(block((0.62 * wall, 0, 0.62), (0.9, 0.94 * width, 0.4)), shade(METAL, 0.5))
    shop.patch("sides", (wall + 0.05, length + 0.1, 0, height), paint)
    shop.patch("top", (wall + 0.05, length + 0.1, -half, half), paint)
    shop.patch("front", (-half, half, 0, 2.3), paint)
    shop.patch("front", (0.24 - half, half - 0.24, 1.45, 2.12), GLASS, 0.06)
    shop.patch("sides", (wall + 0.6, length - 0.35, 1.45, 2.08), GLASS, 0.08)
    seam = shade(shop.paint, 0.72)
    for x in np.arange(0.05, wall, rng.uniform(0.4, 1.4)):
        shop.patch("sides", (x, x, deck, height), seam)
        shop.patch("top", (x, x, -half, half), shade(shop.paint, 0.88))
    for y in (0, 0.3 * half, half - 0.06):
        shop.pair("rear", (y, y + 0.02, deck, height), shade(seam, 0.75))
    for z in (deck, height - 0.08):
        shop.patch("sides", (0, wall, z, z + 0.08), seam)
        shop.patch("rear", (-half, half, z, z + 0.08), seam)
    firm, ink = rng.choice(_FIRMS), fit.contrast(shop.paint, rng)
    shop.write("sides", (0.15 * wall, 0.85 * wall, height - 1.1, height - 0.45), firm, ink)
    shop.write("rear", (-0.6 * half, 0.6 * half, height - 0.7, height - 0.4), firm, ink)
    shop.patch("rear", (-half, half, 0, deck - 0.03), TRIM)
    shop.pair("rear", (0.55 * half, 0.78 * half, 0.7, 0.84), RED_LAMP)
    shop.pair("rear", (0.8 * half, 0.9 * half, 0.7, 0.84), fit.AMBER_LAMP)
    fit.fit_plate(shop, vehicle, "rear", 0.76)
    fit.fit_face(shop, vehicle, 1.05, rng)
    return _finish_heavy(shop, vehicle, (0.3 * wall, length - 1.0), rng)


def _bus(vehicle: Vehicle, paint: Material, rng: np.random.Generator) -> Workshop:
    length, width, height = rng.uniform((8.5, 2.35, 2.9), (11.5, 2.55, 3.3))
    shop = Workshop(length, width, height, paint)
    half, sill, lintel = width / 2, 1.5, height - 0.45
    shell = [(z, 0.0, length, half) for z in (0.35, 0.5, sill)]
    shell += [(height - 0.2, 0.06, length - 0.15, half - 0.04)]
    shop.add(loft([*shell, (height, 0.2, length - 0.4, half - 0.18)], 0.08, 32, crown=0.05))
    cooler = block((length * rng.uniform(0.4, 0.7), 0, height + 0.1), (2.2, 1.6, 0.24))
    shop.add(cooler, shade(WHITE, 0.9))
    livery = pick(rng, WHITE, TRIM, fit.contrast(paint, rng))
    band = rng.uniform(0.7, 1.05)
    shop.patch("sides", (0, length, 0, band), livery)
    shop.patch("ends", (-half, half, 0, band), livery)
    shop.patch("sides", (0.4, length - 0.4, sill, lintel), GLASS, 0.08)
    for x in np.arange(1.6, length - 1, 1.35):
        shop.patch("sides", (x, x + 0.06, sill, lintel), CAVITY)
    for x in (0.45 * length, length - 1.45):
        shop.patch("right", (x, x + 1, 0.5, lintel), GLASS)
    shop.patch("front", (0.15 - half, half - 0.15, 1.25, height - 0.25), GLASS, 0.08)
    shop.patch("rear", (0.25 - half, half - 0.25, sill + 0.25, height - 0.3), GLASS, 0.08)
    route = str(rng.integers(10, 200))
    shop.write("ends", (-0.25, 0.25, height - 0.62, height - 0.38), route, fit.AMBER_LAMP)
    for z in (1.1, 1.2, 1.3, 1.4):
        shop.patch("rear", (-0.6, 0.6, z, z + 0.02), shade(paint, 0.45))
    shop.pair("rear", (half - 0.32, half - 0.12, 0.9, 1.3), RED_LAMP, 0.03)
    shop.pair("rear", (half - 0.32, half - 0.12, 1.32, 1.45), fit.AMBER_LAMP, 0.03)
    fit.fit_plate(shop, vehicle, "rear", 0.75)
    fit.fit_face(shop, vehicle, 0.98, rng)
    return _finish_heavy(shop, vehicle, (0.26 * length, 0.78 * length), rng)


def _finish_heavy(
    shop: Workshop, vehicle: Vehicle, axles: tuple[float, float], rng: np.random.Generator
) -> Workshop:
    fit.mark_flanks(shop, vehicle, 1.2, 1.6, rng)
    fit.fit_wheels(shop, vehicle, axles, 0.45, 0.55)
    fit.fit_mirrors(shop, shop.length - 0.3, 1.85, 0.36, TRIM)
    if "roof vent" in vehicle.marks:
        shop.add(block((1.3, 0, shop.height + 0.06), (0.8, 0.7, 0.16)), shade(METAL, 0.5))
    return shop


def _motorcycle(vehicle: Vehicle, paint: Material, rng: np.random.Generator) -> Workshop:
    jacket, trousers = (*pick(rng, *_CLOTHES)[:3], 0), pick(rng, TRIM, (48, 60, 88, 0))
    helmet, bag = (*pick(rng, *_CLOTHES)[:3], 150), fit.contrast(jacket, rng)
    shoulder, build = rng.uniform((1.3, 0.2), (1.42, 0.25))
    shop = Workshop(1.9, 0.7, 1.7, paint)
    for x in (0.33, 1.62):
        shop.add(rod((x, -0.055, 0.27), (x, 0.055, 0.27), 0.27, 16), fit.TYRE)
        shop.add(rod((x, -0.06, 0.27), (x, 0.06, 0.27), 0.16, 12), shade(METAL, 0.6))
    shop.add(loft([(0.42, 0.4, 1.1, 0.14), (0.62, 0.08, 1.1, 0.2), (0.76, 0, 1.05, 0.17)], 0.5, 16))
    fairing = [(0.3, 1.2, 1.4, 0.2), (0.7, 1.3, 1.72, 0.22), (1, 1.3, 1.5, 0.12)]
    shop.add(loft(fairing, 0.6, 12), paint)
    shop.add(block((0.62, 0, 0.79), (0.9, 0.28, 0.09)), TRIM)
    shop.add(block((0.9, 0, 0.32), (0.9, 0.34, 0.18)), TRIM)
    shop.add(block((0.04, 0, 0.5), (0.03, 0.24, 0.19)))
    shop.add(rod((0.1, 0, 0.36), (0.14, 0, 0.68), 0.045), TRIM)
    shop.add(rod((0.12, -0.18, 0.38), (0.7, -0.18, 0.28), 0.055), shade(METAL, 0.6))
    shop.add(rod((1.32, -0.33, 1.04), (1.32, 0.33, 1.04), 0.025), TRIM)
    shop.add(ball((1.56, 0, 0.9), (0.14, 0.22, 0.13)), fit.CLEAR_LAMP)
    shop.patch("rear", (-0.15, 0.15, 0.66, 0.74), shade(RED_LAMP, 1.25), 0.02)
    fit.fit_plate(shop, vehicle, "rear", 0.5, 0.1)
    torso = [(0.88, 0.5, 0.84, 0.2), (1.1, 0.55, 0.87, build - 0.02)]
    torso += [(shoulder - 0.06, 0.66, 0.93, build), (shoulder + 0.03, 0.75, 0.91, 0.1)]
    shop.add(loft(torso, 0.75, 12), jacket)
    shop.add(ball((0.7, 0, 0.88), (0.42, 0.44, 0.2)), trousers)
    shop.add(ball((0.87, 0, shoulder + 0.17), (0.29, 0.26, 0.26)), helmet)
    shop.add(ball((0.93, 0, shoulder + 0.14), (0.21, 0.21, 0.15)), GLASS)
    for side in (-1, 1):
        elbow, knee = (1.02, side * 0.32, 1.1), (1.14, side * 0.26, 0.8)
        shop.add(rod((0.8, side * (build - 0.04), shoulder - 0.06), elbow, 0.06), jacket)
        shop.add(rod(elbow, (1.32, side * 0.29, 1.05), 0.048), jacket)
        shop.add(rod((0.7, side * 0.12, 0.87), knee, 0.085), trousers)
        shop.add(rod(knee, (1.04, side * 0.24, 0.36), 0.065), trousers)
        shop.add(rod((1.34, side * 0.22, 1.04), (1.34, side * 0.33, 1.25), 0.012), TRIM)
        shop.add(block((1.34, side * 0.35, 1.26), (0.03, 0.12, 0.07)), METAL)
    if "backpack" in vehicle.marks:
        shop.add(ball((0.53, 0, 1.13), (0.26, 0.34, 0.44)), shade(bag, 0.6))
    if "load" in vehicle.marks:
        shop.add(block((0.18, 0, 0.94), (0.34, 0.38, 0.24)), (168, 132, 88, 0))
    if "sticker" in vehicle.marks:
        shop.add(ball((0.76, 0, shoulder + 0.21), (0.08, 0.11, 0.1)), (240, 208, 56, 20))
    if "stripe" in vehicle.marks:
        shop.add(ball((0.7, 0, 1.04), (0.4, 2 * build + 0.03, 0.1)), (206, 232, 70, 0))
    return shop
