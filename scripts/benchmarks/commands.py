"""Times the command line against `import tensorflow`, and measures its memory at two sizes."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from scripts.benchmarks import Bench, Row
from scripts.harness import VREID, median_seconds, run_measured

SEARCHED = 200
MEMORY_SIZES = (10_000, 100_000)


def start_up(files: list[str], scratch: Path) -> Iterator[Row]:
    crops = scratch / "crops"
    crops.mkdir()
    copies = [shutil.copy(file, crops / f"{n}.jpg") for n, file in enumerate(files[:SEARCHED])]
    commands = {
        "`import tensorflow`": [sys.executable, "-c", "import tensorflow"],
        "`vreid search`": [*VREID, "search", copies[0], "--in", crops],
        "`vreid search --model fast`": [*VREID, "search", copies[0], "--in", crops, "-m", "fast"],
        "`vreid --help`": [*VREID, "--help"],
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    times = median_seconds({name: partial(run, line) for name, line in commands.items()}, 3)
    unit = times.pop("`import tensorflow`")
    for (name, time), given in zip(times.items(), (*[f"{len(copies)} crops"] * 2, ""), strict=True):
        yield Row(name, given, f"{time:.2f} s", f"`import tensorflow`: {unit:.2f} s", unit / time)


def memory(files: list[str], scratch: Path) -> Iterator[Row]:
    """Embeds manifests that repeat the files. Nothing is remembered between rows."""
    for count in MEMORY_SIZES:
        manifest, out = scratch / "many.csv", scratch / "many.npz"
        manifest.write_text(
            "path\n" + "".join(f'"{files[n % len(files)]}"\n' for n in range(count))
        )
        _, seconds, peak = run_measured([*VREID, "embed", manifest, "-o", out, "-m", "fast"])
        result = (
            f"{seconds:.0f} s, {peak / 1e6:.0f} MB for a file of {out.stat().st_size / 1e6:.0f} MB"
        )
        yield Row(
            "`vreid embed --model fast`", f"{count:,} rows that repeat {len(files)} files", result
        )


def measure(bench: Bench) -> Iterator[Row]:
    yield from start_up(bench.files(), bench.scratch)
    yield from memory(bench.files(), bench.scratch)
