"""Times `Embedder` beside its peers, from JPEG files."""

import json
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import keras_vreid as vreid
from keras_vreid.inference.hardware import cpu_has_bfloat16
from keras_vreid.startup import import_openvino
from keras_vreid.threads import usable_cores
from scripts.benchmarks import Bench, Row
from scripts.harness import median_seconds, run_peer, seconds

openvino = import_openvino()

Job = Callable[[list[str]], object]
PRESETS = "fast", "default", "accurate"
FEWEST_FILES, SECONDS_A_ROUND = 16, 1.5


def osnet_input(file: str) -> np.ndarray:
    return cv2.resize(cv2.imread(file), (208, 208))[None]


def prepare(bench: Bench) -> Path:
    """Converts our presets, and returns the folder of OSNet in float32 and in int8."""
    for name in PRESETS:
        vreid.Embedder(name)
    (listing := bench.scratch / "files.json").write_text(json.dumps(bench.files()))
    return bench.prepared("osnet", partial(run_peer, bench.peer_python, "osnet.py", listing))


def osnet_job(model: Path, precision: str) -> Job:
    """Runs the peer as OpenVINO advises for throughput: decoding overlaps a queue of requests."""
    settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": precision}
    compiled = openvino.Core().compile_model(model, "CPU", settings)
    jobs = 2 * compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
    requests = openvino.AsyncInferQueue(compiled, jobs)

    def job(files: list[str]) -> None:
        for file in files:
            requests.start_async(osnet_input(file))
        requests.wait_all()

    return job


def images_a_second(jobs: dict[str, Job], files: list[str], rounds: int) -> dict[str, float]:
    """Gives each job as many distinct files as fill a round, so that slow ones cost no more."""
    counts = {}
    for name, job in jobs.items():
        job(files[:2])
        rate = FEWEST_FILES / seconds(partial(job, files[:FEWEST_FILES]))
        # Whole batches for every core, so that none idles at the end.
        step = 8 * usable_cores()
        counts[name] = min(len(files), step * math.ceil(rate * SECONDS_A_ROUND / step))
    sized = {name: partial(job, files[: counts[name]]) for name, job in jobs.items()}
    times = median_seconds(sized, rounds, warm_up=False)
    return {name: counts[name] / time for name, time in times.items()}


def measure(bench: Bench) -> Iterator[Row]:
    """Times the three headline presets, at the precision that each picks, beside the peers."""
    files, osnet = bench.files()[: bench.size(None, FEWEST_FILES)], prepare(bench)
    rates = run_peer(bench.peer_python, "embedding_peers.py", bench.scratch, bench.size(8, 1))
    in_pytorch = list(rates)
    hints = {"float32": "f32"} | ({"bfloat16": "bf16"} if cpu_has_bfloat16() else {})
    osnets = {
        f"OSNet-AIN in OpenVINO, {prefix}{name}": osnet_job(osnet / file, hint)
        for prefix, file in (("", "float.xml"), ("int8 with ", "int8.xml"))
        for name, hint in hints.items()
    }
    embedders = {name: vreid.Embedder(name) for name in PRESETS}
    jobs = {name: each.embed for name, each in embedders.items()} | osnets
    rates |= images_a_second(jobs, files, bench.size(3, 1))
    fastest = max(osnets, key=rates.get)
    pairs = [("default", peer) for peer in (*in_pytorch, fastest)]
    for ours, other in [*pairs, ("fast", fastest), ("accurate", in_pytorch[0])]:
        yield Row(
            f"embed with `{ours}`",
            "JPEG files",
            f"{rates[ours]:.1f}/s in {embedders[ours].precision}",
            f"{other}: {rates[other]:.1f}/s",
            rates[ours] / rates[other],
        )
