"""Cars of many shapes, for training. One style decides both ends of a car, as it does in life."""

import colorsys
from typing import NamedTuple

import numpy as np

from keras_vreid.simulation import fittings as fit
from keras_vreid.simulation.fittings import CAVITY, METAL, RED_LAMP, TRIM, pick, shade
from keras_vreid.simulation.fleet import PAINTS, Vehicle
from keras_vreid.simulation.mesh import ball, block, loft, rod
from keras_vreid.simulation.workshop import Material, Workshop


class Profile(NamedTuple):
    """A car from the side. The last four are shares of its length, measured from the rear."""

    length: float
    width: float
    height: float
    waist: float
    wheel_radius: float
    cabin_rear: float
    roof_rear: float
    roof_front: float
    cabin_front: float


# Each body's usual profile comes first.
PROFILES = {
    "saloon": (
        Profile(4.55, 1.78, 1.42, 0.97, 0.32, 0.11, 0.28, 0.58, 0.76),
        Profile(4.40, 1.70, 1.47, 1.00, 0.30, 0.13, 0.30, 0.60, 0.79),  # compact
        Profile(4.90, 1.82, 1.42, 0.92, 0.32, 0.19, 0.30, 0.57, 0.70),  # long boot
        Profile(4.70, 1.84, 1.42, 1.00, 0.34, 0.06, 0.30, 0.56, 0.74),  # fastback
        Profile(4.45, 1.85, 1.32, 0.92, 0.33, 0.11, 0.33, 0.52, 0.68),  # coupe
    ),
    "hatchback": (
        Profile(3.95, 1.72, 1.47, 0.96, 0.30, 0.02, 0.13, 0.57, 0.78),
        Profile(3.55, 1.60, 1.52, 0.96, 0.28, 0.015, 0.09, 0.60, 0.83),  # city car
        Profile(4.00, 1.70, 1.54, 0.98, 0.30, 0.015, 0.10, 0.58, 0.85),  # cab forward
        Profile(4.30, 1.79, 1.43, 0.98, 0.32, 0.03, 0.17, 0.55, 0.74),  # family
        Profile(4.70, 1.80, 1.47, 0.96, 0.32, 0.02, 0.11, 0.57, 0.74),  # estate
    ),
    "suv": (
        Profile(4.55, 1.86, 1.68, 1.12, 0.37, 0.015, 0.09, 0.59, 0.75),
        Profile(4.30, 1.78, 1.58, 1.08, 0.34, 0.025, 0.16, 0.57, 0.76),  # crossover
        Profile(4.90, 1.92, 1.86, 1.22, 0.40, 0.015, 0.07, 0.60, 0.73),  # seven seats
        Profile(4.30, 1.82, 1.86, 1.20, 0.40, 0.010, 0.03, 0.62, 0.67),  # off-roader
    ),
    "van": (
        Profile(4.95, 1.90, 2.02, 1.20, 0.34, 0.008, 0.03, 0.75, 0.88),
        Profile(4.70, 1.82, 1.74, 1.06, 0.33, 0.012, 0.07, 0.64, 0.84),  # people carrier
        Profile(5.30, 1.90, 2.25, 1.20, 0.34, 0.008, 0.03, 0.82, 0.93),  # minibus
    ),
    "pickup": (
        Profile(5.25, 1.86, 1.78, 1.20, 0.39, 0.31, 0.34, 0.64, 0.77),
        Profile(5.15, 1.78, 1.68, 1.10, 0.35, 0.37, 0.40, 0.63, 0.76),  # extended cab
        Profile(5.00, 1.75, 1.66, 1.08, 0.34, 0.46, 0.48, 0.64, 0.76),  # single cab
    ),
}


class _Style(NamedTuple):
    """What a car's ends and sides share. `sleek` runs from 0, boxy, to 1, swept and rounded."""

    sleek: float
    lamp_depth: float
    lamp_width: float
    brightwork: Material
    bumper: Material
    glass: Material
    cladding: float


