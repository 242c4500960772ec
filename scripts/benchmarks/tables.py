"""Times what works on tables and stored embeddings, for 5,000 and for 50,000 identities."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas
import xlsxwriter

import keras_vreid as vreid
from keras_vreid.data.writing import write_manifest
from scripts.benchmarks import Bench, Row
from scripts.benchmarks.matching import stand_in
from scripts.benchmarks.scaling import Jobs, at_both_sizes, command

GIVEN = "5,000 and 50,000 identities, in 15,000 and 150,000 simulated rows"


def _write(queries: int, folder: Path) -> None:
    vectors, data = stand_in(queries, 14 * queries, cameras=200, frames=1)
    write_manifest(data, folder / "a.csv")
    vreid.Embedded(vectors, data.path).write(folder / "a.npz")
    (frame := pandas.read_csv(folder / "a.csv")).to_parquet(folder / "a.parquet")
    with xlsxwriter.Workbook(folder / "a.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for number, name in enumerate(frame):
            sheet.write_column(0, number, [name, *frame[name]])


def prepare(bench: Bench) -> dict[int, Path]:
    counts = bench.size({1: 1000, 10: 10_000}, {1: 100})
    return {k: bench.prepared(f"tables-{n}", partial(_write, n)) for k, n in counts.items()}


def _products(queries: np.ndarray, gallery: np.ndarray) -> None:
    """Computes every cosine and does nothing with it: the least that an exact score needs."""
    block = np.empty((500, len(gallery)), np.float32)
    for start in range(0, len(queries), len(block)):
        part = queries[start : start + len(block)]
        np.matmul(part, gallery.T, out=block[: len(part)])


def measure(bench: Bench) -> Iterator[Row]:
    def jobs_at(folder: Path, scale: int) -> Jobs:
        inputs = prepare(bench)[scale]
        manifest, file = inputs / "a.csv", inputs / "a.npz"
        vectors, frame = vreid.load_embedded(file).embeddings, pandas.read_csv(manifest)
        tables = {"CSV": manifest, "Parquet": inputs / "a.parquet", "Excel": inputs / "a.xlsx"}
        stored = manifest, "--embeddings", file
        return {
            ("read a table", GIVEN): {
                name: partial(vreid.read_sightings, table)
                for name, table in (tables | {"DataFrame": frame}).items()
            },
            ("`vreid evaluate`", GIVEN): {
                "command": command("evaluate", *stored),
                "plain matrix products": partial(
                    _products, *np.split(vectors, [len(vectors) // 15])
                ),
            },
            ("`vreid calibrate`", GIVEN): {
                "command": command("calibrate", *stored, "-o", folder / "site.json")
            },
        }

    return at_both_sizes(bench, jobs_at)
