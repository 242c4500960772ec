"""Times linking 100,000 sightings, and the site page of 10,000 vehicles in a browser."""

import shutil
from collections.abc import Iterator
from functools import partial

from playwright.sync_api import sync_playwright

import keras_vreid as vreid
from keras_vreid.data.writing import write_manifest
from keras_vreid.workflows.linking import write_site
from scripts.benchmarks import Bench, Row
from scripts.benchmarks.look_alikes import LookAlikes
from scripts.harness import VREID, run_measured, seconds


def measure(bench: Bench) -> Iterator[Row]:
    source, folder = LookAlikes(bench), bench.scratch
    vectors, sightings = source.traffic(32_000)
    write_manifest(sightings[:100_000], folder / "large.csv")
    vreid.Embeddings(vectors[:100_000], sightings.path[:100_000]).write(folder / "large.npz")
    options = "--embeddings", folder / "large.npz", "-o", folder / "large"
    _, elapsed, peak = run_measured([*VREID, "link", folder / "large.csv", *options])
    yield Row(
        "`vreid link`",
        "100,000 sightings, 200 cameras, simulated",
        f"{elapsed:.0f} s, {peak / 1e9:.2f} GB",
    )

    vectors, sightings = source.traffic(10_000, cameras=30)
    sightings.path[:] = [
        source.crops.file(row % len(source.crops)) for row in range(len(sightings))
    ]
    linking = vreid.link_sightings(vectors, sightings)
    report = write_site(sightings, linking, None, "A large site", folder, folder).report
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        loading = seconds(partial(page.goto, report.as_uri()))
        turning = seconds(partial(page.click, "#next"))
    given = f"{linking.count:,} vehicles, {report.stat().st_size / 1e6:.0f} MB"
    yield Row(
        "the site page in Chromium",
        given,
        f"opens in {loading:.1f} s, and turns a page in {1000 * turning:.0f} ms",
    )