def varied_paint(vehicle: Vehicle, rng: np.random.Generator) -> Material:
    """Returns any shade of the vehicle's colour, from dull to glossy."""
    hue, saturation, value = colorsys.rgb_to_hsv(*np.array(PAINTS[vehicle.paint][1]) / 255)
    if saturation < 0.2:
        hue = rng.choice([0.1, 0.6]) + rng.normal(0, 0.05)
        saturation = rng.exponential(0.025 if vehicle.paint == "white" else 0.07)
    else:
        hue, saturation = hue + rng.normal(0, 0.035), saturation * rng.uniform(0.35, 1.2)
    value *= rng.uniform(0.93, 1.06) if vehicle.paint == "white" else rng.uniform(0.7, 1.25)
    colour = colorsys.hsv_to_rgb(hue % 1, min(saturation, 1), min(value, 0.97))
    return (*(int(255 * channel) for channel in colour), int(rng.integers(90, 190)))


def styled_car(vehicle: Vehicle, paint: Material, rng: np.random.Generator) -> Workshop:
    """Builds a car. Its marks are drawn last, so that look-alikes share all else."""
    usual = PROFILES[vehicle.body][rng.integers(len(PROFILES[vehicle.body]))]
    sleek = rng.random()
    sizes = usual[:5] * rng.uniform(0.95, 1.05, 5)
    rake = 0.04 * (sleek - 0.5) * np.array([0, 1, -0.5, 0.5])
    places = sizes[0] * (usual[5:] + rake + rng.uniform(0, 0.02, 4))
    car = Profile(*sizes, *places)
    tint = rng.uniform(10, 62)
    style = _Style(
        sleek,
        lamp_depth=0.24 - 0.13 * sleek + rng.uniform(-0.03, 0.04),
        lamp_width=rng.uniform(0.25, 0.6),
        brightwork=pick(rng, METAL, METAL, TRIM, paint),
        bumper=pick(rng, *[paint] * int(2 + 12 * sleek), TRIM, shade(METAL, 0.7)),
        glass=(int(0.8 * tint), int(tint), int(tint * rng.uniform(0.95, 1.2)), 255),
        cladding=rng.uniform(0.08, 0.2) * (rng.random() < (0.7 if vehicle.body == "suv" else 0.12)),
    )
    shop = Workshop(car.length, car.width, car.height, paint)
    nose = car.waist * (0.9 - 0.16 * sleek)
    roof_half = _shell(shop, car, style, nose, vehicle.body == "pickup", rng)
    _glaze(shop, car, style, roof_half, rng)
    _front(shop, vehicle, style, nose, rng)
    _rear(shop, vehicle, car, style, rng)
    axles = car.length * rng.uniform((0.17, 0.79), (0.22, 0.83))
    for x in axles if style.cladding else ():
        shop.disc(x, car.wheel_radius, 1.42 * car.wheel_radius, TRIM)
    fit.mark_flanks(shop, vehicle, 0.66 * car.waist, car.waist + 0.09, rng)
    hub, spokes = 0.52 + 0.16 * sleek + rng.uniform(0, 0.08), rng.choice([2, 3, 5, 6, 10])
    fit.fit_wheels(shop, vehicle, axles.tolist(), car.wheel_radius, hub, int(spokes))
    fit.mark_top(
        shop, vehicle, (car.roof_rear, car.roof_front), roof_half, car.cabin_rear, car.waist
    )
    return shop


