"""`vreid search`: ranks the images of a folder, a manifest or a gallery against queries."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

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
from keras_vreid.workflows.sources import embedded, opened


@dataclass(frozen=True)
class _Options:
    """The arguments that `Gallery.search` also takes."""

    top: int
    camera: Names
    since: Moment
    until: Moment
    one_per: OnePer | None
    false_match_rate: float | None
    calibration: MatchCalibration | None
    skip_bad: bool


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
    options = _Options(top, camera, since, until, one_per, false_match_rate, calibration, skip_bad)
    with ExitStack() as stack:
        if report is not None:
            page = stack.enter_context(atomic_file(require_suffix(Path(report), ".html", ".htm")))
        searched = stack.enter_context(opened(gallery, model, embeddings, skip_bad))
        if isinstance(searched, Gallery) and is_plain:
            results = [each for g in groups for each in searched.search(g, **vars(options))]
        else:
            results = _search_in_memory(groups, searched, model, embeddings, method, options)
        if report is not None:
            from keras_vreid.reports.search_page import search_page

            name = searched.name if isinstance(searched, Gallery) else searched.source
            page.write_bytes(search_page(results, f"Matches in {name}", method=method))
    return results


def _search_in_memory(
    groups: list[Sightings],
    searched: Sightings | Gallery,
    model: AnyModel | None,
    embeddings: str | os.PathLike[str] | None,
    method: Method,
    options: _Options,
) -> list[SearchResult]:
    if isinstance(searched, Gallery):
        embedder = searched.embedder
    else:
        method.check(searched)
        embedder = as_embedder(preset_for(embeddings) if model is None else model)
    check, skip_bad = partial(method.check, fingerprint=embedder.fingerprint), options.skip_bad
    sightings, vectors, fingerprint = embedded(searched, embedder, embeddings, skip_bad, check)
    clock = None if sightings.time is None else sightings.clock
    allowed = Selection.between(options.camera, options.since, options.until, clock).of(sightings)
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
    results = searcher.search(tables, options.top, method, allowed, options.one_per)
    calibration, rate = options.calibration, options.false_match_rate
    if calibration is None and rate is not None:
        calibration = MatchCalibration.fit(vectors, sightings)
    if calibration is None:
        return results
    return calibration.judge(results, int(allowed.sum()), rate, fingerprint)
