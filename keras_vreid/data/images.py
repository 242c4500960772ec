"""The one definition of preprocessing: decode, turn upright, drop alpha, and resize."""

import io
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import (
    BmpImagePlugin,
    Image,
    ImageFile,
    ImageOps,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import ImageError, require_choice

Pixels = NDArray[Any]
Size = tuple[int, int]
Decoder = Callable[[bytes, str], Any]
Resampling = Literal["area", "bicubic"]

# Part of every model's fingerprint: it changes only if the pixels that a model gets do.
PREPROCESSING = "rgb-upright-area-bilinear-float32/1"
MAX_PIXELS = 100_000_000
MAX_FILE_BYTES = 1024**3

_LARGE_IMAGE_VALUES, _STRIP_ROWS = 1_000_000, 48

_HEADER_READERS: dict[tuple[bytes, ...], type[ImageFile.ImageFile]] = {
    (b"\xff\xd8\xff",): JpegImagePlugin.JpegImageFile,
    (b"\x89PNG",): PngImagePlugin.PngImageFile,
    (b"BM",): BmpImagePlugin.BmpImageFile,
    (b"RIFF",): WebPImagePlugin.WebPImageFile,
    (b"II", b"MM"): TiffImagePlugin.TiffImageFile,
}


@dataclass(frozen=True)
class Preprocessing:
    """Turns a decoded image into a model's input, in training, embedding and export alike.

    It belongs to the model: take it from `preprocessing_of(model)`, a card or an `Embedder`.

    Attributes:
        size: The height and width to resize to, whatever the image's proportions.
        resampling: "area" shrinks by area and enlarges bilinearly, in float32. "bicubic" is
            Pillow's 8-bit resize, for imported weights that were trained with it.

    Example:
        >>> Preprocessing((32, 48))(np.zeros((90, 120, 3), np.uint8)).shape
        (32, 48, 3)
    """

    size: Size
    resampling: Resampling = "area"

    def __post_init__(self) -> None:
        require_choice("resampling", self.resampling, get_args(Resampling))

    def __call__(self, pixels: Pixels) -> NDArray[np.float32]:
        if self.resampling == "bicubic" and pixels.shape[:2] != tuple(self.size):
            return _resize_bicubic(pixels, self.size)
        return resize(pixels, self.size)

    def read(self, sightings: Sightings, rows: Iterable[int]) -> NDArray[np.float32]:
        """Returns those rows' images as one batch for the model."""
        return np.stack([self(read_row(sightings, row)) for row in rows])


def read_image(file: str | os.PathLike[str], decode: Decoder | None = None) -> Pixels:
    """Returns a file's pixels at full size, as upright RGB uint8 of shape (height, width, 3).

    `decode` replaces `decode_image`, for a caller that also needs the file's bytes.
    """
    try:
        with open(file, "rb") as stream:  # noqa: PTH123 - a Path costs a tenth of a small decode
            if os.fstat(stream.fileno()).st_size > MAX_FILE_BYTES:
                raise ImageError(f"{file} is over 1 GiB, the limit for an image.")
            encoded = stream.read()
    except FileNotFoundError as error:
        raise ImageError(f"{file} does not exist.") from error
    except OSError as error:
        reason = "it is a folder" if Path(file).is_dir() else error.strerror
        raise ImageError(f"{file} cannot be read: {reason}.") from error
    return (decode or decode_image)(encoded, str(file))


def read_row(sightings: Sightings, index: int, decode: Decoder | None = None) -> Pixels:
    """Returns a row's image. An error also names the manifest and the row."""
    try:
        return read_image(sightings.file(index), decode)
    except ImageError as error:
        if sightings.row is None:
            raise
        raise ImageError(f"{sightings.place(index)}: {error}") from error


def decode_image(encoded: bytes, name: str = "The image") -> Pixels:
    """Decodes the bytes of an image file, as `read_image` does."""
    if not encoded:
        raise ImageError(f"{name} is empty.")
    reader = next((r for magic, r in _HEADER_READERS.items() if encoded.startswith(magic)), None)
    if reader is None:
        raise ImageError(f"{name} is not a JPEG, PNG, BMP, WebP or TIFF image.")
    try:
        header = reader(io.BytesIO(encoded))
        if header.width * header.height > MAX_PIXELS:
            raise ImageError(
                f"{name} is {header.width} x {header.height}, over the limit of 100 megapixels."
            )
        if header.format == "TIFF" and header.mode in ("RGBA", "LA", "PA"):
            # OpenCV would multiply a TIFF's colours by its alpha.
            return np.asarray(ImageOps.exif_transpose(header).convert("RGB"))
        pixels = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR_RGB)
    except ImageError:
        raise
    except (OSError, SyntaxError, ValueError, cv2.error, Image.DecompressionBombError):
        pixels = None
    if pixels is None:
        raise ImageError(f"{name} is truncated or damaged.")
    return pixels


