"""Rebuilds the segmenter preset, and measures it beside GrabCut. Rerun it to resume.

It is fitted on SAM's masks for train.csv and on the simulator's. SAM's masks for val.csv and
new-camera.csv only score it.
"""

import argparse
import shutil
from pathlib import Path

import cv2
import keras
import numpy as np

import keras_vreid as vreid
from keras_vreid.data.images import read_row, resize
from keras_vreid.data.masks import free_window, given_mask
from keras_vreid.training.datasets import BatchStream
from keras_vreid.training.samplers import ImageSampler
from keras_vreid.zoo.catalog import PRESETS
from scripts.harness import hardware, markdown_table, median_seconds
from scripts.presets.build import DATA
from scripts.presets.teacher import iou, teacher_masks

NAME = "unet_resnet18.two_camera_simulated"
SIMULATED_SEEDS = range(100, 112)
FRAGMENTS, EPOCHS, BATCH, SIDE = 300, 20, 32, 128


def pairs(sightings: vreid.Sightings) -> list[tuple[np.ndarray, np.ndarray]]:
    images = [read_row(sightings, row) for row in range(len(sightings))]
    return [(x, given_mask(sightings, row, x.shape[:2])) for row, x in enumerate(images)]


def fragments(crops: list, rng: np.random.Generator) -> list:
    """Cuts empty road and pieces of vehicles, so that the model can tell those two apart."""
    cut = []
    for number, pick in enumerate(rng.permutation(len(crops))[:FRAGMENTS]):
        image, mask = crops[pick]
        window = free_window(mask) if number % 2 else None
        if window is None:
            sides = (rng.uniform(0.25, 0.6, 2) * mask.shape).astype(int)
            starts = rng.integers(mask.shape - sides + 1)
            window = tuple(map(slice, starts, starts + sides))
        cut.append((image[window], mask[window]))
    return cut


def training_pairs(real: vreid.Sightings, runs: Path) -> list:
    crops = pairs(real)
    for seed in SIMULATED_SEEDS:
        if not (site := runs / f"site-{seed}").exists():
            vreid.simulate(site, vehicles=14, cameras=4, viewpoint_spread=180, seed=seed)
        crops += pairs(vreid.read_sightings(site / "sightings.csv"))
    return crops + fragments(crops, np.random.default_rng(0))


def fit(crops: list, runs: Path) -> keras.Model:

    class Source:
        size, channels = (SIDE, SIDE), 4
        resized = np.stack([resize(np.dstack(pair), (SIDE, SIDE)) for pair in crops])

        def load(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.resized[rows], rows.astype(np.int32)

    def loss(truth: object, cover: object) -> object:
        entropy = keras.ops.mean(keras.losses.binary_crossentropy(truth, cover), axis=(1, 2))
        return entropy + keras.losses.dice(truth, cover)

    augment = [
        vreid.layers.RandomViewpoint(rotation=8, shear=0.1, zoom=0.2, shift=0.1),
        vreid.layers.RandomResolution(),
        vreid.layers.RandomCameraResponse(1.5),
    ]
    sampler = ImageSampler(np.arange(len(crops)), BATCH)
    batches = BatchStream(Source(), sampler, augment, 0, lambda x, _: (x[..., :3], x[..., 3:]))
    keras.utils.set_random_seed(0)
    model = vreid.models.Segmenter(input_size=SIDE)
    working = vreid.training.training_copy(model)
    working.layers[-1].dtype_policy = "float32"
    steps = sampler.steps * (EPOCHS - 1)
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps, warmup_target=3e-3, warmup_steps=sampler.steps
    )
    working.compile(keras.optimizers.AdamW(rate, weight_decay=0.02), loss)
    backup = keras.callbacks.BackupAndRestore(runs / "backup", double_checkpoint=True)
    working.fit(batches.dataset(), epochs=EPOCHS, callbacks=[backup], shuffle=False, verbose=2)
    model.set_weights(working.get_weights())
    return model


def grabcut(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    box = max(1, width // 20), max(1, height // 20), width * 9 // 10, height * 9 // 10
    labels, _, _ = cv2.grabCut(image, None, box, None, None, 3, cv2.GC_INIT_WITH_RECT)
    return labels % 2 == 1


def measure(good: dict[str, vreid.Sightings]) -> dict[str, dict[str, float]]:
    masker, scores, rows = vreid.Masker(NAME), {}, []
    for split in ("val", "new-camera"):
        crops = pairs(good[split])
        ours, theirs = (
            np.mean([iou(f(x), mask) for x, mask in crops]) for f in (masker.mask, grabcut)
        )
        scores[split] = {"IoU": round(float(ours), 4), "masks": len(crops)}
        rows.append([split, len(crops), f"{ours:.3f}", f"{theirs:.3f}"])
    images = [image for image, _ in pairs(good["val"])[::4]]
    jobs = {f.__name__: lambda f=f: [*map(f, images)] for f in (masker.mask, grabcut)}
    times = [1000 * time / len(images) for time in median_seconds(jobs, 1).values()]
    rows.append(["ms a crop, one at a time", "", *(f"{time:.1f}" for time in times)])
    print(hardware(), markdown_table(["", "good masks", "segmenter", "GrabCut"], rows), sep="\n\n")
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the two-camera folder")
    parser.add_argument("--peer-python", required=True, help="an interpreter with transformers")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where the work is kept")
    arguments = parser.parse_args()
    runs = arguments.runs / "segmenter"
    good = {
        split: teacher_masks(arguments.data / f"{split}.csv", runs / split, arguments.peer_python)
        for split in ("train", "val", "new-camera")
    }
    if not (runs / "model").exists():
        vreid.save_model(fit(training_pairs(good["train"], runs), runs), runs / "model")
    about = {
        "description": "Marks the vehicle in a crop, with its rider or load.",
        "data": f"{DATA} Their masks are model-labelled, by SAM. Simulated crops add exact masks.",
        "licence": "Apache-2.0",
        "limits": "It marks one vehicle, which fills most of the crop. Its real crops are daytime "
        "rear views from one road. It can leave out a lorry's cab, as its teacher does. Its "
        "scores are agreement with SAM, not with the truth.",
        "recipe": {
            "epochs": EPOCHS,
            "batch": BATCH,
            "optimizer": "AdamW at 3e-3, cosine decay",
            "loss": "cross-entropy and Dice",
        },
        "rebuild": "python -m scripts.presets.build_segmenter DATA --peer-python PEERS",
    }
    shutil.rmtree(PRESETS / NAME, ignore_errors=True)
    model = vreid.from_preset(runs / "model")
    card = vreid.save_model(model, PRESETS / NAME, name=NAME, about=about, half=True)
    card.about["scores"] = measure(good)
    card.write(PRESETS / NAME)


if __name__ == "__main__":
    main()
