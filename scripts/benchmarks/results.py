"""The benchmark's latest results, and the tables of the manual that are made from them."""

import json
from pathlib import Path
from typing import Any

from keras_vreid.atomic import atomic_file
from scripts.benchmarks import Row
from scripts.harness import GeneratedTable, hardware

FILE = Path(__file__).with_name("results.json")

# The rows that a user would choose by, as a section and the start of a job. The first match counts.
HEADLINES = [
    ("embedding", "embed with `default`"),
    ("embedding", "embed with `fast`"),
    ("survey", "`vreid survey` with DETR"),
    ("gallery", "SQLite: `vreid search`"),
    ("site", "`vreid link`"),
    ("gallery", "SQLite: a query, no filter"),
    ("commands", "`vreid search`"),
    ("serving", "`fast` as a SavedModel"),
    ("training", "`model.fit`"),
    ("matching", "`rerank`"),
]
IN_README = 5
_HEADER = ["job", "input", "ours", "beside", "ratio"]


def record(section: str, rows: list[Row], order: list[str]) -> None:
    """Replaces a section's rows, so that none is left from earlier code, and writes the tables."""
    results = json.loads(FILE.read_text(encoding="utf-8"))
    results[section] = {"hardware": hardware(), "rows": list(map(cells_of, rows))}
    results = {name: results[name] for name in order if results.get(name, {}).get("rows")}
    with atomic_file(FILE) as staging:
        staging.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    publish(results)


def cells_of(row: Row) -> list[str]:
    *cells, ratio = row
    return [*cells, "" if ratio is None else f"{ratio:.{2 if ratio < 1.5 else 1}f}x"]


def publish(results: dict[str, Any]) -> None:
    others = [[section, *row] for section, result in results.items() for row in result["rows"]]
    headlines = []
    for section, job in HEADLINES:
        if row := next((r for r in others if r[0] == section and r[1].startswith(job)), None):
            others.remove(row)
            headlines.append(row[1:])
    machines: dict[str, list[str]] = {}
    for section, result in results.items():
        machines.setdefault(result["hardware"], []).append(section)
    GeneratedTable("../README.md", "speed").write(_HEADER, headlines[:IN_README])
    GeneratedTable("benchmarks.md", "headlines").write(_HEADER, headlines)
    GeneratedTable("benchmarks.md", "others").write(["section", *_HEADER], others)
    GeneratedTable("benchmarks.md", "hardware").write(
        ["processor and cores", "sections"],
        [[machine, ", ".join(sections)] for machine, sections in machines.items()],
    )
