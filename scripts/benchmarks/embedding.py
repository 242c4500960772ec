"""Times `Embedder` beside its peers, from JPEG files, and checks its engines against Keras."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import keras_vreid as vreid
from keras_vreid.inference.hardware import cpu_has_bfloat16
from keras_vreid.startup import import_openvino
from scripts.benchmarks import Bench, Row
from scripts.harness import median_seconds, run_peer

openvino = import_openvino()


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


def osnet_job(model: object, precision: str, files: list[str]) -> Callable[[], None]:
    """Runs the peer as OpenVINO advises for throughput: decoding overlaps a queue of requests."""
    settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": precision}
    compiled = openvino.Core().compile_model(model, "CPU", settings)
    jobs = 2 * compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
    requests = openvino.AsyncInferQueue(compiled, jobs)

    def job() -> None:
        for file in files:
            requests.start_async(osnet_input(file))
        requests.wait_all()

    return job


def agreement(bench: Bench, preset: str) -> Iterator[Row]:
    val = bench.sightings("val")
    reference = vreid.Embedder(preset, engine="keras", precision="float32").embed(val)
    baseline = vreid.evaluate_embeddings(reference, val).mAP
    for precision in ("float32", "bfloat16", "int8"):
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


def measure(bench: Bench) -> Iterator[Row]:
    files = bench.files()
    (bench.scratch / "files.json").write_text(json.dumps(files))
    torchreid = run_peer(bench.peer_python, "torchreid_embedding.py", bench.scratch)
    osnets = osnet_models(bench.scratch / "osnet.onnx", files)
    embedders = {
        "`default`": vreid.Embedder(),
        "`default` in bfloat16": vreid.Embedder(precision="bfloat16"),
        "`default` in float32": vreid.Embedder(precision="float32"),
        "`accurate`": vreid.Embedder("accurate"),
    }
    jobs = {name: partial(embedder.embed, files) for name, embedder in embedders.items()}
    jobs |= {f"OSNet-AIN in OpenVINO, {k}": osnet_job(*v, files) for k, v in osnets.items()}
    rates = {name: len(files) / time for name, time in median_seconds(jobs, 3).items()}
    rates |= {f"torchreid ResNet-50, {mode}": rate for mode, rate in torchreid.items()}
    default, given = rates["`default`"], f"{len(files)} JPEG files"
    for name, rate in rates.items():
        if name not in embedders:
            yield Row(
                "`default`", given, f"{default:.0f}/s", f"{name}: {rate:.0f}/s", default / rate
            )
    for name in list(embedders)[1:]:
        yield Row(name, given, f"{rates[name]:.0f}/s", "`default`", rates[name] / default)
    yield paper_size()
    for preset in ("default", "accurate"):
        yield from agreement(bench, preset)
