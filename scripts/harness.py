"""What the benchmarks share."""

import json
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from keras_vreid.atomic import atomic_file
from keras_vreid.inference.hardware import cpu_has_bfloat16, cpu_has_int8
from keras_vreid.threads import usable_cores

VREID = [sys.executable, "-m", "keras_vreid"]


def hardware() -> str:
    facts = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    name = match[1] if (match := re.search(r"model name\s*: (.*)", facts)) else platform.machine()
    extras = {"bfloat16": cpu_has_bfloat16(), "VNNI": cpu_has_int8()}
    features = (feature if is_there else f"no {feature}" for feature, is_there in extras.items())
    return ", ".join([f"{name} x{usable_cores()}", *features])


def run_peer(python: str, script: str, *arguments: object) -> Any:
    """Runs a script of scripts/peers in their environment, and returns its last line's JSON."""
    command = [python, str(Path(__file__).parent / "peers" / script), *map(str, arguments)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def run_measured(command: list[Any]) -> tuple[str, float, int]:
    """Returns a command's output, its seconds and its peak memory in bytes, on Linux or macOS."""
    # A child's peak starts from its parent's size, so a small process stands between them.
    meter = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    began = time.perf_counter()
    line = [sys.executable, "-c", meter, *map(str, command)]
    *output, peak = subprocess.check_output(line, text=True).splitlines()
    unit = 1 if sys.platform == "darwin" else 1024
    return "\n".join(output), time.perf_counter() - began, int(peak) * unit


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_seconds(
    jobs: Mapping[str, Callable[[], object]], rounds: int, warm_up: bool = True
) -> dict[str, float]:
    """Warms each job up, then times them in turn, so that a slow spell hits all alike."""
    for job in jobs.values() if warm_up else ():
        job()
    timings = [{name: seconds(job) for name, job in jobs.items()} for _ in range(rounds)]
    return {name: statistics.median(timing[name] for timing in timings) for name in jobs}


def markdown_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


class GeneratedTable:
    """The table between `<!-- generated: name -->` and `<!-- end -->` in a page of the docs.

    A page with one table can leave its name out.
    """

    def __init__(self, page: str, name: str = "") -> None:
        mark = re.escape(f"<!-- generated: {name} -->" if name else "<!-- generated -->")
        self._between = re.compile(rf"(?<={mark}\n).*?(?=<!-- end -->)", re.DOTALL)
        self._file = Path(__file__).resolve().parents[1] / "docs" / page

    def write(self, header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
        table, text = (
            f"\n{markdown_table(header, rows)}\n\n",
            self._file.read_text(encoding="utf-8"),
        )
        if not self._between.search(text):
            raise ValueError(f"{self._file} has no place for this table.")
        with atomic_file(self._file) as staging:
            staging.write_bytes(self._between.sub(lambda _: table, text, count=1).encode())


def publish_tables(sections: Iterable[str], folder: Path) -> None:
    """Prints the sections, and keeps them as `tables.md`."""
    text = "\n\n".join(sections) + "\n"
    with atomic_file(folder / "tables.md") as staging:
        staging.write_text(text)
    print(text)