def _shell(
    shop: Workshop,
    car: Profile,
    style: _Style,
    nose: float,
    has_bed: bool,
    rng: np.random.Generator,
) -> float:
    """Adds the body, the cabin and what sticks out of them. Returns the roof's half width."""
    length, half, waist, roof = car.length, car.width / 2, car.waist, car.height
    floor, sweep = car.wheel_radius * (0.9 if car.wheel_radius > 0.36 else 0.62), style.sleek
    body = [
        (floor, 0.14, length - 0.1, 0.94 * half),
        (floor + 0.12, 0.01, length, 0.99 * half),
        (0.58 * waist, 0, length, half),
        (0.64 * waist, 0.05, length - 0.03, half),
        (nose, 0.05, length - 0.06 - 0.14 * sweep, 0.99 * half),
        ((nose + waist) / 2 + 0.02, 0.06, length - 0.25 - 0.3 * sweep, 0.97 * half),
        (waist, 0.07 + 0.06 * sweep, car.cabin_front, (0.95 - 0.06 * sweep) * half),
    ]
    shop.add(loft(body, 0.1 + 0.2 * sweep + rng.uniform(0, 0.05), 40, crown=0.02))
    taper = 0.87 - 0.15 * sweep + rng.uniform(-0.03, 0.03)
    low = np.array([waist - 0.04, car.cabin_rear, car.cabin_front + 0.05, 0.94 * half])
    high = np.array([roof - 0.07, car.roof_rear - 0.03, car.roof_front + 0.05, taper * half])
    bulge = sweep * np.array([0, -0.05, 0.05, 0.015])
    top = [roof - 0.01, car.roof_rear + 0.12, car.roof_front - 0.14, (taper - 0.08) * half]
    cabin = [low.tolist(), ((low + high) / 2 + bulge).tolist(), high.tolist(), top]
    shop.add(loft(cabin, 0.12 + 0.16 * sweep, 40, crown=0.02 + 0.04 * sweep))
    if rng.random() < 0.1:
        contrasting = pick(rng, (20, 20, 22, 160), (20, 20, 22, 160), fit.WHITE)
        shop.patch("top", (car.roof_rear - 0.2, car.roof_front + 0.2, -half, half), contrasting)
        shop.patch("sides", (0, length, roof - 0.11, roof + 0.1), contrasting)
        shop.patch("ends", (-half, half, roof - 0.11, roof + 0.1), contrasting)
    if has_bed:
        _bed(shop, car, style, rng)
    elif rng.random() < 0.35:
        x, z = (0.16, waist + 0.08) if car.cabin_rear > 0.3 else (car.roof_rear - 0.1, roof - 0.05)
        shop.add(block((x, 0, z), (0.26, 1.7 * taper * half, 0.04)), shop.paint)
    if car.wheel_radius > 0.36 and rng.random() < 0.5:
        step = (0.42 * length, car.width + 0.14, 0.05)
        shop.add(block((length / 2, 0, floor - 0.02), step), style.brightwork)
    mirror = pick(rng, shop.paint, style.brightwork, TRIM)
    for side in (-1, 1):
        place = (car.cabin_front - 0.45, side * (half + 0.06), waist + 0.09)
        shop.add(ball(place, (0.13, 0.27, 0.16)), mirror)
    shop.patch("ends", (-half, half, 0, 0.58 * waist), style.bumper)
    for ends in ((-0.1, 0.5), (length - 0.5, length + 0.1)):
        shop.patch("sides", (*ends, 0, 0.58 * waist), style.bumper)
    shop.patch("sides", (0, length, 0, floor + 0.02 + style.cladding), TRIM)
    shop.patch("ends", (-half, half, 0, floor + 0.03 + style.cladding), TRIM)
    return 0.85 * taper * half


def _bed(shop: Workshop, car: Profile, style: _Style, rng: np.random.Generator) -> None:
    """Leaves a pickup's bed open, or gives it a lid, a roll bar or a canopy."""
    half, back, cover = car.width / 2, car.cabin_rear, rng.random()
    liner = pick(rng, CAVITY, TRIM, shade(shop.paint, 0.5))
    shop.patch("top", (0.18, back, -0.82 * half, 0.82 * half), liner)
    for y in np.linspace(-0.6, 0.6, 7) * half:
        shop.patch("top", (0.25, back - 0.4, y, y + 0.02), shade(liner, 1.8))
    if cover < 0.15:
        lid = (back - 0.1, 1.8 * half, 0.08)
        shop.add(block((back / 2 + 0.05, 0, car.waist + 0.04), lid), pick(rng, TRIM, shop.paint))
    elif cover < 0.3:
        shop.add(
            loft(
                [(car.waist, 0.1, back, 0.92 * half), (car.height, 0.3, back + 0.2, 0.76 * half)],
                0.12,
            )
        )
    elif cover < 0.45:
        left, right = ((back - 0.15, y * half, car.height - 0.06) for y in (0.7, -0.7))
        shop.add(rod(left, right, 0.04), style.brightwork)
        for corner in (left, right):
            shop.add(rod(corner, (back - 0.6, 1.2 * corner[1], car.waist), 0.04), style.brightwork)


