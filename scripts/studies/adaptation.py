"""Scores `adapt` on the crops that it saw, on other vehicles there, and on other cameras."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import keras_vreid as vreid
from keras_vreid.data.sightings import label_codes
from scripts.harness import GeneratedTable

HEADER = ["adapted on", "the same crops", "other vehicles there"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the two-camera folder")
    data, rows = parser.parse_args().data, []
    val, new = (vreid.read_sightings(data / f"{name}.csv") for name in ("val", "new-camera"))
    start = vreid.Embedder(precision="float32")
    with tempfile.TemporaryDirectory() as scratch:

        def site(seed: int, vehicles: int, **options: object) -> vreid.Sightings:
            folder = Path(scratch) / f"site-{seed}"
            return vreid.simulate(folder, seed=seed, vehicles=vehicles, cameras=8, **options)

        elsewhere = {
            "val": val,
            "a daytime site": site(501, 200),
            "a site seen from every side": site(504, 300, viewpoint_spread=180),
        }

        def study(
            name: str, crops: vreid.Sightings, unseen: vreid.Sightings | None, epochs: int = 0
        ) -> None:
            run = vreid.adapt(crops, Path(scratch) / str(len(rows)), epochs=epochs)
            models = start, vreid.Embedder(run, precision="float32")

            def change(sightings: vreid.Sightings) -> str:
                before, after = (100 * vreid.evaluate_model(sightings, m).mAP for m in models)
                return f"{before:.1f} to {after:.1f}"

            scored = crops, unseen, *elsewhere.values()
            rows.append([name, *("" if each is None else change(each) for each in scored)])
            print(*rows[-1], sep=" | ", flush=True)

        study("new camera", new, None)
        study("val", val, None)
        half = label_codes(val.vehicle) % 2 == 0
        study("half of val", val[half], val[~half])
        is_truck = np.array(["truck" in path for path in val.path])
        study("val, one camera's trucks only", val[is_truck | (val.camera == val.camera[0])], None)
        for seed, lighting in ((505, "day"), (502, "night"), (503, "lamps")):
            crops = site(seed, 800, lighting=lighting)
            seen = label_codes(crops.vehicle) % 4 > 0
            study(f"simulated, {lighting}", crops[seen], crops[~seen])
            if lighting != "day":
                study(f"simulated, {lighting}, `--epochs 5`", crops[seen], crops[~seen], epochs=5)
    GeneratedTable("adapting.md").write([*HEADER, *elsewhere], rows)


if __name__ == "__main__":
    main()
