"""Any number of embeddings that are distributed like `fast`'s on simulated traffic."""

from pathlib import Path

import numpy as np
from scipy.cluster.vq import kmeans2

import keras_vreid as vreid
from keras_vreid.data.labels import label_codes
from keras_vreid.matching import unit_vectors
from keras_vreid.simulation import plan_traffic
from scripts.benchmarks import Bench

_KINDS, _VIEW_DIRECTIONS = 16, 256


class LookAlikes:
    """A Gaussian for each kind of vehicle, and one for how a vehicle's sightings differ."""

    def __init__(self, bench: Bench) -> None:
        vehicles = bench.size(600, 60)
        self.crops = bench.simulated(vehicles, cameras=20, seed=301)
        name = f"looks-{vehicles}-{vreid.read_card('fast').fingerprint}"
        folder = bench.prepared(name, lambda out: self._fit(out / "fit.npz"))
        with np.load(folder / "fit.npz") as fit:
            centres, kinds, self._views = fit["centres"], fit["kinds"], fit["views"]
        self._kinds = [centres[kinds == kind] for kind in kinds]
        self._rng = np.random.default_rng(0)

    def _fit(self, file: Path) -> None:
        vectors, codes = vreid.Embedder("fast").embed(self.crops), label_codes(self.crops.vehicle)
        centres = np.array([vectors[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
        _, lengths, directions = np.linalg.svd(vectors - centres[codes], full_matrices=False)
        views = (lengths[:, None] * directions)[:_VIEW_DIRECTIONS]
        kinds = kmeans2(centres, _KINDS, minit="++", seed=0)[1]
        np.savez(
            file, centres=centres, kinds=kinds, views=views / (len(codes) - len(centres)) ** 0.5
        )

    def vehicles(self, count: int) -> np.ndarray:
        drawn = np.empty((count, self._views.shape[1]), np.float32)
        for rows, kind in zip(
            np.array_split(self._rng.permutation(count), len(self._kinds)), self._kinds, strict=True
        ):
            mixes = self._rng.standard_normal((len(rows), len(kind)), np.float32) / len(kind) ** 0.5
            drawn[rows] = kind.mean(axis=0) + mixes @ (kind - kind.mean(axis=0))
        return drawn

    def seen(self, vehicles: np.ndarray) -> np.ndarray:
        mixes = self._rng.standard_normal((len(vehicles), len(self._views)), np.float32)
        return unit_vectors(vehicles + mixes @ self._views)

    def traffic(self, vehicles: int, cameras: int = 200) -> tuple[np.ndarray, vreid.Sightings]:
        """Returns a day of simulated passages. Their image files do not exist."""
        passages = plan_traffic(vehicles=vehicles, cameras=cameras, seed=302, minutes=1440).passages
        columns = {
            name: [getattr(p, name) for p in passages] for name in ("vehicle", "camera", "time")
        }
        names = [f"{row}.jpg" for row in range(len(passages))]
        vectors = self.seen(self.vehicles(vehicles)[label_codes(columns["vehicle"])])
        return vectors, vreid.Sightings(names, track=names, clock="local", **columns)
