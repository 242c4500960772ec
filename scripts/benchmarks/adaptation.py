"""Times site fit on stand-in embeddings."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from keras_vreid.simulation import plan_traffic
from scripts.benchmarks import Bench, Row
from scripts.harness import seconds

SITES = ((200, 4), (10_000, 20), (100_000, 200))


def stand_in(crops: int, cameras: int, size: int) -> tuple[np.ndarray, vreid.Sightings]:
    """Returns simulated traffic, with a vehicle's and a camera's random looks in each embedding."""
    passages = plan_traffic(vehicles=crops // 2, cameras=cameras).passages[:crops]
    columns = {name: [getattr(p, name) for p in passages] for name in ("vehicle", "camera", "time")}
    normal = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
    vectors = 3 * normal((crops, size))
    for codes in (label_codes(columns["vehicle"]), label_codes(columns["camera"])):
        vectors += normal((codes.max() + 1, size))[codes]
    return vectors, vreid.Sightings(map(str, range(crops)), **columns)


def measure(bench: Bench) -> Iterator[Row]:
    size = vreid.read_card("default").features
    for crops, cameras in SITES[: bench.size(None, 1)]:
        took = seconds(partial(vreid.fit_site, *stand_in(crops, cameras, size)))
        given = f"{crops:,} stand-in embeddings of size {size:,}, {cameras} cameras"
        yield Row("site fit", given, f"{took:.2f} s")
