"""`Masker`: marks the vehicle in each crop."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from keras_vreid.data.images import Pixels, as_rgb, read_row
from keras_vreid.data.masks import Mask, given_mask, resize_mask
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import ImageError
from keras_vreid.inference.engines.source import ModelSource
from keras_vreid.inference.loading import EngineName, Precision, load_engine
from keras_vreid.threads import in_order
from keras_vreid.zoo.presets import ModelName

if TYPE_CHECKING:
    import keras


class Masked(NamedTuple):
    """A row's image and mask, and whether the mask came with the data."""

    pixels: Pixels
    mask: Mask
    given: bool


class Masker:
    """Finds which pixels of a crop belong to its vehicle.

    Args:
        model: A segmenter: a preset's name, a model folder, a .keras file or a Keras model.
        engine: As for `Embedder`.
        precision: As for `Embedder`.

    Example:
        >>> import numpy as np
        >>> Masker().mask(np.zeros((90, 120, 3), np.uint8)).shape
        (90, 120)
    """

    def __init__(
        self,
        model: ModelName | keras.Model = "segmenter",
        *,
        engine: EngineName = "auto",
        precision: Precision = "auto",
    ) -> None:
        self._engine = load_engine(ModelSource.of(model, "segmentation"), engine, precision)
        self.fingerprint, self.precision = self._engine.fingerprint, self._engine.precision

    def mask(self, image: Pixels) -> Mask:
        """Masks one crop.

        Args:
            image: An RGB array of any size, in 0-255.

        Returns:
            A boolean array of the image's height and width, which is True on the vehicle.
        """
        pixels = as_rgb(image)
        resized = self._engine.prepare(pixels)
        return resize_mask(self._engine.run([resized]).reshape(resized.shape[:2]), pixels.shape[:2])

    def mask_rows(
        self, sightings: Sightings, rows: Sequence[int] | None = None
    ) -> Iterator[Masked | ImageError]:
        """Masks many crops in parallel. A mask that came with the data is used as it is.

        Args:
            sightings: The crops.
            rows: Which of them to mask. The default is all.

        Returns:
            An iterator that gives, for each row, its pixels and mask, or the error that prevented
            them.
        """

        def one(row: int) -> Masked | ImageError:
            try:
                pixels = read_row(sightings, row)
                given = given_mask(sightings, row, pixels.shape[:2])
            except ImageError as error:
                return error
            return Masked(pixels, self.mask(pixels) if given is None else given, given is not None)

        return in_order(one, range(len(sightings)) if rows is None else rows)
