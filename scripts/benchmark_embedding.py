"""Times `Embedder` beside its peers, from JPEG files, and checks its engines against Keras."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness import hardware, markdown_table, median_seconds, run_peer

import keras_vreid as vreid
from keras_vreid.inference.hardware import cpu_has_bfloat16
from keras_vreid.startup import import_openvino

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


def agreement(data: Path) -> str:
    sightings = vreid.read_sightings(data)
    reference = vreid.Embedder(engine="keras", precision="float32").embed(sightings)
    baseline = vreid.evaluate_embeddings(reference, sightings).mAP
    rows = []
    for precision in ("float32", "auto"):
        embedder = vreid.Embedder(precision=precision)
        embeddings = embedder.embed(sightings)
        change = 100 * (vreid.evaluate_embeddings(embeddings, sightings).mAP - baseline)
        lowest = (embeddings * reference).sum(axis=1).min()
        rows.append([f"{embedder.engine}, {embedder.precision}", f"{lowest:.6f}", f"{change:+.2f}"])
    return markdown_table(["engine", "lowest cosine with float32 Keras", "change in mAP"], rows)


def paper_size() -> str:
    model = vreid.models.QDDLF()
    images = np.random.default_rng(0).uniform(0, 255, (32, 128, 128, 3)).astype(np.float32)
    embedder = vreid.Embedder(model)
    jobs = {
        "`model.predict`": partial(model.predict, images, verbose=0),
        f"`Embedder` ({embedder.precision})": partial(embedder.embed, images),
    }
    rows = [[name, f"{len(images) / time:.1f}"] for name, time in median_seconds(jobs, 1).items()]
    return markdown_table(["QD-DLF at the paper's size, on arrays", "images a second"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a manifest or folder of 200 or more JPEG crops")
    parser.add_argument("--peer-python", required=True, help="the peers' interpreter")
    parser.add_argument("--agreement", type=Path, help="labelled crops on which to check engines")
    arguments = parser.parse_args()
    sightings = vreid.read_sightings(arguments.data)
    files = [sightings.file(row) for row in range(len(sightings))]

    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "files.json").write_text(json.dumps(files))
        torchreid = run_peer(arguments.peer_python, "torchreid_embedding.py", folder)
        osnets = osnet_models(Path(folder) / "osnet.onnx", files)
        jobs = {
            "`Embedder`, default settings": partial(vreid.Embedder().embed, files),
            "`Embedder`, float32": partial(vreid.Embedder(precision="float32").embed, files),
            **{f"OSNet-AIN in OpenVINO, {k}": osnet_job(*v, files) for k, v in osnets.items()},
        }
        rates = {name: len(files) / time for name, time in median_seconds(jobs, 3).items()}
    rates |= {f"torchreid ResNet-50, {mode}": rate for mode, rate in torchreid.items()}
    ours = next(iter(rates.values()))
    rows = [[name, f"{rate:.0f}", f"{ours / rate:.1f}x"] for name, rate in rates.items()]
    print(f"{len(files)} files; {hardware()}\n")
    print(markdown_table(["embedder", "images a second", "our default against it"], rows))
    print(f"\n{paper_size()}")
    if arguments.agreement:
        print(f"\n{agreement(arguments.agreement)}")


if __name__ == "__main__":
    main()
