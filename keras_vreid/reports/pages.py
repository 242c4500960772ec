"""What the self-contained pages share."""

import base64
from importlib.resources import files
from typing import Any

import cv2
import jinja2
from markupsafe import Markup

from keras_vreid.data.images import encode_image, read_image
from keras_vreid.errors import ImageError


def render(template: str, **values: Any) -> bytes:
    """Fills a template, escaping every value. In it, `inline(name)` is a style sheet or script."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("keras_vreid.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template(template).render(inline=_inline, **values)
    # A file's name need not be valid Unicode.
    return page.encode(errors="replace")


def _inline(name: str) -> Markup:
    return Markup((files("keras_vreid.reports") / "templates" / name).read_text(encoding="utf-8"))


def thumbnail(file: str, side: int, quality: int = 85) -> str:
    """Returns a small JPEG in base 64, or "" if the image cannot be read."""
    try:
        pixels = read_image(file)
    except ImageError:
        # Stored embeddings can outlive their images. The tile keeps its text.
        return ""
    if (scale := side / max(pixels.shape[:2])) < 1:
        size = [max(1, round(length * scale)) for length in pixels.shape[1::-1]]
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return base64.b64encode(encode_image(pixels, ".jpg", quality)).decode()
