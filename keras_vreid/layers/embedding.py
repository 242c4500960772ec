"""Layers that make or compare embeddings."""

from typing import Any

import keras
from keras import ops

from keras_vreid.layers.base import Shape, Tensor, serializable, unit_rows


@serializable
class GeneralizedMeanPooling(keras.layers.Layer):
    """GeM: mean(x^p)^(1/p) over a feature map, with p learned. (n, h, w, c) -> (n, c).

    Args:
        power: The starting p. 1 is average pooling, and large values approach max pooling.

    Example:
        >>> round(float(GeneralizedMeanPooling()(ops.full((1, 4, 4, 1), 2.0))[0, 0]), 4)
        2.0
    """

    def __init__(self, power: float = 3.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if power <= 0:
            raise ValueError(f"`power` must be above 0. Received: power={power!r}")
        self.power = power
        self.input_spec = keras.InputSpec(ndim=4)

    def build(self, input_shape: Shape) -> None:
        initializer = keras.initializers.Constant(self.power)
        self.exponent = self.add_weight((), initializer, name="exponent", autocast=False)

    def call(self, inputs: Tensor) -> Tensor:
        # Cubes overflow float16, and the root has no gradient at zero.
        values = ops.maximum(ops.cast(inputs, self.variable_dtype), 1e-6)
        mean = ops.mean(ops.power(values, self.exponent), axis=(1, 2))
        return ops.cast(ops.power(mean, 1 / self.exponent), self.compute_dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape[0], input_shape[-1]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "power": self.power}


@serializable
class BatchNormNeck(keras.layers.BatchNormalization):
    """Batch normalization without a shift, which centres embeddings for the cosine.

    Shapes: (n, embedding size) in and out.

    Example:
        >>> tuple(BatchNormNeck()(ops.ones((2, 8))).shape)
        (2, 8)
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{"center": False, "momentum": 0.9, "epsilon": 1e-5, **kwargs})


@serializable
class CosineClassifier(keras.layers.Layer):
    """Gives the cosine between an embedding and a learned vector for each class.

    It is the classifier that `training.ArcFace` and `training.CircleSoftmax` need.
    Shapes: (n, embedding size) -> (n, classes).

    Args:
        classes: The number of vehicles in the training data.
        **kwargs: Arguments of `keras.layers.Layer`.

    Example:
        >>> tuple(CosineClassifier(5)(ops.ones((2, 8))).shape)
        (2, 5)
    """

    def __init__(self, classes: int, **kwargs: Any) -> None:
        # The losses multiply cosines by about 64, and their rounding errors too.
        super().__init__(**{"dtype": "float32", **kwargs})
        self.classes = classes
        self.input_spec = keras.InputSpec(ndim=2)

    def build(self, input_shape: Shape) -> None:
        initializer = keras.initializers.RandomNormal(stddev=0.01)
        self.kernel = self.add_weight((self.classes, input_shape[1]), initializer, name="kernel")

    def call(self, inputs: Tensor) -> Tensor:
        return ops.matmul(unit_rows(inputs), ops.transpose(unit_rows(self.kernel)))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape[0], self.classes

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "classes": self.classes}


@serializable
class SeparateNetworks(keras.layers.Concatenate):
    """Concatenates the embeddings of networks that `train` is to train one at a time."""


@serializable
class SquaredDifference(keras.layers.Layer):
    """The Siamese network's square layer: [a, b] -> (a - b)^2, of the same shape as each.

    Example:
        >>> float(SquaredDifference()([ops.ones((1, 1)), ops.full((1, 1), 4.0)])[0, 0])
        9.0
    """

    def call(self, inputs: list[Tensor]) -> Tensor:
        self.compute_output_shape([tuple(side.shape) for side in inputs])
        return ops.square(inputs[0] - inputs[1])

    def compute_output_shape(self, input_shape: list[Shape]) -> Shape:
        sides = [tuple(side)[1:] for side in input_shape if isinstance(side, tuple | list)]
        if len(sides) != 2 or sides[0] != sides[1]:
            raise ValueError(
                "SquaredDifference expects a list of two tensors of one shape. "
                f"Received: input_shape={input_shape}"
            )
        return input_shape[0]
