"""Times Ray beside one process, and the PostgreSQL that VREID_POSTGRES names."""

import os
from collections.abc import Iterator
from functools import partial

import keras_vreid as vreid
from scripts.benchmarks import Bench, Row, gallery
from scripts.harness import VREID, run_measured, seconds

SHARDS = 4


def on_ray(bench: Bench) -> Iterator[Row]:
    """Ray's rate is from its first finished shard to its last."""
    shard, folder = bench.size(1024, 16), bench.scratch / "shards"
    count = shard * SHARDS
    manifest, embedder = bench.repeating_manifest(count), vreid.Embedder("fast")
    alone = shard / seconds(partial(embedder.embed, vreid.read_sightings(manifest)[:shard]))
    options = "--model", "fast", "--ray", "local", "--shard-size", shard
    whole = run_measured([*VREID, "embed", manifest, "-o", folder, *options])[1]
    ends = sorted(file.stat().st_mtime for file in folder.glob("part-*"))
    rate = (count - shard) / (ends[-1] - ends[0])
    yield Row(
        "`vreid embed --ray local --model fast`",
        f"{count:,} rows",
        f"{rate:.0f}/s, after {whole - count / rate:.0f} s to start",
        f"`Embedder`: {alone:.0f}/s",
        rate / alone,
    )


def on_postgres(bench: Bench) -> Iterator[Row]:
    import psycopg

    url, name = os.environ["VREID_POSTGRES"], f"benchmark_{os.getpid()}"
    traffic, place = gallery.Traffic(bench, bench.size(60_000, 2000)), f"{url}?gallery={name}"
    try:
        time = seconds(partial(traffic.store, place))
        yield Row("PostgreSQL: add and index", traffic.name, f"{time:.0f} s")
        yield from gallery.searches("PostgreSQL", place, traffic)
    finally:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"DROP SCHEMA IF EXISTS {name} CASCADE")
