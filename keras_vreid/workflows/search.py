"""`vreid search`: ranks the images of a folder, a manifest or a gallery against queries."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

import numpy as np

from keras_vreid.data.embedded import Embedded
from keras_vreid.data.loading import holds_embeddings, is_table_or_path
from keras_vreid.data.reading import read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.times import Moment
from keras_vreid.errors import InputError, suggest
from keras_vreid.gallery import Gallery
from keras_vreid.matching.calibration import MatchCalibration
from keras_vreid.matching.comparison import Fusion, Method
from keras_vreid.matching.memory_corpus import MemoryCorpus
from keras_vreid.matching.results import SearchResult
from keras_vreid.matching.searching import OnePer, search_corpus, select
from keras_vreid.matching.selection import Names, as_names, spelled_as
from keras_vreid.matching.similarity import require_same_size
from keras_vreid.model_choice import AnyModel, ModelChoice
from keras_vreid.workflows.inputs import (
    Source,
    StoredEmbeddings,
    load_embedded,
    open_gallery,
    site_fit_of,
)

# A larger gallery would take many seconds to fit, at every search.
_MOST_FITTED_FOR_A_SEARCH = 10_000

logger = logging.getLogger(__name__)


def search(
    queries: Source | Iterable[Source],
    gallery: Source,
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
    site_fit: bool = True,
    embeddings: StoredEmbeddings = None,
    report: str | os.PathLike[str] | None = None,
    skip_bad: bool = False,
) -> list[SearchResult]:
    """Returns each query's best matches, leaving out the query's own file.

    Args:
        queries: Images, folders, tables or stored embeddings: one, or several.
        gallery: What to search: anything that `load_embedded` takes.
        model: What embeds them. The default is a gallery's own, the preset that made
            `embeddings`, or else `default`.
        top: The most matches to return for each query.
        camera: Searches only this camera, or these.
        since: Searches only from this time on. Write it as the data's times are written.
        until: Searches only before this time.
        one_per: Keeps only the best match of each "vehicle" or "track".
        false_match_rate: Leaves out matches that strangers would give more often than this, so a
            query may have none. See `Gallery.search`.
        calibration: A `MatchCalibration` or its file, which gives each match a probability.
        expand: Averages each query with this many of its nearest neighbours first.
        rerank: Re-ranks by k-reciprocal neighbours.
        fuse: Adds travel times to looks, as for `evaluate_embeddings`. The query's own camera is
            still searched, and each match has its `evidence`.
        site_fit: Where the data has cameras, removes what differs between them first. A saved
            calibration or fusion model, and the paper's fusion, are of plain cosines and skip it.
        embeddings: The gallery's .npz file from `embed`, to save embedding it again.
        report: Where to write a self-contained page of the results.
        skip_bad: Logs unreadable images and goes on without them.

    Returns:
        A `SearchResult` for each query, in order.

    Example:
        >>> (result,) = search("query.jpg", "crops.csv", top=5)  # doctest: +SKIP
        >>> best = result.matches[0]  # doctest: +SKIP
        >>> print(best.path, best.score, best.facts.get("camera"))  # doctest: +SKIP
    """
    sources: Any = [queries] if is_table_or_path(queries) or holds_embeddings(queries) else queries
    groups = [load_embedded(s) if holds_embeddings(s) else read_sightings(s) for s in sources]
    if not sum(map(len, groups)):
        raise InputError("`queries` must hold one image or more.")
    method = Method(expand=expand, rerank=rerank, fuse=fuse)
    is_plain = method == Method()
    if not is_plain and (calibration is not None or false_match_rate is not None):
        raise InputError(
            "A calibration is of plain cosines: leave out expansion, re-ranking and fusion."
        )
    if isinstance(calibration, str | os.PathLike):
        calibration = MatchCalibration.load(calibration)
    site_fit &= calibration is None and fuse in (False, True, "default")
    choice, cameras = ModelChoice.of(model), as_names(camera)
    settings: dict[str, Any] = {
        "top": top,
        "one_per": one_per,
        "false_match_rate": false_match_rate,
    }

    def check(sightings: Sightings) -> None:
        method.check(sightings)
        _require_cameras(cameras, set(sightings.columns().get("camera", ())), sightings.source)

    with ExitStack() as stack:
        if report is not None:
            from keras_vreid.reports.search_page import (
                describe_filters,
                search_page,
                search_page_output,
            )

            page = stack.enter_context(search_page_output(report))
        stored = stack.enter_context(open_gallery(gallery, choice, embeddings))
        if stored is not None and is_plain and _can_search_itself(stored, site_fit):
            if cameras:
                _require_cameras(cameras, stored.cameras(), stored.name)
            settings |= {"camera": cameras, "since": since, "until": until, "skip_bad": skip_bad}
            results = [
                r for g in groups for r in stored.search(g, calibration=calibration, **settings)
            ]
            name = stored.name
        else:
            source = gallery if stored is None else stored
            found = load_embedded(
                source, choice, embeddings=embeddings, skip_bad=skip_bad, check=check
            )
            method.check(found.sightings, found.fingerprint)
            fit = (
                site_fit_of(found, None if stored is None else stored.site_fit)
                if site_fit
                else None
            )
            corpus, name = MemoryCorpus(found, method, fit), found.sightings.source

            def embedder() -> AnyModel:
                return choice.load(found.fingerprint) if stored is None else stored.embedder

            asked = [_embed_queries(group, found, corpus, embedder, skip_bad) for group in groups]
            if calibration is None and false_match_rate is not None:
                calibration = corpus.calibration()
            selection = select(corpus, cameras, since, until)
            results = search_corpus(corpus, asked, selection, calibration=calibration, **settings)
        if report is not None:
            filters = describe_filters(cameras, since, until, top, one_per, false_match_rate)
            page.write_bytes(search_page(results, f"Matches in {name}", filters, method))
    return results


def _can_search_itself(gallery: Gallery, site_fit: bool) -> bool:
    """Otherwise it is read into memory, to be fitted or to be searched without its stored fit."""
    if gallery.site_fit is not None:
        if site_fit:
            logger.info(f"Using the gallery's own fit. {gallery.site_fit.summary()}")
        return site_fit
    if site_fit and len(gallery) > _MOST_FITTED_FOR_A_SEARCH:
        logger.info("To search it with site fit, run `vreid gallery fit` once.")
        return True
    return not site_fit or len(gallery.cameras()) < 2


def _require_cameras(names: tuple[str, ...] | None, known: Iterable[str], source: str) -> None:
    """A mistyped camera must not look like a vehicle that was not seen there."""
    known = sorted(filter(None, known))
    for name in names or ():
        if not spelled_as(name, known, any_case=True):
            advice = suggest(name, known[:1000]) if known else "It has no cameras."
            raise InputError(f'{source} has no camera "{name}". {advice}')


def _embed_queries(
    queries: Sightings | Embedded,
    searched: Embedded,
    corpus: MemoryCorpus,
    embedder: Callable[[], AnyModel],
    skip_bad: bool,
) -> Embedded:
    """Queries that are among the searched images need no model."""
    if isinstance(queries, Sightings):
        if None not in (rows := corpus.own_rows(queries)):
            return Embedded(
                searched.embeddings[np.array(rows, np.int64)], queries, searched.fingerprint
            )
        if searched.fingerprint is None:
            raise InputError(
                "What is searched does not say which model made it, so only its own images, or "
                "embeddings, can be queries. Make it with `vreid embed`."
            )
        queries = load_embedded(queries, embedder(), skip_bad=skip_bad)
    searched.require_model(queries.fingerprint)
    require_same_size(queries.embeddings, searched.embeddings)
    return queries
