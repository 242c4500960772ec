"""Times `default`'s export on JPEG bytes, beside Keras's plain export on ready-made arrays."""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
from c_loader import Loader
from harness import hardware, markdown_table

import keras_vreid as vreid
from keras_vreid.data.images import decode_image, stretch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a manifest or folder of 200 or more JPEG crops")
    sightings = vreid.read_sightings(parser.parse_args().data)
    files = [Path(sightings.file(row)).read_bytes() for row in range(len(sightings))]
    model = vreid.from_preset("default")
    arrays = np.stack([stretch(decode_image(file), model.input_shape[1:3]) for file in files])
    with tempfile.TemporaryDirectory() as folder:
        model.export(Path(folder) / "plain", verbose=False)
        version = vreid.export("default", Path(folder) / "ours")
        with Loader(Path(folder) / "plain") as plain, Loader(version) as ours:
            jobs = {
                "`model.export`, on arrays": (plain, "images", arrays),
                "`vreid export`, on JPEG bytes": (ours, "image_bytes", files),
            }
            seconds = {(name, size): [] for name in jobs for size in (1, 32)}
            for size, step in ((1, 4), (32, 32)):
                for start in range(0, len(files) - size, step):
                    for name, (loader, key, images) in jobs.items():
                        loader.run(**{key: images[start : start + size]})
                        seconds[name, size].append(loader.seconds)
    medians = {key: statistics.median(times[1:]) for key, times in seconds.items()}
    rows = [[n, f"{1000 * medians[n, 1]:.1f}", f"{32 / medians[n, 32]:.0f}"] for n in jobs]
    print(f"{len(files)} files; {hardware()}\n")
    print(markdown_table(["export", "ms at batch 1", "images a second at batch 32"], rows))


if __name__ == "__main__":
    main()
