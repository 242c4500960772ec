"""Times each feature through each interface, at a usual size and at ten times that.

The inputs are ones that nothing was tuned to. Each job runs once, after its model's first use.
"""

import subprocess
from collections import defaultdict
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
from scripts.benchmarks.matching import stand_in
from scripts.c_loader import Loader
from scripts.harness import VREID, seconds

# The quickest preset, so that the features' own time shows.
MODEL = "fast"
_TAKE_MODEL = {"embed", "search", "link", "adapt", "quantize", "explain", "demo", "gallery"}
# For each job and input, a piece of work for each interface.
Jobs = dict[tuple[str, str], dict[str, Callable[[], object]]]


def command(*arguments: object) -> Callable[[], object]:
    if arguments[0] in _TAKE_MODEL and "--embeddings" not in arguments:
        arguments += "--model", MODEL
    return partial(subprocess.run, [*VREID, *map(str, arguments)], check=True, capture_output=True)


def at_both_sizes(bench: Bench, jobs_at: Callable[[Path, int], Jobs]) -> Iterator[Row]:
    times = defaultdict(lambda: defaultdict(list))
    for scale in (1, 10):
        (folder := bench.scratch / str(scale)).mkdir()
        for key, interfaces in jobs_at(folder, scale).items():
            for interface, work in interfaces.items():
                times[key][interface].append(seconds(work))
    for (job, given), interfaces in times.items():
        cells = {
            name: f"{name}: " + " and ".join(f"{t:.2f}" for t in pair) + " s"
            for name, pair in interfaces.items()
        }
        peers = [name for name in cells if name.startswith("plain")]
        ours = "; ".join(cell for name, cell in cells.items() if name not in peers)
        if peers:
            yield Row(
                job, given, ours, cells[peers[0]], interfaces[peers[0]][1] / interfaces["Python"][1]
            )
        else:
            yield Row(job, given, ours)


def write_video(crops: list[np.ndarray], frames: int, folder: Path) -> tuple[Path, Path]:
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
    return video, folder / "boxes.txt"


def read_every_frame(video: Path) -> None:
    capture = cv2.VideoCapture(str(video))
    while capture.read()[0]:
        pass