def _glaze(
    shop: Workshop, car: Profile, style: _Style, roof_half: float, rng: np.random.Generator
) -> None:
    """Draws the windows, and the doors below them."""
    half, sill, lintel = car.width / 2, car.waist + 0.04, car.height - 0.11
    for view, low in (("rear", sill + 0.1 * style.sleek), ("front", sill - 0.02)):
        edge = [(0.74 * half, low), (0.8 * half, low + 0.05), (1.03 * roof_half, lintel - 0.03)]
        edge.append((0.9 * roof_half, lintel + 0.01))
        shop.polygon(view, edge + [(-y, z) for y, z in edge[::-1]], style.glass)
        seats = (0.26 * half, 0.54 * half, low + 0.01, low + 0.16)
        shop.pair(view, seats, (*shade(style.glass, 0.5)[:3], 235), 0.04)
    pillar, kick = rng.uniform(0.15, 0.45), style.sleek * rng.uniform(0, 0.18)
    rear, rear_top = car.cabin_rear + pillar + 0.08, car.roof_rear + pillar - 0.05
    outline = np.array(
        [
            (rear + kick, sill + 0.02 + kick),
            (rear + 0.5, sill + 0.02 + kick / 3),
            (car.cabin_front - 0.25, sill - 0.03),
            (car.roof_front - 0.1, lintel - 0.01),
            ((rear_top + car.roof_front) / 2, lintel + 0.01),
            (rear_top, lintel - kick / 2),
        ]
    )
    shop.polygon("sides", outline + 0.025 * np.sign(outline - outline.mean(0)), style.brightwork)
    shop.polygon("sides", outline, style.glass)
    post, handle = (
        pick(rng, TRIM, TRIM, shop.paint),
        pick(rng, style.brightwork, shade(shop.paint, 0.6)),
    )
    for x in (car.roof_front - 0.7, car.roof_front - 1.6):
        if x > rear_top + 0.1:
            shop.patch("sides", (x - 0.05, x + 0.05, sill, lintel), post)
        if x > car.cabin_rear:
            shop.patch("sides", (x, x, 0.4 * car.waist, sill), shade(shop.paint, 0.6))
            shop.patch("sides", (x + 0.1, x + 0.28, sill - 0.2, sill - 0.17), handle)
    crease = car.waist * rng.uniform(0.5, 0.85)
    line = [(0.7, crease + kick / 2), (car.length - 1.1, crease), (0.7, crease + kick / 2 - 0.04)]
    shop.polygon("sides", line, shade(shop.paint, rng.uniform(0.6, 0.9)) if kick > 0.02 else TRIM)


def _lamps(
    shop: Workshop, view: str, box: tuple[float, float, float], sleek: float, lens: Material
) -> None:
    """Draws two lamps of (inner edge, top, depth), which sweep round a sleek car's corners."""
    (inner, top, depth), outer = box, shop.half_width + 0.05
    slant, wrap = 0.07 * sleek, 0.15 + 0.4 * sleek
    corners = [(inner, top - slant), (inner + 2 * slant, top - depth), (outer, top - depth + slant)]
    face = np.array([*corners, (outer, top + slant / 2)])
    flank = np.array(
        [
            (-0.1, top - depth + slant),
            (wrap, top - depth * (1 - sleek)),
            (wrap, top + slant / 2),
            (-0.1, top + slant / 2),
        ]
    )
    if view == "front":
        flank[:, 0] = shop.length - flank[:, 0]
    for rim, material in ((0.015, TRIM), (0, lens)):
        for views, outline in ((view, face), (view, face * (-1, 1)), ("sides", flank)):
            shop.polygon(views, outline + rim * np.sign(outline - outline.mean(0)), material)


