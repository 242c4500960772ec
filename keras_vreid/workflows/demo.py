"""`vreid demo`: simulates a road network, then embeds, matches and reports on it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from keras_vreid.atomic import atomic_folder
from keras_vreid.inference.embeddings_file import Embeddings
from keras_vreid.matching.comparison import Method
from keras_vreid.matching.evaluation import evaluate_embeddings
from keras_vreid.matching.scores import Scores
from keras_vreid.matching.searching import Searcher
from keras_vreid.reports.search_page import search_page
from keras_vreid.simulation import plan_traffic, simulate
from keras_vreid.traffic.linking import link_sightings
from keras_vreid.workflows.embedding import AnyModel, as_embedder
from keras_vreid.workflows.linking import write_site

_VEHICLES, _CAMERAS = 100, 5
_QUERIES_SHOWN, _MATCHES_SHOWN = 12, 5


@dataclass(frozen=True)
class Demo:
    """Where the demo's files are, and how well the model did on its simulated traffic."""

    manifest: Path
    report: Path
    images: int
    scores: Scores
    site: Path
    vehicles: int
    vehicles_found: int


def demo(
    out: str | os.PathLike[str] | None = None, model: AnyModel = "default", *, seed: int = 0
) -> Demo:
    """Writes a simulated site, its embeddings, its matches and its site page to a new folder.

    The default folder is `vreid-demo` or, if that is taken, the next free `vreid-demo-N`.
    """
    folder = _free_folder() if out is None else Path(out)
    with atomic_folder(folder) as staging:
        sightings = simulate(
            staging,
            vehicles=_VEHICLES,
            cameras=_CAMERAS,
            seed=seed,
        )
        embedder = as_embedder(model)
        vectors = embedder.embed(sightings)
        Embeddings(vectors, sightings.path, embedder.fingerprint).write(staging / "embeddings.npz")
        scores = evaluate_embeddings(vectors, sightings)

        rows = list(range(0, len(sightings), len(sightings) // _QUERIES_SHOWN))[:_QUERIES_SHOWN]
        results = Searcher(sightings, vectors).search(
            [(sightings[rows], vectors[rows])], _MATCHES_SHOWN, Method()
        )
        summary = (
            f"Simulated traffic: {len(sightings)} crops of {_VEHICLES} vehicles from {_CAMERAS} "
            f"cameras. Over all crops, mAP is {100 * scores.mAP:.1f} and rank-1 is "
            f"{100 * scores.cmc[0]:.1f}."
        )
        page = search_page(results, "Vehicles matched across cameras", summary)
        (staging / "report.html").write_bytes(page)

        roads = plan_traffic(vehicles=_VEHICLES, cameras=_CAMERAS, seed=seed).roads
        metres = {road.ends: road.length for road in roads}
        linking = link_sightings(vectors, sightings, distances=metres)
        (staging / "site").mkdir()
        write_site(sightings, linking, metres, staging / "site", "A simulated site")
    files = folder / "sightings.csv", folder / "report.html"
    site = folder / "site" / "report.html"
    return Demo(*files, len(sightings), scores, site, _VEHICLES, linking.count)


def _free_folder() -> Path:
    folder, number = Path("vreid-demo"), 1
    while folder.exists():
        number += 1
        folder = Path(f"vreid-demo-{number}")
    return folder
