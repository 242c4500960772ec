"""Times what works on images and video, through Python, the command line and the exports.

The inputs are ones that nothing was tuned to. The model is the quickest preset, so that each
feature's own time shows.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

import keras_vreid as vreid
from keras_vreid.data.images import read_image
from keras_vreid.data.writing import write_manifest
from keras_vreid.startup import import_openvino
from scripts.benchmarks import Bench, Row
from scripts.benchmarks.scaling import Jobs, at_both_sizes, command
from scripts.c_loader import Loader
from scripts.harness import seconds

MODEL = "fast"
FORMATS = "saved_model", "onnx", "openvino"
CROPS, FRAMES = "100 and 1,000 simulated PNG crops", "100 and 1,000 full-HD frames, with boxes"


def write_video(crops: list[np.ndarray], frames: int, folder: Path) -> None:
    """Slides five crops at a time across a full-HD road, and lists their boxes with no ids."""
    video, lines = folder / "road.mp4", []
    writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"mp4v"), 25, (1920, 1080))
    for frame in range(frames):
        image = np.full((1080, 1920, 3), 110, np.uint8)
        for lane in range(5):
            left, top = 20 + 30 * (frame % 50), 10 + 210 * lane
            image[top : top + 200, left : left + 300] = cv2.resize(
                crops[frame // 50 * 5 + lane], (300, 200)
            )
            lines.append(f"{frame + 1},-1,{left},{top},300,200,0.9\n")
        writer.write(image)
    writer.release()
    (folder / "boxes.txt").write_text("".join(lines))


def read_every_frame(video: Path) -> None:
    capture = cv2.VideoCapture(str(video))
    while capture.read()[0]:
        pass


def _write_inputs(site: vreid.Sightings, folder: Path) -> None:
    crops = [cv2.imread(site.file(row)) for row in range(len(site))]
    names = [f"{row}.png" for row in range(len(site))]
    for name, crop in zip(names, crops, strict=True):
        cv2.imwrite(str(folder / name), crop)
    columns = {name: getattr(site, name) for name in ("vehicle", "camera", "time")}
    write_manifest(vreid.Sightings(names, root=folder, **columns), folder / "crops.csv")
    write_video(crops, len(crops), folder)


def prepare(bench: Bench) -> dict[int, Path]:
    """Returns the folder of the inputs at each scale."""
    site = bench.simulated(bench.size(400, 16), cameras=6, seed=303)
    counts = bench.size({1: 100, 10: 1000}, {1: 32})
    inputs = {
        scale: bench.prepared(f"images-{count}", partial(_write_inputs, site[:count]))
        for scale, count in counts.items()
    }
    vreid.Embedder(MODEL)
    return inputs


def measure(bench: Bench) -> Iterator[Row]:
    inputs, exports, embedder = prepare(bench), bench.scratch / "exports", vreid.Embedder(MODEL)
    for kind in FORMATS:
        time = seconds(partial(vreid.export, MODEL, exports / kind, kind))
        yield Row(f"export to `{kind}`", f"`{MODEL}`", f"{time:.1f} s")
    session = onnxruntime.InferenceSession(exports / "onnx" / "model.onnx")
    core, settings = import_openvino().Core(), {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = core.compile_model(exports / "openvino" / "model.xml", "CPU", settings)

    def arrays(batch: list[Path]) -> dict[str, np.ndarray]:
        return {"images": np.stack([embedder.preprocessing(read_image(file)) for file in batch])}

    def jobs_at(folder: Path, scale: int) -> Jobs:
        manifest, video, boxes = (inputs[scale] / n for n in ("crops.csv", "road.mp4", "boxes.txt"))
        files = sorted(inputs[scale].glob("*.png"))
        batches = [files[start : start + 16] for start in range(0, len(files), 16)]
        model, place = ("--model", MODEL), {"camera": "a", "start": "0", "boxes": boxes}
        of_video = "--camera", "a", "--start", 0, "--boxes", boxes

        def both(function: Callable[..., object], *words: object) -> dict[str, Callable]:
            out = folder / str(words[0])
            return {
                "Python": partial(function, out=out),
                "command": command(*words, "-o", f"{out}2"),
            }

        page = folder / "matches.html"
        return {
            ("embed", CROPS): {
                "Python": partial(embedder.embed, files),
                "command": command("embed", manifest, *model, "-o", folder / "out.npz"),
                "SavedModel": lambda: [
                    loader.run(image_bytes=[file.read_bytes() for file in b]) for b in batches
                ],
                "ONNX": lambda: [session.run(None, arrays(batch)) for batch in batches],
                "OpenVINO": lambda: [compiled(arrays(batch)) for batch in batches],
            },
            ("search, with site fit and a page", CROPS): {
                "Python": partial(vreid.search, files[:5], manifest, embedder, report=page),
                "command": command(
                    "search", *files[:5], "--in", manifest, *model, "--report", page
                ),
            },
            ("link, with its page and workbook", CROPS): both(
                partial(vreid.link, manifest, model=embedder), "link", manifest, *model
            ),
            ("crop", FRAMES): both(partial(vreid.crop, video, **place), "crop", video, *of_video)
            | {"plain decoding": partial(read_every_frame, video)},
            ("survey", FRAMES): both(
                partial(vreid.survey, video, **place), "survey", video, *of_video
            ),
            ("adapt", CROPS): {"command": command("adapt", manifest, *model, "-o", folder / "a")},
            ("train, one epoch", CROPS): {
                "command": command("train", manifest, "--epochs", 1, "-o", folder / "run")
            },
        }

    with Loader(exports / "saved_model" / "1") as loader:
        yield from at_both_sizes(bench, jobs_at)
