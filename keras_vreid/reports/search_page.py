"""One self-contained page of queries and their matches."""

import base64

import cv2
import jinja2

from keras_vreid.data.images import read_image
from keras_vreid.errors import ImageError
from keras_vreid.matching.comparison import Method
from keras_vreid.matching.results import SearchResult
from keras_vreid.threads import in_order

# Keeps the page light enough for a browser. The printed results are never cut.
MAX_TILES = 5000
_THUMBNAIL_SIDE = 160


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
    thumbnails = list(in_order(_thumbnail, files))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("keras_vreid.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    html = environment.get_template("search.html").render(
        title=title,
        summary=summary,
        meaning=_meaning(method or Method()),
        shown=shown,
        total=len(results),
        thumbnails=thumbnails,
        picture_of={file: number for number, file in enumerate(files)},
    )
    # A file's name need not be valid Unicode.
    return html.encode(errors="replace")


def _meaning(method: Method) -> str:
    if not method.fuse:
        return (
            "A score runs from 0 to 1." if method.rerank else "A score is a cosine: 1 is identical."
        )
    if method.fusion_mode == "paper":
        return "A score is the cosine times how much likelier the time gap is for one vehicle."
    return "A score adds the log-odds from looks and from time."


def _thumbnail(file: str) -> str:
    try:
        pixels = read_image(file)
    except ImageError:
        # Stored embeddings can outlive their images. The tile keeps its name and score.
        return ""
    if (scale := _THUMBNAIL_SIDE / max(pixels.shape[:2])) < 1:
        size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    encoded = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    return base64.b64encode(encoded.tobytes()).decode()
