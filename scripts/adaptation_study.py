"""Scores `adapt` on the crops that it saw, on other vehicles there, and on other cameras."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from harness import GeneratedTable, seconds

import keras_vreid as vreid
from keras_vreid.data.sightings import label_codes

HEADER = ["adapted on", "scored on", "before", "after"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the two-camera folder")
    data, rows = parser.parse_args().data, []
    val, new = (vreid.read_sightings(data / f"{name}.csv") for name in ("val", "new-camera"))
    with tempfile.TemporaryDirectory() as scratch:

        def study(
            name: str, crops: vreid.Sightings, scored: dict[str, vreid.Sightings], epochs: int = 0
        ) -> None:
            out = Path(scratch) / str(len(rows))
            print(name, f"{seconds(lambda: vreid.adapt(crops, out, epochs=epochs)):.1f} s")
            models = vreid.Embedder(), vreid.Embedder(out)
            for label, sightings in scored.items():
                rows.append(
                    [
                        name,
                        label,
                        *(f"{100 * vreid.evaluate_model(sightings, m).mAP:.1f}" for m in models),
                    ]
                )

        def site(seed: int, **options: object) -> vreid.Sightings:
            return vreid.simulate(Path(scratch) / f"site-{seed}", seed=seed, cameras=8, **options)

        study("new camera", new, {"the same crops": new, "val": val})
        half = label_codes(val.vehicle) % 2 == 0
        study("val", val, {"the same crops": val, "new camera": new})
        study("half of val", val[half], {"the other half": val[~half]})
        is_truck = np.array(["truck" in path for path in val.path])
        study(
            "val, one camera's trucks only",
            val[is_truck | (val.camera == val.camera[0])],
            {"val": val},
        )
        day = site(501, vehicles=200)
        for seed, lighting in ((502, "night"), (503, "lamps")):
            dark = site(seed, vehicles=800, lighting=lighting)
            seen = label_codes(dark.vehicle) % 4 > 0
            scored = {
                "the same crops": dark[seen],
                "other vehicles there": dark[~seen],
                "a daytime site": day,
            }
            study(f"simulated, {lighting}", dark[seen], scored)
            if lighting == "night":
                study("simulated, night, `--epochs 5`", dark[seen], scored, epochs=5)
    GeneratedTable("adapting.md").write(HEADER, rows)


if __name__ == "__main__":
    main()
