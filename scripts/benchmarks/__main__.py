"""Times every feature, beside its peer where it has one, and rewrites docs/benchmarks.md's table.

Run it on a quiet Linux machine. A section that is not run keeps its rows.
"""

import argparse
import importlib
import tempfile
from pathlib import Path

from scripts.benchmarks import Bench
from scripts.harness import GeneratedTable, hardware

SECTIONS = {
    "embedding": "embedding.measure",
    "engines": "embedding.against_keras",
    "commands": "commands.measure",
    "serving": "serving.measure",
    "conversion": "conversion.measure",
    "adaptation": "adaptation.measure",
    "training": "training.step_rates",
    "race": "training.race",
    "matching": "matching.against_peers",
    "veri-wild": "matching.at_scale",
    "gallery": "gallery.measure",
    "site": "site.measure",
    "survey": "survey.measure",
    "ray": "cluster.on_ray",
    "postgres": "cluster.on_postgres",
    "images": "features.on_images",
    "tables": "features.on_tables",
}
HEADER = ["section", "job", "input", "ours", "beside", "ratio", "hardware"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the two-camera folder")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--peer-python", default="peers/bin/python", help="the peers' interpreter")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    table, machine = GeneratedTable("benchmarks.md"), hardware()
    for section in arguments.sections or SECTIONS:
        module, function = SECTIONS[section].split(".")
        measure = getattr(importlib.import_module(f"scripts.benchmarks.{module}"), function)
        rows = []
        with tempfile.TemporaryDirectory() as scratch:
            for *cells, ratio in measure(
                Bench(arguments.data.resolve(), arguments.peer_python, Path(scratch))
            ):
                rows.append(
                    [
                        section,
                        *cells,
                        "" if ratio is None else f"{ratio:.{2 if ratio < 1.5 else 1}f}x",
                        machine,
                    ]
                )
                print(*rows[-1][:-1], sep=" | ", flush=True)
        rows += [row for row in table.rows() if row[0] != section]
        table.write(HEADER, sorted(rows, key=lambda row: list(SECTIONS).index(row[0])))


if __name__ == "__main__":
    main()
