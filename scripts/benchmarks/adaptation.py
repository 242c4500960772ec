"""Times `adapt` beside embedding the same crops."""

import tempfile
from collections.abc import Iterator
from functools import partial

import keras_vreid as vreid
from scripts.benchmarks import Bench, Row
from scripts.harness import median_seconds

FEW, MANY = 300, 3000


def measure(bench: Bench) -> Iterator[Row]:
    site = vreid.simulate(bench.scratch / "site", vehicles=1100, cameras=8, lighting="lamps")
    embedder = vreid.Embedder()
    jobs = {
        "adapt": lambda crops: vreid.adapt(crops, tempfile.mkdtemp(dir=bench.scratch)),
        "embed": embedder.embed,
    }
    few, many = (
        median_seconds({name: partial(job, site[:count]) for name, job in jobs.items()}, 3)
        for count in (FEW, MANY)
    )
    further = {name: many[name] - few[name] for name in jobs}
    for job, given, took in (
        ("adapt, with loading, converting and saving", f"{FEW} simulated crops", few),
        ("adapt, with loading, converting and saving", f"{MANY:,} simulated crops", many),
        ("adapt, start-up aside", f"the further {MANY - FEW:,} crops", further),
    ):
        beside = f"a loaded `Embedder` in {embedder.precision}: {took['embed']:.2f} s"
        yield Row(job, given, f"{took['adapt']:.2f} s", beside, took["embed"] / took["adapt"])
