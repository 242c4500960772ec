"""Times a gallery of a million sightings beside an exact FAISS search."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import faiss
import numpy as np

import keras_vreid as vreid
from scripts.benchmarks import Bench, Row
from scripts.benchmarks.look_alikes import LookAlikes
from scripts.harness import VREID, run_measured, seconds

CAMERAS, QUERIES = 200, 60


class Traffic:
    """Stand-in sightings, timed by their row numbers, and queries with their exact cosines."""

    def __init__(self, bench: Bench, size: int) -> None:
        self._source, self.name = LookAlikes(bench), f"{size:,} sightings, simulated"
        folder = bench.prepared(f"traffic-{size}", partial(self._draw, size))
        self.vectors, self.queries, self.cosines = (
            np.load(folder / f"{name}.npy", mmap_mode="r")
            for name in ("vectors", "queries", "cosines")
        )
        self.cameras = np.random.default_rng(0).integers(CAMERAS, size=size)
        self.times, self.image = np.arange(size), self._source.crops.file(0)

    def _draw(self, size: int, folder: Path) -> None:
        source, rng = self._source, np.random.default_rng(1)
        fleet = source.vehicles(size // 3)
        shape = size, fleet.shape[1]
        vectors = np.lib.format.open_memmap(folder / "vectors.npy", "w+", np.float32, shape)
        for part in np.array_split(vectors, 100):
            part[:] = source.seen(fleet[rng.integers(len(fleet), size=len(part))])
        # Half of the queries are of vehicles that the gallery has never seen.
        half = QUERIES // 2
        queries = source.seen(np.concatenate([fleet[:half], source.vehicles(half)]))
        np.save(folder / "queries.npy", queries)
        np.save(folder / "cosines.npy", queries @ vectors.T)

    def store(self, place: str | Path) -> None:
        with vreid.Gallery(place, "fast") as gallery:
            gallery.add(embeddings=self.vectors, camera=self.cameras, time=self.times)


def searches(store: str, place: str | Path, traffic: Traffic) -> Iterator[Row]:
    for options in ([], ["--camera", "7"]):
        command = [*VREID, "search", traffic.image, "--in", place, *options]
        # The first run brings the files into the system's cache.
        _, time, peak = sorted([run_measured(command) for _ in range(4)][1:], key=lambda r: r[1])[1]
        job = " ".join(["vreid search", *options])
        yield Row(f"{store}: `{job}`", traffic.name, f"{time:.2f} s, {peak / 1e9:.1f} GB")

    knn = partial(faiss.knn, xb=traffic.vectors, k=10, metric=faiss.METRIC_INNER_PRODUCT)
    exact = statistics.median(seconds(partial(knn, query[None])) for query in traffic.queries[:5])
    middle = len(traffic.times) // 2
    filters = {
        "no filter": ({}, traffic.times >= 0),
        "half of the time": ({"since": middle}, traffic.times >= middle),
        "one camera of 200": ({"camera": 7}, traffic.cameras == 7),
    }
    with vreid.Gallery(place) as gallery:
        for label, (options, allowed) in filters.items():
            times, recalls = [], []
            for query, cosines in zip(traffic.queries, traffic.cosines, strict=True):
                search = partial(gallery.search, embeddings=query, **options)
                times.append(seconds(search))
                best = np.argpartition(np.where(allowed, -cosines, 9), 10)[:10]
                found = [match.facts["time"] for match in search()[0].matches]
                recalls.append(np.isin(best[allowed[best]], found).mean())
            ours = statistics.median(times)
            yield Row(
                f"{store}: a query, {label}",
                f"{traffic.name}; gallery open",
                f"{1000 * ours:.1f} ms, recall@10 {np.mean(recalls):.3f}",
                f"exact FAISS, no filter: {1000 * exact:.0f} ms",
                exact / ours,
            )


def prepare(bench: Bench) -> tuple[Traffic, Path, Traffic]:
    """Returns the large traffic, its gallery, and a tenth as much to add and erase."""
    size = bench.size(1_000_000, 2000)
    large = Traffic(bench, size)
    folder = bench.prepared(f"gallery-{size}", lambda out: large.store(out / "gallery"))
    return large, folder / "gallery", Traffic(bench, bench.size(size // 10, size))


def measure(bench: Bench) -> Iterator[Row]:
    large, place, small = prepare(bench)
    yield from searches("SQLite", place, large)

    time = seconds(partial(small.store, place := bench.scratch / "gallery"))
    stored = sum(file.stat().st_size for file in place.iterdir())
    yield Row("SQLite: add and index", small.name, f"{time:.0f} s, {stored / 1e9:.2f} GB")
    with vreid.Gallery(place) as gallery:
        time = seconds(partial(gallery.add, embeddings=small.queries, camera=7, time=0))
        yield Row(f"SQLite: add {QUERIES} more", small.name, f"{1000 * time:.0f} ms")
        time = seconds(partial(gallery.remove, camera=7))
        yield Row("SQLite: erase a camera", small.name, f"{time:.1f} s")
