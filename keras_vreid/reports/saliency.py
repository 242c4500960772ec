"""Where in a crop its score against another comes from, by Layer-CAM from tf-keras-vis."""

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import cv2
import keras
import numpy as np
from numpy.typing import NDArray

from keras_vreid.errors import InputError
from keras_vreid.inference.engine import Batch
from keras_vreid.internals import origin, replay
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.context import Mirror
from keras_vreid.layers.directional_pooling import POOLINGS
from keras_vreid.layers.familiarity import Familiarity
from keras_vreid.layers.site_correction import SiteCorrection
from keras_vreid.models.copying import with_precision

# A map with fewer cells a side than this says too little about where things are.
_FEWEST_CELLS = 7
_DIRECTIONS = {"H": "horizontal", "V": "vertical", "D": "diagonal", "A": "anti-diagonal"}


class _Path(NamedTuple):
    """What lies between the image and a tensor.

    Attributes:
        last_maps: The id of the last feature map on each way there.
        is_mirrored: Whether the image was flipped.
        is_undirected: Whether some way passes no directional pooling.
    """

    last_maps: frozenset[int] = frozenset()
    is_mirrored: bool = False
    is_undirected: bool = False

    @classmethod
    def joined(cls, paths: Iterable["_Path | None"]) -> "_Path":
        maps, mirrored, undirected = zip(*(path or cls() for path in paths), strict=True)
        return cls(frozenset().union(*maps), any(mirrored), any(undirected))


class _WithLength(keras.layers.Layer):
    """Changes no value, but lets a normalized vector's gradient grow with its input's length.

    Otherwise the regions' parts of a score would add up to zero, and not to the score.
    """

    def call(self, pair: list[Tensor]) -> Tensor:
        normalized, vectors = pair
        length = keras.ops.sqrt(keras.ops.sum(vectors * vectors, axis=-1, keepdims=True) + 1e-24)
        return normalized * length / keras.ops.stop_gradient(length)


class Saliency:
    """Lays a model out flat, as tf-keras-vis needs, with a tap on the last map of each branch."""

    def __init__(self, model: keras.Model) -> None:
        if keras.backend.backend() != "tensorflow":
            raise InputError("Explaining needs the TensorFlow backend. Unset KERAS_BACKEND.")
        self._taps: dict[int, Tensor] = {}
        self._widths: dict[str, int] = {}
        images = keras.Input(model.inputs[0].shape[1:])
        self._paths = {id(images): _Path(is_undirected=True)}
        copy = with_precision(model, "float32")
        output = keras.tree.flatten(replay(copy, images, self._apply))[0]
        self._model, self._end = keras.Model(images, output), self._paths[id(output)]

    def embed(self, images: Batch) -> Batch:
        return np.asarray(self._model(images, training=False))

    def maps(self, images: Batch, targets: Batch) -> NDArray[np.float32]:
        """Returns, at the input's size, what each region adds to its image's dot with a target."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            from tf_keras_vis.layercam import Layercam

        total = np.zeros(images.shape[:3], dtype=np.float32)
        for original in sorted(self._end.last_maps, key=list(self._taps).index):
            cells = Layercam(self._model)(
                lambda embeddings: keras.ops.sum(embeddings * targets, axis=1),
                images,
                penultimate_layer=origin(self._taps[original])[0],
                seek_penultimate_conv_layer=False,
                # Negative gradients are kept: they mark what tells the two apart.
                gradient_modifier=None,
                activation_modifier=None,
                expand_cam=False,
                normalize_cam=False,
            )
            for whole, own in zip(total, cells, strict=True):
                own = own[:, ::-1] if self._paths[original].is_mirrored else own
                # Blurred, because overlapping max pooling hands a region's part to single cells.
                spread = cv2.GaussianBlur(np.ascontiguousarray(own), (3, 3), 0.75)
                whole += own.size * cv2.resize(spread, whole.shape[::-1])
        return total

    def shares(self, products: Batch) -> dict[str, float]:
        """Splits a cosine, given as its terms, among the directions that the embedding joins."""
        if self._end.is_undirected:
            return {}
        if len(self._widths) == 1:
            return dict.fromkeys(self._widths, float(products.sum()))
        if sum(self._widths.values()) != len(products):
            return {}
        parts = np.split(products, np.cumsum(list(self._widths.values()))[:-1])
        return {name: float(part.sum()) for name, part in zip(self._widths, parts, strict=True)}

    def _apply(self, operation: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(operation, keras.Function | keras.Sequential):
            return replay(operation, inputs, self._apply)
        path = _Path.joined(
            self._paths.get(id(each)) for each in keras.tree.flatten([inputs, arguments, options])
        )
        is_of_vehicle = self._is_map(inputs) and not isinstance(operation, Familiarity)
        if is_of_vehicle and not self._is_map(
            operation.compute_output_spec(inputs, *arguments, **options)
        ):
            if id(inputs) not in self._taps:
                self._taps[id(inputs)] = keras.layers.Identity(dtype="float32")(inputs)
            # A transformer's patches are a map too, but its tokens become another one later.
            path = path._replace(last_maps=frozenset([id(inputs)]))
            inputs = self._taps[id(inputs)]
        outputs = operation(inputs, *arguments, **options)
        if isinstance(operation, keras.layers.UnitNormalization | SiteCorrection):
            outputs = _WithLength(dtype="float32")([outputs, inputs])
        if isinstance(operation, keras.layers.Layer):
            # Nested models may use the same names, which one flat model may not.
            operation.name = f"layer_{id(operation)}"
        if isinstance(operation, Mirror):
            path = path._replace(is_mirrored=not path.is_mirrored)
        if isinstance(operation, (Familiarity, *POOLINGS.values())):
            path = path._replace(is_undirected=False)
        for letter, kind in POOLINGS.items():
            if type(operation) is kind:
                self._widths[_DIRECTIONS[letter]] = outputs.shape[1] * outputs.shape[2]
        self._paths |= dict.fromkeys(map(id, keras.tree.flatten(outputs)), path)
        return outputs

    def _is_map(self, tensor: Any) -> bool:
        shape = getattr(tensor, "shape", ())
        return len(shape) == 4 and min(shape[1:3]) >= _FEWEST_CELLS
