"""`vreid search`: ranks a folder's or a manifest's images against queries."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from keras_vreid.atomic import atomic_file, require_suffix
from keras_vreid.data.reading import Data, read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError
from keras_vreid.matching.comparison import Fusion, Method
from keras_vreid.matching.results import SearchResult
from keras_vreid.matching.searching import Searcher
from keras_vreid.workflows.embedding import AnyModel, as_embedder, embeddings_for


def search(
    queries: Data | Iterable[Data],
    gallery: Data,
    model: AnyModel = "default",
    *,
    top: int = 10,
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
        gallery: The images to search.
        model: What embeds them.
        top: How many matches each query gets.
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
    sightings = read_sightings(gallery, complete=not (embeddings or skip_bad))
    method = Method(expand=expand, rerank=rerank, fuse=fuse)
    method.check(sightings)
    with ExitStack() as outputs:
        if report is not None:
            page = outputs.enter_context(atomic_file(require_suffix(Path(report), ".html", ".htm")))
        embedder = as_embedder(model)
        method.check(sightings, embedder.fingerprint)
        sightings, vectors, fingerprint = embeddings_for(sightings, embedder, embeddings, skip_bad)
        searcher, embedded = Searcher(sightings, vectors), []
        for group in groups:
            if all(own := searcher.own_rows(group)):
                embedded.append((group, vectors[[rows[0] for rows in own]]))
            elif fingerprint is None:
                raise InputError(
                    f"{embeddings} does not say which model made it, so only its own images can "
                    "be queries. Write it with `vreid embed`."
                )
            else:
                embedded.append(embedder.embed_sightings(group, skip_bad=skip_bad))
        results = searcher.search(embedded, top, method)
        if report is not None:
            from keras_vreid.reports.search_page import search_page

            page.write_bytes(search_page(results, f"Matches in {sightings.source}", method=method))
    return results
