"""Scores site fit where it should gain, where it cannot, and at other sites."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from keras_vreid.matching import evaluate_embeddings
from scripts.harness import GeneratedTable

SPLITS, FEW = 5, 24


class Trial(NamedTuple):
    fitted: vreid.Embedded
    scored: vreid.Embedded


def draws(site: vreid.Embedded, groups: int) -> Iterator[np.ndarray]:
    """Yields, several times, a random group number for each row's vehicle."""
    vehicles = label_codes(site.sightings.vehicle)
    for seed in range(SPLITS):
        yield np.random.default_rng(seed).permutation(vehicles.max() + 1)[vehicles] % groups


def halves(site: vreid.Embedded) -> list[Trial]:
    return [Trial(site[half == 0], site[half == 1]) for half in draws(site, 2)]


def with_one_kind(val: vreid.Embedded) -> list[Trial]:
    """Each camera in turn sees only the trucks."""
    is_truck, cameras = ["truck" in path for path in val.sightings.path], val.sightings.camera
    sites = [val[is_truck | (cameras == name)] for name in np.unique(cameras)]
    return [Trial(site, site) for site in sites]


def with_both_directions(gate: vreid.Embedded) -> Iterator[Trial]:
    """The camera that sees fronts is also given the rears of half of the cars."""
    for half in draws(gate, 2):
        sightings = gate.sightings[:]
        sightings.camera = np.where(half == 0, "front", sightings.camera)
        site = vreid.Embedded(gate.embeddings, sightings)
        yield Trial(site, site)


def trials(sites: dict[str, vreid.Embedded]) -> dict[tuple[str, str], list[Trial]]:
    gate, val, night, sides = (sites[name] for name in ("gate", "val", "night", "every side"))
    cameras, rng = label_codes(val.sightings.camera), np.random.default_rng(0)
    return {
        ("the gate", "the same crops"): [Trial(gate, gate)],
        ("half of the gate's cars", "the other half"): halves(gate),
        ("the new camera", "the same crops"): [Trial(sites["new"], sites["new"])],
        ("val", "the same crops"): [Trial(val, val)],
        ("half of val's vehicles", "the other half"): halves(val),
        (f"{FEW} crops of val", "val"): [Trial(val[rng.permutation(len(val))[:FEW]], val)],
        ("val, with no vehicle on both cameras", "val"): [
            Trial(val[half == cameras], val) for half in draws(val, 2)
        ],
        ("val, where one camera sees only trucks", "the same crops"): with_one_kind(val),
        ("the gate, where one camera sees both ends", "the same crops"): [
            *with_both_directions(gate)
        ],
        ("the gate", "val"): [Trial(gate, val)],
        ("simulated, every side", "the same crops"): [Trial(sides, sides)],
        ("simulated, night", "the same crops"): [Trial(night, night)],
        ("simulated, night, half of the vehicles", "the other half"): halves(night),
        ("simulated, night", "val"): [Trial(night, val)],
    }


def score(vectors: np.ndarray, sightings: vreid.Sightings) -> float:
    return 100 * evaluate_embeddings(vectors, sightings, other_cameras=True).mAP


def change(repeats: list[Trial]) -> str:
    scores = []
    for fitted, scored in repeats:
        after = vreid.fit_site(fitted.embeddings, fitted.sightings).apply(scored.embeddings)
        scores.append([score(each, scored.sightings) for each in (scored.embeddings, after)])
    return "{:.1f} to {:.1f}".format(*np.mean(scores, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds two-camera and gate")
    parser.add_argument("--models", nargs="+", default=["fast", "default", "accurate"])
    arguments, columns = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        simulated = {"vehicles": 400, "cameras": 8}
        sources = {
            "gate": arguments.data / "gate" / "gate.csv",
            "val": arguments.data / "two-camera" / "val.csv",
            "new": arguments.data / "two-camera" / "new-camera.csv",
            "night": vreid.simulate(f"{scratch}/night", seed=502, lighting="night", **simulated),
            "every side": vreid.simulate(
                f"{scratch}/sides", seed=504, viewpoint_spread=180, **simulated
            ),
        }
        for model in arguments.models:
            embedder = vreid.Embedder(model)
            cases = trials({name: vreid.load_embedded(s, embedder) for name, s in sources.items()})
            columns.append([change(repeats) for repeats in cases.values()])
    header = ["fitted on", "scored on", *(f"`{model}`" for model in arguments.models)]
    rows = [[*case, *cells] for case, *cells in zip(cases, *columns, strict=True)]
    GeneratedTable("methods.md", "site-fit").write(header, rows)


if __name__ == "__main__":
    main()
