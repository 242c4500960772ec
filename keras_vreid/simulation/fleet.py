"""Which vehicles are on the road, and which of them look alike."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

Colour = tuple[int, int, int]

_CAR_MARKS = ("roof rack", "sunroof", "sticker", "stripe", "dark hubs", "windscreen tag")
_HEAVY_MARKS = ("roof vent", "sticker", "stripe", "dark hubs", "windscreen tag")

# Body: its share of the traffic, its usual speed in metres a second, and the marks it can carry.
BODIES = {
    "saloon": (0.24, 14.0, _CAR_MARKS),
    "hatchback": (0.17, 13.5, _CAR_MARKS),
    "suv": (0.21, 14.0, _CAR_MARKS),
    "van": (0.09, 13.0, _CAR_MARKS),
    "pickup": (0.07, 13.0, (*_CAR_MARKS, "load")),
    "truck": (0.08, 11.0, _HEAVY_MARKS),
    "bus": (0.04, 10.0, _HEAVY_MARKS),
    "motorcycle": (0.10, 12.5, ("backpack", "load", "sticker", "stripe")),
}

PAINTS: dict[str, tuple[float, Colour]] = {
    "white": (0.25, (232, 232, 228)),
    "black": (0.17, (24, 25, 28)),
    "grey": (0.13, (92, 96, 101)),
    "silver": (0.12, (168, 171, 175)),
    "blue": (0.06, (40, 84, 158)),
    "navy": (0.04, (28, 42, 80)),
    "red": (0.08, (172, 30, 38)),
    "maroon": (0.03, (98, 28, 38)),
    "green": (0.03, (42, 98, 72)),
    "beige": (0.04, (178, 162, 134)),
    "yellow": (0.03, (226, 186, 48)),
    "orange": (0.02, (208, 102, 38)),
}


@dataclass(frozen=True, slots=True)
class Vehicle:
    """One vehicle. Look-alikes share `body`, `paint` and `design`, and differ in `marks`.

    Attributes:
        design: The seed of its proportions, trim and exact shade.
        speed: Its cruising speed, in metres a second.
        varied: Whether its design draws from the wide range of shapes and shades.
    """

    name: str
    body: str
    paint: str
    design: int
    marks: tuple[str, ...]
    plate: str
    speed: float
    varied: bool = False


def plan_fleet(count: int, look_alikes: float, rng: np.random.Generator) -> tuple[Vehicle, ...]:
    """Returns `count` vehicles, of which the share `look_alikes` has a near twin."""
    pairs, odd = divmod(round(count * look_alikes), 2)
    families = [2 + odd] + [2] * (pairs - 1) if pairs else []
    families += [1] * (count - sum(families))
    bodies = rng.choice(list(BODIES), len(families), p=[row[0] for row in BODIES.values()])
    paints = rng.choice(list(PAINTS), len(families), p=[row[0] for row in PAINTS.values()])
    # Shuffled, so that a name says nothing about who its twin is.
    names = iter(rng.permutation(count) + 1)
    fleet = []
    for size, body, paint in zip(families, bodies.tolist(), paints.tolist(), strict=True):
        _, usual_speed, possible = BODIES[body]
        design = int(rng.integers(2**62))
        shared = {mark for mark in possible if rng.random() < 0.18}
        # Twins differ in two marks or more, because a camera may not see one of them.
        changes = list(combinations(possible, 2))
        for change in [(), *(changes[i] for i in rng.permutation(len(changes))[: size - 1])]:
            name = f"v{next(names):0{max(4, len(str(count)))}d}"
            marks = tuple(sorted(shared.symmetric_difference(change)))
            plate = f"{chr(65 + rng.integers(26))}{rng.integers(10_000):04d}"
            speed = usual_speed * rng.uniform(0.82, 1.2)
            fleet.append(Vehicle(name, body, paint, design, marks, plate, speed))
    return tuple(sorted(fleet, key=lambda vehicle: vehicle.name))
