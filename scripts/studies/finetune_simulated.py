"""Fine-tunes `fast` on 300 vehicles of a simulated night site, and scores 100 others there."""

import tempfile
from pathlib import Path

import numpy as np

import keras_vreid as vreid
from scripts.harness import markdown_table, seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        site, run = (
            vreid.simulate(Path(folder) / "site", vehicles=400, seed=7, lighting="night"),
            Path(folder) / "run",
        )
        site = site.replace(mask=None)
        trains = np.isin(site.vehicle, np.unique(site.vehicle)[:300])
        elapsed = seconds(lambda: vreid.train("fast", site[trains], out=run))
        models = {"`fast`": "fast", f"fine-tuned, in {elapsed:.0f} s": run}
        scores = {
            name: vreid.evaluate_model(site[~trains], model) for name, model in models.items()
        }
    rows = [[name, f"{100 * s.mAP:.1f}", f"{100 * s.cmc[0]:.1f}"] for name, s in scores.items()]
    print(markdown_table(["model", "mAP", "rank-1"], rows))


if __name__ == "__main__":
    main()