def on_images(bench: Bench) -> Iterator[Row]:
    embedder, exports = vreid.Embedder(MODEL), bench.scratch / "exports"
    vreid.Masker()
    for kind in ("saved_model", "onnx", "openvino"):
        elapsed = seconds(command("export", MODEL, "-o", exports / kind, "--format", kind))
        yield Row(f"`vreid export`, {kind}", f"`{MODEL}`", f"{elapsed:.1f} s")
    session = onnxruntime.InferenceSession(exports / "onnx" / "model.onnx")
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = (
        import_openvino().Core().compile_model(exports / "openvino" / "model.xml", "CPU", settings)
    )
    first, second = bench.files()[:2]
    for job in (
        ("explain", first, second, "-o", exports / "why.png"),
        ("demo", "-o", exports / "demo"),
    ):
        yield Row(f"`vreid {job[0]}`", "", f"{seconds(command(*job)):.1f} s")

    def each_interface(files: list[Path], loader: Loader) -> dict[str, Callable[[], object]]:
        batches = [files[start : start + 16] for start in range(0, len(files), 16)]

        def arrays(batch: list[Path]) -> dict[str, np.ndarray]:
            return {"images": np.stack([embedder.preprocessing(read_image(f)) for f in batch])}

        return {
            "Python": partial(embedder.embed, files),
            "command": command("embed", files[0].parent, "-o", exports / "out.npz"),
            "SavedModel": lambda: [
                loader.run(image_bytes=[f.read_bytes() for f in b]) for b in batches
            ],
            "ONNX": lambda: [session.run(None, arrays(batch)) for batch in batches],
            "OpenVINO": lambda: [compiled(arrays(batch)) for batch in batches],
        }

    def jobs_at(folder: Path, scale: int) -> Jobs:
        site = vreid.simulate(folder / "site", vehicles=60 * scale, cameras=6, seed=303)[
            : 150 * scale
        ]
        crops = [cv2.imread(site.file(row)) for row in range(len(site))]
        for name in ("png", "hd"):
            (folder / name).mkdir()
        pngs, large = (
            [folder / "png" / f"{n}.png" for n in range(len(crops))],
            [folder / "hd" / f"{n}.jpg" for n in range(20 * scale)],
        )
        for file, crop in zip(pngs, crops, strict=True):
            cv2.imwrite(str(file), crop)
        for file, crop in zip(large, crops, strict=False):
            cv2.imwrite(str(file), cv2.resize(crop, (1920, 1080)))
        site.path[:], site.mask, manifest = list(map(str, pngs)), None, folder / "crops.csv"
        write_manifest(site, manifest)
        video, boxes = write_video(crops, 100 * scale, folder)
        given, place = "150 and 1,500 PNG crops", {"camera": "a", "start": "0"}

        def both(function: Callable, *words: object) -> dict[str, Callable[[], object]]:
            out = folder / f"{words[0]}-out"
            return {"Python": partial(function, out), "command": command(*words, "-o", f"{out}2")}

        return {
            ("embed", given): each_interface(pngs, loader),
            ("embed", "20 and 200 full-HD crops"): each_interface(large, loader),
            ("search, with a page", given): {
                "Python": partial(
                    vreid.search, pngs[:5], manifest, embedder, report=folder / "a.html"
                ),
                "command": command(
                    "search", *pngs[:5], "--in", manifest, "--report", folder / "a.html"
                ),
            },
            ("gallery add", given): {
                "Python": partial(vreid.Gallery(folder / "a", embedder).add, manifest),
                "command": command("gallery", "add", folder / "b", manifest),
            },
            ("link", given): both(partial(vreid.link, manifest, model=embedder), "link", manifest),
            ("masks", given): both(partial(vreid.write_masks, manifest), "masks", manifest),
            ("adapt", given): both(partial(vreid.adapt, manifest, model=MODEL), "adapt", manifest),
            ("quantize", given): both(
                partial(vreid.quantize, MODEL, manifest), "quantize", manifest
            ),
            ("train, one epoch", given): both(
                lambda out: vreid.train(None, manifest, out=out, epochs=1),
                "train",
                manifest,
                "--epochs",
                1,
            ),
            ("crop", "100 and 1,000 full-HD frames"): both(
                partial(vreid.crop, video, boxes, **place),
                "crop",
                video,
                "--boxes",
                boxes,
                "--camera",
                "a",
                "--start",
                0,
            )
            | {"plain decoding": partial(read_every_frame, video)},
        }

    with Loader(exports / "saved_model" / "1") as loader:
        yield from at_both_sizes(bench, jobs_at)


def on_tables(bench: Bench) -> Iterator[Row]:
    def jobs_at(folder: Path, scale: int) -> Jobs:
        vectors, data = stand_in(1000 * scale, 14_000 * scale, cameras=200, frames=1)
        manifest, file, given = (
            folder / "a.csv",
            folder / "a.npz",
            "5,000 and 50,000 identities, 200 cameras",
        )
        write_manifest(data, manifest)
        vreid.Embeddings(vectors, data.path).write(file)
        stored = "--embeddings", file
        functions = {
            "evaluate": vreid.evaluate_model,
            "calibrate": vreid.calibrate,
            "travel": vreid.learn_travel,
            "link": vreid.link,
        }
        jobs: Jobs = {
            ("read a manifest", given): {"Python": partial(vreid.read_sightings, manifest)}
        }
        for name, function in functions.items():
            outs = [[] if name == "evaluate" else [folder / f"{name}{n}.json"] for n in (1, 2)]
            jobs[name, given] = {
                "command": command(name, manifest, *stored, *(["-o", *outs[0]] if outs[0] else []))
            }
            # The command adds only its start-up, so the long jobs run once.
            if scale == 1 or name in ("evaluate", "calibrate"):
                jobs[name, given]["Python"] = partial(function, manifest, *outs[1], embeddings=file)
        jobs["gallery add", given] = {
            "Python": partial(vreid.Gallery(folder / "a").add, manifest, embeddings=file),
            "command": command("gallery", "add", folder / "b", manifest, *stored),
        }
        return jobs

    return at_both_sizes(bench, jobs_at)
