"""Times the command line against `import tensorflow`, and measures its memory at two sizes."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import VREID, hardware, markdown_table, median_seconds, run_measured

import keras_vreid as vreid

SEARCHED = 200
MEMORY_SIZES = (10_000, 100_000)


def start_up(files: list[str], scratch: Path) -> str:
    crops = scratch / "crops"
    crops.mkdir()
    copies = [shutil.copy(file, crops / f"{n}.jpg") for n, file in enumerate(files[:SEARCHED])]
    commands = {
        "`import tensorflow`": [sys.executable, "-c", "import tensorflow"],
        f"`vreid search` over {len(copies)} crops": [*VREID, "search", copies[0], "--in", crops],
        "`vreid --help`": [*VREID, "--help"],
    }
    run = partial(subprocess.run, check=True, capture_output=True)
    times = median_seconds({name: partial(run, line) for name, line in commands.items()}, 5)
    unit = times["`import tensorflow`"]
    rows = [[name, f"{time:.2f}", f"{time / unit:.2f}"] for name, time in times.items()]
    return markdown_table(["command", "seconds", "share of the import"], rows)


def memory(files: list[str], scratch: Path) -> str:
    """Embeds manifests that repeat the files. Nothing is remembered between rows."""
    rows = []
    for count in MEMORY_SIZES:
        manifest, out = scratch / "many.csv", scratch / "many.npz"
        manifest.write_text(
            "path\n" + "".join(f'"{files[n % len(files)]}"\n' for n in range(count))
        )
        _, seconds, peak = run_measured([*VREID, "embed", manifest, "-o", out])
        figures = seconds, peak / 1e6, out.stat().st_size / 1e6
        rows.append([f"{count:,}", *(f"{figure:.0f}" for figure in figures)])
    return markdown_table(["images", "seconds", "peak memory, MB", "output file, MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a manifest or folder of 200 or more JPEG crops")
    sightings = vreid.read_sightings(parser.parse_args().data)
    files = [sightings.file(row) for row in range(len(sightings))]
    with tempfile.TemporaryDirectory() as folder:
        print(hardware(), start_up(files, Path(folder)), sep="\n\n", flush=True)
        print(f"\n{memory(files, Path(folder))}")


if __name__ == "__main__":
    main()
