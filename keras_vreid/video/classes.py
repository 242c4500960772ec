"""Which of a detector's classes are vehicles, and what they are called."""

import re
from collections.abc import Iterable, Mapping

# Numbers or names of classes. "0=van" also names a number.
Classes = Iterable[int | str]

COCO = {1: "bicycle", 2: "car", 3: "motorcycle", 5: "bus", 7: "truck"}

_VEHICLE = re.compile(
    r"\b(car|motor ?(bike|cycle)|bus|truck|lorry|van|vehicle|suv|taxi|pickup|hgv|lgv)(e?s)?\b"
)


def wanted_classes(names: Mapping[int, str], classes: Classes | None) -> dict[int, str]:
    """Returns the name of each class number to keep: the user's `classes`, or else the vehicles."""
    if classes is None:
        return {
            number: name
            for number, name in names.items()
            if _VEHICLE.search(name.lower().replace("_", " "))
        }
    wanted = {}
    for each in map(str, classes):
        key, _, name = (part.strip() for part in each.partition("="))
        if key.isdecimal():
            wanted[int(key)] = name or names.get(int(key), f"class {key}")
        else:
            wanted |= {n: name or own for n, own in names.items() if own.lower() == key.lower()}
    return wanted
