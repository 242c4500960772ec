"""`vreid demo`: simulates a road network, then embeds, matches and reports on it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from keras_vreid.atomic import atomic_folder
from keras_vreid.matching.evaluation import evaluate_embeddings
from keras_vreid.matching.memory_corpus import MemoryCorpus
from keras_vreid.matching.scores import Scores
from keras_vreid.matching.searching import search_corpus
from keras_vreid.matching.selection import Selection
from keras_vreid.matching.site_fit import fit_site
from keras_vreid.model_choice import AnyModel
from keras_vreid.reports.search_page import search_page
from keras_vreid.simulation import plan_traffic, simulate
from keras_vreid.traffic.linking import link_sightings
from keras_vreid.workflows.embedding import embed
from keras_vreid.workflows.site_files import write_site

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
        embedded = embed(sightings, staging / "embeddings.npz", model)
        vectors = embedded.embeddings
        scores = evaluate_embeddings(vectors, sightings)

        rows = list(range(0, len(sightings), len(sightings) // _QUERIES_SHOWN))[:_QUERIES_SHOWN]
        fit = fit_site(vectors, sightings)
        corpus = MemoryCorpus(embedded, site_fit=fit)
        results = search_corpus(corpus, [embedded[rows]], Selection(), top=_MATCHES_SHOWN)
        summary = (
            f"Simulated traffic: {len(sightings)} crops of {_VEHICLES} vehicles from {_CAMERAS} "
            f"cameras. Over all crops, mAP is {100 * scores.mAP:.1f} and rank-1 is "
            f"{100 * scores.cmc[0]:.1f}."
        )
        page = search_page(results, "Vehicles matched across cameras", summary)
        (staging / "report.html").write_bytes(page)

        roads = plan_traffic(vehicles=_VEHICLES, cameras=_CAMERAS, seed=seed).roads
        metres = {road.ends: road.length for road in roads}
        linking = link_sightings(fit.apply(vectors), sightings, distances=metres)
        (staging / "site").mkdir()
        write_site(
            sightings, linking, metres, "A simulated site", staging / "site", staging / "site"
        )
    files = folder / "sightings.csv", folder / "report.html"
    site = folder / "site" / "report.html"
    return Demo(*files, len(sightings), scores, site, _VEHICLES, linking.count)


def _free_folder() -> Path:
    folder, number = Path("vreid-demo"), 1
    while folder.exists():
        number += 1
        folder = Path(f"vreid-demo-{number}")
    return folder
