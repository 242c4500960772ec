"""A penalty that keeps a pretrained network's features from drifting while it is fine-tuned."""

from typing import Any

import keras
from keras import ops

from keras_vreid.errors import InputError
from keras_vreid.internals import replay
from keras_vreid.layers.base import Shape, Tensor, serializable


@serializable
class Drift(keras.layers.Layer):
    """Runs a network beside `start`, a copy of it that stays frozen.

    Shapes: images -> the network's embeddings, and (n,) drifts. An image's drift is the mean
    cosine distance between the two networks' last feature maps, cell by cell.
    """

    def __init__(self, network: keras.Model, start: keras.Model, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.network, self.start = network, start
        self.start.trainable = False
        self.built = True

    def call(self, images: Tensor, training: bool = False) -> tuple[Tensor, Tensor]:
        embeddings, maps = _with_last_maps(self.network, images)
        if not maps:
            raise InputError("`loss.drift` needs a model that has a feature map.")
        distances = [
            1 + ops.mean(keras.losses.cosine_similarity(ops.stop_gradient(start), now), (1, 2))
            for start, now in zip(_with_last_maps(self.start, images)[1], maps, strict=True)
        ]
        return embeddings, sum(distances) / len(distances)

    def compute_output_shape(self, input_shape: Shape) -> tuple[Shape, Shape]:
        return (input_shape[0], self.network.outputs[0].shape[1]), input_shape[:1]

    def get_config(self) -> dict[str, Any]:
        networks = {"network": self.network, "start": self.start}
        return super().get_config() | keras.saving.serialize_keras_object(networks)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Drift":
        return cls(**keras.saving.deserialize_keras_object(config))


def _with_last_maps(network: keras.Model, images: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Returns the embeddings, and the last feature map of the network or of each that it joins."""
    nested: list[Tensor] = []
    own: list[Tensor] = []

    def apply(operation: Any, inputs: Any, *arguments: Any, **options: Any) -> Any:
        if isinstance(operation, keras.Function | keras.Sequential):
            outputs, maps = _with_last_maps(operation, inputs)
            nested.extend(maps)
            return outputs
        outputs = operation(inputs, *arguments, **options)
        shape: tuple[int, ...] = getattr(outputs, "shape", ())
        if len(shape) == 4 and shape[-1] > images.shape[-1]:
            own[:] = [outputs]
        return outputs

    embeddings = keras.tree.flatten(replay(network, images, apply))[0]
    return embeddings, nested + [ops.cast(cells, "float32") for cells in own]