def _front(
    shop: Workshop, vehicle: Vehicle, style: _Style, nose: float, rng: np.random.Generator
) -> None:
    half = shop.half_width
    inner, depth = half * (0.95 - style.lamp_width), rng.uniform(0.1, 0.4)
    intake = half * rng.uniform(0.35, 0.7)
    shop.patch("front", (-intake, intake, nose - 0.5, nose - rng.uniform(0.3, 0.4)), CAVITY, 0.05)
    shop.pair("front", (0.72 * half, 0.9 * half, nose - 0.44, nose - 0.33), TRIM, 0.03)
    lower = inner * rng.uniform(0.55, 1.1)
    grille = np.array(
        [(-inner, nose), (inner, nose), (lower, nose - depth), (-lower, nose - depth)]
    )
    shop.polygon("front", grille, style.brightwork)
    shop.polygon("front", grille - 0.03 * np.sign(grille - grille.mean(0)), CAVITY)
    thickness = rng.uniform(0, 0.03)
    for z in np.arange(nose - 0.07, nose - depth + 0.03, -rng.uniform(0.05, 0.14)):
        shop.patch("front", (-0.9 * lower, 0.9 * lower, z, z + thickness), style.brightwork)
    shop.patch("front", (-0.06, 0.06, nose - 0.13, nose - 0.03), METAL, 0.03)
    lens = shade(fit.CLEAR_LAMP, rng.uniform(0.5, 1))
    _lamps(shop, "front", (inner + 0.02, nose + 0.02, style.lamp_depth), style.sleek, lens)
    bulb = nose - style.lamp_depth / 2
    shop.pair(
        "front", (0.74 * half, 0.84 * half, bulb - 0.02, bulb + 0.05), shade(lens, 0.35), 0.02
    )
    fit.fit_plate(shop, vehicle, "front", nose - 0.33, rng.uniform(0.16, 0.25))


def _rear(
    shop: Workshop, vehicle: Vehicle, car: Profile, style: _Style, rng: np.random.Generator
) -> None:
    half, top = shop.half_width, car.waist - rng.uniform(0.05, 0.12)
    upright = rng.random() < {"pickup": 1, "van": 0.7, "saloon": 0}.get(vehicle.body, 0.25)
    inner = half * (0.78 if upright else 0.95 - style.lamp_width)
    depth = rng.uniform(0.3, 0.42) if upright else style.lamp_depth + 0.03
    seam = shade(shop.paint, 0.55)
    shop.patch("rear", (-0.8 * half, 0.8 * half, 0.6 * car.waist, 0.6 * car.waist), seam)
    shop.pair("rear", (0.72 * half, 0.72 * half, 0.6 * car.waist, car.waist), seam)
    lens = shade(RED_LAMP, rng.uniform(0.55, 1.2))
    _lamps(shop, "rear", (inner, top, depth), style.sleek * (0.3 if upright else 1), lens)
    indicator = pick(rng, fit.CLEAR_LAMP, fit.AMBER_LAMP, lens)
    shop.pair("rear", (inner + 0.1, 0.9 * half, top - 0.6 * depth, top - 0.4 * depth), indicator)
    bar = inner * rng.uniform(0.3, 1)
    shop.patch("rear", (-bar, bar, top - 0.1, top - rng.uniform(0.05, 0.09)), style.brightwork)
    shop.patch("rear", (-0.05, 0.05, top - 0.03, top + 0.04), METAL, 0.02)
    shop.pair("rear", (0.62 * half, 0.82 * half, 0.44 * car.waist, 0.47 * car.waist), lens)
    is_low = vehicle.body == "pickup" or rng.random() < 0.4
    height = 0.5 * car.waist if is_low else top - 0.2
    fit.fit_plate(shop, vehicle, "rear", height, rng.uniform(0.16, 0.25))
