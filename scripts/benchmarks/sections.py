"""The list of sections, and how one is run."""

import argparse
import importlib
import tempfile
import traceback
from pathlib import Path

from scripts.benchmarks import Bench, Row, results

# Each is a function of a module. The module's `prepare`, if it has one, makes its inputs first.
# Those with a headline row come first.
SECTIONS = {
    "embedding": "embedding.measure",
    "commands": "commands.measure",
    "gallery": "gallery.measure",
    "site": "site.measure",
    "survey": "survey.measure",
    "serving": "serving.measure",
    "training": "training.measure",
    "matching": "matching.measure",
    "tables": "tables.measure",
    "images": "images.measure",
    "engines": "engines.measure",
    "boxes": "boxes.measure",
    "adaptation": "adaptation.measure",
    "conversion": "conversion.measure",
    "ray": "cluster.on_ray",
    "postgres": "cluster.on_postgres",
}


def run_section(section: str, arguments: argparse.Namespace) -> tuple[list[Row], bool]:
    """Returns the rows that were measured, and whether the section reached its end."""
    name, function = SECTIONS[section].split(".")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folders = Path(scratch), arguments.inputs.resolve()
        bench = Bench(arguments.data.resolve(), arguments.peer_python, *folders, arguments.smoke)
        try:
            module = importlib.import_module(f"scripts.benchmarks.{name}")
            if hasattr(module, "prepare"):
                module.prepare(bench)
            for row in () if arguments.prepare else getattr(module, function)(bench):
                rows.append(row)
                print(section, *results.cells_of(row), sep=" | ", flush=True)
        except Exception:
            traceback.print_exc()
            return rows, False
    return rows, True
