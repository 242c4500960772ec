"""`vreid search`: ranks the images of a folder, a manifest or a gallery against queries."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from keras_vreid.atomic import atomic_file, require_suffix
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.times import Moment
from keras_vreid.errors import InputError
from keras_vreid.gallery.selection import Names, Selection
from keras_vreid.matching.calibration import MatchCalibration
from keras_vreid.matching.comparison import Fusion, Method
from keras_vreid.matching.results import SearchResult
from keras_vreid.matching.searching import OnePer, Searcher
from keras_vreid.workflows.embedding import AnyModel, as_embedder, preset_for
from keras_vreid.workflows.gallery import Gallery
from keras_vreid.workflows.sources import as_gallery, embedded


def search(
    queries: Data | Iterable[Data],
    gallery: Data | Gallery,
    model: AnyModel | None = None,
    *,
    top: int = 10,
    camera: Names = None,
    since: Moment = None,
    until: Moment = None,
    one_per: OnePer | None = None,
    false_match_rate: float | None = None,
    calibration: MatchCalibration | str | os.PathLike[str] | None = None,
    expand: int = 0,
    rerank: bool = False,
    fuse: Fusion = False,
    embeddings: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    skip_bad: bool = False,
) -> list[SearchResult]:
    """Returns each query's best matches, leaving out the query's own file.

    Args:
        queries: Images, folders or manifests: one, or several.
        gallery: The images to search, or a `Gallery`, its folder or its URL.
        model: What embeds them. The default is a gallery's own, the preset that made
            `embeddings`, or else `default`.
        top, camera, since, until, one_per, false_match_rate: As for `Gallery.search`.
        calibration: The same, or its file.
        expand, rerank, fuse: As for `evaluate_embeddings`. Fusion keeps the query's own camera,
            and each match then has its `evidence`.
        embeddings: The gallery's .npz file from `embed`, to save embedding it again.
        report: Where to write a self-contained page of the results.
        skip_bad: Logs unreadable images and goes on without them.
    """
    if top < 1:
        raise InputError(f"`top` must be 1 or more. Received {top}.")
    sources = [queries] if isinstance(queries, Sightings | str | os.PathLike) else queries
    groups = [read_sightings(source) for source in sources]
    if not sum(map(len, groups)):
        raise InputError("`queries` must hold one image or more.")
    method = Method(expand=expand, rerank=rerank, fuse=fuse)
    is_plain = method == Method()
    if not is_plain and (calibration is not None or false_match_rate is not None):
        raise InputError(
            "A calibration is of plain cosines: leave out expansion, re-ranking and fusion."
        )
    if isinstance(calibration, str | os.PathLike):
        calibration = MatchCalibration.load(Path(calibration))
    with ExitStack() as outputs:
        if report is not None:
            page = outputs.enter_context(atomic_file(require_suffix(Path(report), ".html", ".htm")))
        stored = as_gallery(gallery, model, embeddings)
        if stored is not None and is_plain:
            options: dict[str, Any] = {
                "camera": camera,
                "since": since,
                "until": until,
                "one_per": one_per,
            }
            options |= {"false_match_rate": false_match_rate, "calibration": calibration}
            source = stored.name
            results = [
                r for g in groups for r in stored.search(g, top=top, skip_bad=skip_bad, **options)
            ]
        else:
            if stored is None:
                gallery = read_sightings(gallery, complete=not (embeddings or skip_bad))  # type: ignore[arg-type]
                method.check(gallery)
            embedder = (
                as_embedder(preset_for(embeddings) if model is None else model)
                if stored is None
                else stored.embedder
            )
            searched = gallery if stored is None else stored
            check = partial(method.check, fingerprint=embedder.fingerprint)
            sightings, vectors, fingerprint = embedded(
                searched, embedder, embeddings, skip_bad, check
            )
            clock = None if sightings.time is None else sightings.clock
            allowed, source = (
                Selection.between(camera, since, until, clock).of(sightings),
                sightings.source,
            )
            searcher = Searcher(sightings, vectors)
            asked = [(group, searcher.own_rows(group)) for group in groups]
            if fingerprint is None and not all(all(own) for _, own in asked):
                raise InputError(
                    f"{embeddings} does not say which model made it, so only its own images can "
                    "be queries. Write it with `vreid embed`."
                )
            tables = [
                (group, vectors[[rows[0] for rows in own]])
                if all(own)
                else embedder.embed_sightings(group, skip_bad=skip_bad)
                for group, own in asked
            ]
            results = searcher.search(tables, top, method, allowed, one_per)
            if calibration is None and false_match_rate is not None:
                calibration = MatchCalibration.fit(vectors, sightings)
            if calibration is not None:
                results = calibration.judge(
                    results, int(allowed.sum()), false_match_rate, fingerprint
                )
        if report is not None:
            from keras_vreid.reports.search_page import search_page

            page.write_bytes(search_page(results, f"Matches in {source}", method=method))
    return results
