"""Times the command line from start to exit, and measures its memory."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial

import keras_vreid as vreid
from scripts.benchmarks import Bench, Row
from scripts.harness import VREID, median_seconds, run_measured


def prepare(bench: Bench) -> None:
    for preset in ("default", "fast"):
        vreid.Embedder(preset)


def measure(bench: Bench) -> Iterator[Row]:
    (crops := bench.scratch / "crops").mkdir()
    files = bench.files()[: bench.size(200, 3)]
    copies = [shutil.copy(file, crops / f"{n}.jpg") for n, file in enumerate(files)]
    search, given = ["search", copies[0], "--in", crops], f"a folder of {len(copies)} crops"
    commands = {
        ("`vreid search`", given): search,
        ("`vreid search --model fast`", given): [*search, "--model", "fast"],
        ("`vreid --help`", ""): ["--help"],
    }
    for (job, given), words in commands.items():
        run = partial(subprocess.run, [*VREID, *words], check=True, capture_output=True)
        time = median_seconds({"": run}, bench.size(3, 1), warm_up=False)[""]
        yield Row(job, given, f"{time:.2f} s")

    rows, out = bench.size(5000, 20), bench.scratch / "many.npz"
    manifest = bench.repeating_manifest(rows)
    _, time, peak = run_measured([*VREID, "embed", manifest, "-o", out, "--model", "fast"])
    yield Row("`vreid embed --model fast`", f"{rows:,} rows", f"{time:.0f} s, {peak / 1e6:.0f} MB")
