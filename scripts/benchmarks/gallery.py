"""Times a gallery of a million sightings beside an exact FAISS search. It needs 10 GB of each."""

import statistics
from collections.abc import Iterator
from functools import partial

import faiss
import numpy as np

import keras_vreid as vreid
from scripts.benchmarks import Bench, Row
from scripts.benchmarks.look_alikes import LookAlikes
from scripts.harness import VREID, run_measured, seconds

CAMERAS, QUERIES = 200, 60


def compare(place: object, bench: Bench, size: int, name: str) -> Iterator[Row]:
    source, rng, given = (
        LookAlikes(bench.scratch),
        np.random.default_rng(0),
        f"{size:,} sightings, simulated",
    )
    fleet = source.vehicles(size // 3)
    vectors = np.concatenate(
        [source.seen(fleet[rng.integers(len(fleet), size=size // 10)]) for _ in range(10)]
    )
    queries = source.seen(np.concatenate([fleet[: QUERIES // 2], source.vehicles(QUERIES // 2)]))
    cameras, times = rng.integers(CAMERAS, size=size), np.arange(size)
    filters = {
        "no filter": ({}, times >= 0),
        "half of the time": ({"since": size // 2}, times >= size // 2),
        "10 of 200 cameras": ({"camera": range(10)}, cameras < 10),
        "one camera": ({"camera": 7}, cameras == 7),
        "one camera, 2% of the time": (
            {"camera": 7, "until": size // 50},
            (cameras == 7) & (times < size // 50),
        ),
    }
    with vreid.Gallery(place, "fast") as gallery:
        elapsed = seconds(partial(gallery.add, embeddings=vectors, camera=cameras, time=times))
        stored = (
            f", {sum(f.stat().st_size for f in place.iterdir()) / 1e9:.1f} GB"
            if name == "SQLite"
            else ""
        )
        yield Row(f"{name}: add and index", given, f"{elapsed:.0f} s{stored}")
        exact = statistics.median(
            seconds(partial(faiss.knn, q[None], vectors, 10, faiss.METRIC_INNER_PRODUCT))
            for q in queries[:9]
        )
        cosines = queries @ vectors.T
        for label, (options, allowed) in filters.items():
            elapsed, recalls = [], []
            for query, scores in zip(queries, cosines, strict=True):
                search = partial(gallery.search, embeddings=query, **options)
                elapsed.append(seconds(search))
                best = np.argpartition(np.where(allowed, -scores, 9), 10)[:10]
                best = best[allowed[best]]
                recalls.append(np.isin(best, [m.facts["time"] for m in search()[0].matches]).mean())
            ours = statistics.median(elapsed)
            result = f"{1000 * ours:.1f} ms, recall@10 {np.mean(recalls):.3f}"
            yield Row(
                f"{name}: a query, {label}",
                given,
                result,
                f"exact FAISS, no filter: {1000 * exact:.0f} ms",
                exact / ours,
            )
        elapsed = seconds(
            partial(gallery.add, embeddings=source.seen(fleet[:100]), camera=7, time=size)
        )
        yield Row(f"{name}: add 100", given, f"{1000 * elapsed:.0f} ms")
        _, elapsed, peak = run_measured([*VREID, "search", source.crops.file(0), "--in", place])
        yield Row(f"{name}: `vreid search`", given, f"{elapsed:.1f} s, {peak / 1e9:.1f} GB")
        yield Row(
            f"{name}: erase a camera", given, f"{seconds(partial(gallery.remove, camera=7)):.0f} s"
        )


def measure(bench: Bench) -> Iterator[Row]:
    return compare(bench.scratch / "gallery", bench, 1_000_000, "SQLite")
