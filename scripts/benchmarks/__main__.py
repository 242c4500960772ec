"""Times every feature, beside its peer where it has one, and rewrites the manual's tables.

Run it on a quiet Linux machine. A section that is not run keeps its rows.
"""

import argparse
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import platformdirs

from scripts.benchmarks import results
from scripts.benchmarks.sections import SECTIONS, run_section


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the two-camera folder")
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--peer-python", default="peers/bin/python", help="the peers' interpreter")
    parser.add_argument(
        "--inputs",
        type=Path,
        default=platformdirs.user_cache_path("keras-vreid-benchmarks"),
        help="keeps the inputs between runs (12 GB); default: %(default)s",
    )
    parser.add_argument("--prepare", action="store_true", help="only makes the inputs")
    parser.add_argument("--smoke", action="store_true", help="tiny sizes, and records nothing")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    failed = []
    for section in arguments.sections or SECTIONS:
        began = time.perf_counter()
        # A process for each, so that no section inherits another's memory, threads or crash.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                rows, is_whole = pool.submit(run_section, section, arguments).result()
            except BrokenProcessPool:
                rows, is_whole = [], False
        if not (arguments.prepare or arguments.smoke):
            results.record(section, rows, list(SECTIONS))
        failed += [] if is_whole else [section]
        state = "done" if is_whole else "FAILED"
        print(f"{section}: {state} after {time.perf_counter() - began:.0f} s", flush=True)
    sys.exit(f"These sections failed: {' '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
