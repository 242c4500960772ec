"""`vreid search`: ranks a folder's or a manifest's images against queries."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from keras_vreid.atomic import atomic_file, require_suffix
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.inference.embedder import Embedder
from keras_vreid.inference.embeddings_file import Embeddings
from keras_vreid.matching.results import Facts, Match, SearchResult
from keras_vreid.matching.similarity import Vectors, nearest
from keras_vreid.workflows.embedding import AnyModel, as_embedder


def search(
    queries: Data | Iterable[Data],
    gallery: Data,
    model: AnyModel = "default",
    *,
    top: int = 10,
    embeddings: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    skip_bad: bool = False,
) -> list[SearchResult]:
    """Returns each query's best matches, leaving out the query's own file.

    Args:
        queries: Images, folders or manifests: one, or several.
        gallery: The images to search.
        model: What embeds them.
        top: How many matches each query gets.
        embeddings: The gallery's .npz file from `embed`, to save embedding it again.
        report: Where to write a self-contained page of the results.
        skip_bad: Logs unreadable images and goes on without them.
    """
    if top < 1:
        raise InputError(f"`top` must be 1 or more. Received {top}.")
    sources = [queries] if isinstance(queries, Sightings | str | os.PathLike) else queries
    groups = [read_sightings(source) for source in sources]
    sightings = read_sightings(gallery)
    with ExitStack() as outputs:
        if report is not None:
            page = outputs.enter_context(atomic_file(require_suffix(Path(report), ".html", ".htm")))
        embedder = as_embedder(model)
        if embeddings is None:
            sightings, vectors = embedder.embed_sightings(sightings, skip_bad=skip_bad)
        else:
            stored = Embeddings.read(Path(embeddings))
            stored.require_model(embedder.fingerprint)
            sightings, vectors = stored.join(sightings, skip_missing=skip_bad)
        results = rank(groups, sightings, vectors, embedder, top, skip_bad)
        if report is not None:
            from keras_vreid.reports.search_page import search_page

            page.write_bytes(search_page(results, f"Matches in {sightings.source}"))
    return results


def rank(
    groups: list[Sightings],
    gallery: Sightings,
    vectors: Vectors,
    embedder: Embedder,
    top: int,
    skip_bad: bool = False,
) -> list[SearchResult]:
    """Ranks a gallery that is already embedded."""
    rows_of_file = defaultdict(list)
    for row in range(len(gallery)):
        rows_of_file[_file_identity(gallery.file(row))].append(row)

    results: list[SearchResult] = []
    own_rows, embedded = [], []
    for group in groups:
        in_gallery = [rows_of_file.get(_file_identity(group.file(i))) for i in range(len(group))]
        if all(in_gallery):
            embedded.append(vectors[[rows[0] for rows in in_gallery if rows]])
        else:
            group, fresh = embedder.embed_sightings(group, skip_bad=skip_bad)
            embedded.append(fresh)
        for index, path in enumerate(group.path):
            own = rows_of_file.get(_file_identity(group.file(index)), [])
            facts = _facts(group, index) or (_facts(gallery, own[0]) if own else {})
            results.append(SearchResult(path, [], group.file(index), facts))
            own_rows.append(own)
    if not results:
        return []

    def match(row: int, score: float) -> Match:
        return Match(gallery.path[row], round(score, 6), gallery.file(row), _facts(gallery, row))

    ranked = nearest(np.concatenate(embedded), vectors, top, exclude=own_rows)
    return [
        replace(result, matches=list(map(match, rows.tolist(), scores.tolist())))
        for result, (rows, scores) in zip(results, ranked, strict=True)
    ]


def _facts(sightings: Sightings, row: int) -> Facts:
    facts = sightings.facts(row)
    if sightings.root == Path(sightings.source).absolute():
        # A subfolder's name stands for a vehicle only where labels are needed, and here none are.
        facts.pop("vehicle", None)
    return facts


def _file_identity(file: str) -> Hashable:
    """Is equal for two spellings of one file, through links and case-blind file systems too."""
    try:
        status = os.stat(file)  # noqa: PTH116 - called for every image of the gallery
    except OSError:
        return file
    # Some network and removable drives report no inode.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(file)
