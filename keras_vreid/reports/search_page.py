"""One self-contained page of queries and their matches."""

import os
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from keras_vreid.atomic import is_marked, output_file, require_suffix
from keras_vreid.data.clocks import show_time
from keras_vreid.data.sightings import Facts
from keras_vreid.data.times import Moment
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


def describe_filters(
    cameras: tuple[str, ...] | None,
    since: Moment,
    until: Moment,
    top: int,
    one_per: str | None,
    false_match_rate: float | None,
) -> str:
    """Says what narrowed a search, so that its page is not taken for all that there is."""
    parts = {
        f"from camera {' or '.join(cameras or ())}": cameras,
        f"since {since}": since,
        f"before {until}": until,
        f"one for each {one_per}": one_per,
        f"at a false match rate of {false_match_rate}": false_match_rate,
    }
    given = [text for text, value in parts.items() if value is not None]
    return ", ".join([f"Up to {top} {'match' if top == 1 else 'matches'} a query", *given]) + "."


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
        verdict=_verdict,
        is_linked=_is_linked,
        shown=shown,
        total=len(results),
        thumbnails=thumbnails,
        picture_of={file: number for number, file in enumerate(files)},
    )


def _is_linked(facts: Facts) -> bool:
    """Says whether a row is from `link`'s output, where `vehicle` is a guess."""
    return "listed_as" in facts


def _verdict(query: Facts, match: Facts) -> str:
    """Returns "same" or "other" where the user's own labels say so."""

    def label(facts: Facts) -> object:
        # Linked twice, even the input's label may be a guess.
        if "input_listed_as" in facts:
            return None
        return facts.get("input_vehicle" if _is_linked(facts) else "vehicle")

    if label(query) is None or label(match) is None:
        return "match"
    return "same" if label(query) == label(match) else "other"


def _meaning(method: Method) -> str:
    if not method.fuse:
        return (
            "A score runs from 0 to 1." if method.rerank else "A score is a cosine: 1 is identical."
        )
    if method.fusion_mode == "paper":
        return "A score is the cosine times how much likelier the time gap is for one vehicle."
    return "A score adds the log-odds from looks and from time."
