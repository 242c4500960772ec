"""Times Ray beside one process, and the PostgreSQL that VREID_POSTGRES names."""

import os
from collections.abc import Iterator

from scripts.benchmarks import Bench, Row, gallery
from scripts.harness import VREID, run_measured

SHARD, SHARDS = 4096, 6


def on_ray(bench: Bench) -> Iterator[Row]:
    """Ray's rate is from its first finished shard to its last."""
    files, manifest, count = bench.files(), bench.scratch / "crops.csv", SHARD * SHARDS
    manifest.write_text("path\n" + "".join(f'"{files[n % len(files)]}"\n' for n in range(count)))
    alone = (
        count
        / run_measured([*VREID, "embed", manifest, "-o", bench.scratch / "one.npz", "-m", "fast"])[
            1
        ]
    )
    options = "--ray", "local", "--shard-size", SHARD
    whole = run_measured(
        [*VREID, "embed", manifest, "-o", bench.scratch / "shards", "-m", "fast", *options]
    )[1]
    ends = sorted(file.stat().st_mtime for file in (bench.scratch / "shards").glob("part-*"))
    rate = (count - SHARD) / (ends[-1] - ends[0])
    result = f"{rate:.0f}/s, after {whole - count / rate:.0f} s to start"
    yield Row(
        "`vreid embed --ray local`",
        f"{count:,} rows",
        result,
        f"`vreid embed`: {alone:.0f}/s",
        rate / alone,
    )


def on_postgres(bench: Bench) -> Iterator[Row]:
    import psycopg

    url, name = os.environ["VREID_POSTGRES"], f"benchmark_{os.getpid()}"
    try:
        yield from gallery.compare(f"{url}?gallery={name}", bench, 60_000, "PostgreSQL")
    finally:
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"DROP SCHEMA IF EXISTS {name} CASCADE")
