"""Times `link` and `travel` on 100,000 sightings, and a large site's page in a browser."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

import keras_vreid as vreid
from keras_vreid.data.writing import write_manifest
from scripts.benchmarks import Bench, Row
from scripts.benchmarks.look_alikes import LookAlikes
from scripts.harness import VREID, run_measured, seconds


def prepare(bench: Bench) -> dict[int, Path]:
    """Returns a folder with a manifest and its embeddings, for each number of sightings."""

    def write(rows: int, folder: Path) -> None:
        vectors, sightings = LookAlikes(bench).traffic(rows // 2)
        write_manifest(sightings[:rows], folder / "site.csv")
        vreid.Embedded(vectors[:rows], sightings.path[:rows]).write(folder / "site.npz")

    sizes = bench.size((10_000, 100_000), (300,))
    return {rows: bench.prepared(f"to-link-{rows}", partial(write, rows)) for rows in sizes}


def measure(bench: Bench) -> Iterator[Row]:
    for command in ("link", "travel"):
        for rows, folder in prepare(bench).items():
            inputs = folder / "site.csv", "--embeddings", folder / "site.npz"
            out = bench.scratch / f"{command}-{rows}"
            _, elapsed, peak = run_measured([*VREID, command, *inputs, "-o", out])
            given = f"{rows:,} sightings, 200 cameras, simulated"
            yield Row(f"`vreid {command}`", given, f"{elapsed:.0f} s, {peak / 1e9:.2f} GB")

    source = LookAlikes(bench)
    vectors, sightings = source.traffic(bench.size(3000, 100), cameras=30)
    sightings.path[:] = [source.crops.file(n % len(source.crops)) for n in range(len(sightings))]
    site = vreid.link(vreid.Embedded(vectors, sightings), bench.scratch / "page")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        loading = seconds(partial(page.goto, site.report.as_uri()))
    given = f"{site.linking.count:,} vehicles, {site.report.stat().st_size / 1e6:.0f} MB"
    yield Row("opening the site page in Chromium", given, f"{loading:.1f} s")
