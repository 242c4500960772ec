"""One self-contained page of queries and their matches."""

import os
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from keras_vreid.atomic import is_marked, output_file, require_suffix
from keras_vreid.data.clocks import show_time
from keras_vreid.matching.comparison import Method
from keras_vreid.matching.results import SearchResult
from keras_vreid.reports.pages import render, thumbnail
from keras_vreid.threads import in_order

# Keeps the page light enough for a browser. The printed results are never cut.
MAX_TILES = 5000
_THUMBNAIL_SIDE = 160
# Every such page says this, which is how a search knows its own earlier one.
_LEGEND = "Each row is a query and its matches, best first."


def search_page_output(file: str | os.PathLike[str]) -> AbstractContextManager[Path]:
    """Yields the path to write a user's page at."""
    return output_file(require_suffix(file, ".html", ".htm"), is_marked(_LEGEND))


def search_page(
    results: list[SearchResult], title: str, summary: str = "", method: Method | None = None
) -> bytes:
    """Returns the page's HTML. It has no scripts, and holds each picture once."""
    shown, tiles = [], 0
    for result in results:
        if tiles < MAX_TILES:
            shown.append((result, result.matches[: MAX_TILES - 1]))
            tiles += 1 + len(result.matches)
    files = [result.file for result, _ in shown] + [m.file for _, ms in shown for m in ms]
    files = list(dict.fromkeys(files))
    thumbnails = list(in_order(partial(thumbnail, side=_THUMBNAIL_SIDE), files))
    return render(
        "search.html",
        title=title,
        summary=summary,
        meaning=f"{_LEGEND} {_meaning(method or Method())}",
        show_time=show_time,
        shown=shown,
        total=len(results),
        thumbnails=thumbnails,
        picture_of={file: number for number, file in enumerate(files)},
    )


def _meaning(method: Method) -> str:
    if not method.fuse:
        return (
            "A score runs from 0 to 1." if method.rerank else "A score is a cosine: 1 is identical."
        )
    if method.fusion_mode == "paper":
        return "A score is the cosine times how much likelier the time gap is for one vehicle."
    return "A score adds the log-odds from looks and from time."
