"""Times `Embedder` beside its peers, from JPEG files, and checks its engines against Keras."""

import json
import math
import sys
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
FEWEST_FILES, SECONDS_A_ROUND = 16, 1.5


def osnet_input(file: str) -> np.ndarray:
    return cv2.resize(cv2.imread(file), (208, 208))[None]


def osnet_models(onnx: Path, files: list[str]) -> dict[str, tuple[object, str]]:
    """Returns OSNet at each precision, taking bytes as its published model does."""
    steps = openvino.preprocess.PrePostProcessor(openvino.Core().read_model(onnx))
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    model = steps.build()
    models = {"float32": (model, "f32")}
    if cpu_has_bfloat16():
        models["bfloat16"] = model, "bf16"
    # NNCF reports its use unless this package fails to import.
    sys.modules["openvino_telemetry"] = None
    import nncf

    quantized = nncf.quantize(model.clone(), nncf.Dataset(files[:16], osnet_input), subset_size=16)
    models["int8 with float32"] = quantized, "f32"
    if cpu_has_bfloat16():
        models["int8 with bfloat16"] = quantized, "bf16"
    return models


def osnet_job(model: object, precision: str) -> Job:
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


def agreement(bench: Bench, preset: str) -> Iterator[Row]:
    val = bench.sightings("val")
    reference = vreid.Embedder(preset, engine="keras", precision="float32").embed(val)
    baseline = vreid.evaluate_embeddings(reference, val).mAP
    for precision in ("float32", *["bfloat16"] * cpu_has_bfloat16(), "int8"):
        embedder = vreid.Embedder(preset, precision=precision)
        embeddings = embedder.embed(val)
        change = 100 * (vreid.evaluate_embeddings(embeddings, val).mAP - baseline)
        lowest = (embeddings * reference).sum(axis=1).min()
        result = f"lowest cosine {lowest:.5f}, mAP {change:+.2f}"
        yield Row(
            f"`{preset}` in {embedder.precision}", f"val, {len(val)} crops", result, "float32 Keras"
        )


def paper_size() -> Row:
    model = vreid.models.QDDLF()
    images = np.random.default_rng(0).uniform(0, 255, (32, 128, 128, 3)).astype(np.float32)
    jobs = {
        "plain": partial(model.predict, images, verbose=0),
        "ours": partial(vreid.Embedder(model).embed, images),
    }
    plain, ours = (len(images) / time for time in median_seconds(jobs, 1).values())
    return Row(
        "QD-DLF at the paper's size",
        "32 arrays",
        f"{ours:.1f}/s",
        f"`model.predict`: {plain:.1f}/s",
        ours / plain,
    )


def images_a_second(jobs: dict[str, Job], files: list[str]) -> dict[str, float]:
    """Gives each job as many distinct files as fill a round, so that slow ones cost no more."""
    counts = {}
    for name, job in jobs.items():
        rate = FEWEST_FILES / seconds(partial(job, files[:FEWEST_FILES]))
        # Whole batches for every core, so that none idles at the end.
        step = 8 * usable_cores()
        counts[name] = min(len(files), step * math.ceil(rate * SECONDS_A_ROUND / step))
    times = median_seconds({n: partial(job, files[: counts[n]]) for n, job in jobs.items()}, 3)
    return {name: counts[name] / time for name, time in times.items()}


def measure(bench: Bench) -> Iterator[Row]:
    """Times the three headline presets, at the precision that each picks, beside the peers."""
    files = bench.files()
    (bench.scratch / "files.json").write_text(json.dumps(files))
    rates = run_peer(bench.peer_python, "embedding_peers.py", bench.scratch)
    in_pytorch = list(rates)
    osnets = {
        f"OSNet-AIN in OpenVINO, {name}": osnet_job(*each)
        for name, each in osnet_models(bench.scratch / "osnet.onnx", files).items()
    }
    embedders = {name: vreid.Embedder(name) for name in ("fast", "default", "accurate")}
    rates |= images_a_second({n: each.embed for n, each in embedders.items()} | osnets, files)
    usual = f"OSNet-AIN in OpenVINO, {'bfloat16' if cpu_has_bfloat16() else 'float32'}"
    pairs = [("default", peer) for peer in (*in_pytorch, usual)]
    for ours, other in [*pairs, ("fast", max(osnets, key=rates.get)), ("accurate", "default")]:
        beside = f"`{other}`" if other in embedders else other
        yield Row(
            f"`{ours}`",
            "JPEG files",
            f"{rates[ours]:.1f}/s in {embedders[ours].precision}",
            f"{beside}: {rates[other]:.1f}/s",
            rates[ours] / rates[other],
        )


def against_keras(bench: Bench) -> Iterator[Row]:
    yield paper_size()
    for preset in ("fast", "default"):
        yield from agreement(bench, preset)
