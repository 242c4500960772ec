"""Times `fast`'s export on JPEG bytes, beside Keras's plain export on ready-made arrays."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import keras_vreid as vreid
from keras_vreid.data.images import decode_image
from scripts.benchmarks import Bench, Row
from scripts.c_loader import Loader


def measure(bench: Bench) -> Iterator[Row]:
    files, model = (
        [Path(file).read_bytes() for file in bench.files()[: bench.size(400, 70)]],
        vreid.from_preset("fast"),
    )
    preprocessing = vreid.models.preprocessing_of(model)
    arrays = np.stack([preprocessing(decode_image(file)) for file in files])
    model.export(bench.scratch / "plain", verbose=False)
    version = vreid.export("fast", bench.scratch / "ours")
    with Loader(bench.scratch / "plain") as plain, Loader(version) as ours:
        for size, step in ((1, 4), (32, 32)):
            seconds = []
            for start in range(0, len(files) - size, step):
                plain.run(images=arrays[start : start + size])
                ours.run(image_bytes=files[start : start + size])
                seconds.append((ours.seconds, plain.seconds))
            times = np.median(seconds[1:], axis=0)
            own, theirs = (
                f"{1000 * t:.1f} ms" if size == 1 else f"{size / t:.0f}/s" for t in times
            )
            yield Row(
                "`fast` as a SavedModel, C loader",
                f"JPEG bytes, batch of {size}",
                own,
                f"`model.export` on arrays: {theirs}",
                times[1] / times[0],
            )