def encode_image(pixels: Pixels, suffix: str, quality: int = 95) -> bytes:
    """Returns RGB pixels in 0-255 as a ".png" or a ".jpg" file."""
    bgr = cv2.cvtColor(_levels(pixels), cv2.COLOR_RGB2BGR)
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, bgr, settings)[1].tobytes()


def _levels(pixels: Pixels) -> Pixels:
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels).clip(0, 255).astype(np.uint8)


def as_rgb(image: Any, name: str = "The image") -> Pixels:
    """Returns an array or a Pillow image as RGB in 0-255, of shape (height, width, 3)."""
    if isinstance(image, Image.Image) and not image.mode.startswith("I"):
        image = ImageOps.exif_transpose(image).convert("RGB")
    pixels = np.asarray(image)
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] > 4 or not pixels.size or pixels.dtype.kind not in "uif":
        raise ImageError(
            f"{name} must be an RGB array of shape (height, width, 3). "
            f"Received {pixels.dtype} of shape {np.shape(image)}."
        )
    pixels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]]
    if pixels.dtype == np.uint16:
        return (pixels >> 8).astype(np.uint8)
    if pixels.dtype != np.uint8:
        low, high = pixels.min(), pixels.max()
        if not (low >= 0 and high < 256) or (pixels.dtype.kind == "f" and 0 < high <= 1):
            raise ImageError(
                f"{name} must have values on the scale 0-255, not normalized ones. "
                f"Received values from {low:.3g} to {high:.3g}."
            )
    return pixels


def _resize_bicubic(pixels: Pixels, size: Size) -> NDArray[np.float32]:
    resized = Image.fromarray(_levels(pixels))
    # The width first, as in Pillow's earlier releases. Later ones choose, which moves pixels.
    for step in ((size[1], len(pixels)), size[::-1]):
        resized = resized.resize(step, Image.Resampling.BICUBIC)
    return np.asarray(resized, dtype=np.float32)


def resize(pixels: Pixels, size: Size) -> NDArray[np.float32]:
    """Resizes to (height, width): each oversized axis shrinks by area, then bilinear enlarging.

    It works in float32, the only type in which OpenCV and TensorFlow agree.
    """
    if (
        pixels.size > _LARGE_IMAGE_VALUES
        and pixels.shape[1] > size[1]
        and len(pixels) > _STRIP_ROWS
    ):
        # Narrowed a strip at a time, so that no float copy outgrows the processor's cache.
        strips = (pixels[top : top + _STRIP_ROWS] for top in range(0, len(pixels), _STRIP_ROWS))
        pixels = np.concatenate([resize(strip, (len(strip), size[1])) for strip in strips])
    image: Pixels = np.ascontiguousarray(pixels, dtype=np.float32)
    shrunk = min(image.shape[0], size[0]), min(image.shape[1], size[1])
    if image.shape[:2] != shrunk:
        image = cv2.resize(image, shrunk[::-1], interpolation=cv2.INTER_AREA)
    if shrunk != tuple(size):
        image = cv2.resize(image, size[::-1], interpolation=cv2.INTER_LINEAR)
    return image
