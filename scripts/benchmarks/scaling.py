"""Times jobs through each interface, at a usual size and at ten times that."""

import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from scripts.benchmarks import Bench, Row
from scripts.harness import VREID, seconds

# For each job and input, a piece of work for each interface. Ours comes first, and a baseline's
# name starts with "plain".
Jobs = dict[tuple[str, str], dict[str, Callable[[], object]]]


def command(*words: object) -> Callable[[], object]:
    return partial(subprocess.run, [*VREID, *map(str, words)], check=True, stdout=subprocess.PIPE)


def at_both_sizes(bench: Bench, jobs_at: Callable[[Path, int], Jobs]) -> Iterator[Row]:
    """`jobs_at` takes an empty folder and the scale. Each of its jobs runs once."""
    times = defaultdict(lambda: defaultdict(list))
    for scale in bench.size((1, 10), (1,)):
        (folder := bench.scratch / str(scale)).mkdir()
        for key, interfaces in jobs_at(folder, scale).items():
            for interface, work in interfaces.items():
                times[key][interface].append(seconds(work))
    for (job, given), interfaces in times.items():
        cells = {
            name: f"{name}: " + " and ".join(f"{time:.2f}" for time in pair) + " s"
            for name, pair in interfaces.items()
        }
        plain = next((name for name in cells if name.startswith("plain")), None)
        beside = cells.pop(plain, "")
        ratio = interfaces[plain][-1] / interfaces[next(iter(cells))][-1] if plain else None
        yield Row(job, given, "; ".join(cells.values()), beside, ratio)
