"""The Siamese network: one shared embedding model, with identification and verification heads."""

import keras
from keras import layers

from keras_vreid.errors import InputError
from keras_vreid.layers import SquaredDifference
from keras_vreid.models.contract import embedding_shapes
from keras_vreid.models.heads import PooledHead
from keras_vreid.models.resnet import ResNet


def Siamese(
    num_vehicles: int, trunk: keras.Model | None = None, *, dropout: float = 0.9
) -> keras.Model:
    """Builds a model from two images to `[id_a, id_b, same]`, each a softmax.

    `id_a` and `id_b` are (n, num_vehicles). `same` is (n, 2): different, then the same vehicle.

    Args:
        num_vehicles: How many vehicles the identification heads tell apart.
        trunk: A model from images to a feature map, which is averaged, or to an embedding.
            The default is ImageNet ResNet-50 at 224 x 224, which is downloaded once.
        dropout: The rate before each head.

    Returns:
        The model for training. `embedding_model` takes out the part that embeds.

    Example:
        >>> model = Siamese(10, ResNet(18, stages=2, input_size=64, weights=None))
        >>> model.output_shape
        [(None, 10), (None, 10), (None, 2)]
        >>> embedding_model(model).output_shape
        (None, 128)
    """
    if num_vehicles < 2:
        raise InputError(f"`num_vehicles` must be 2 or more. Received: num_vehicles={num_vehicles}")
    if not isinstance(trunk, keras.Model | None):
        raise InputError(f"`trunk` must be a Keras model, such as ResNet(18). Received {trunk!r}.")
    shared = ResNet(50) if trunk is None else trunk
    if len(shared.outputs[0].shape) == 4:
        shared = PooledHead(shared, neck=False)
    size, values = embedding_shapes(shared)

    images = [keras.Input((*size, 3), name=f"image_{side}") for side in "ab"]
    # One pass over both sides, so that batch normalization treats them alike.
    both = shared(layers.Concatenate(axis=0, name="both_sides")(images))
    embeddings = keras.ops.split(layers.Identity(name="embeddings")(both), 2)
    # One classifier serves both heads: a vehicle's class does not depend on its side.
    identify = _classifier(num_vehicles, "identify")
    identities = [
        layers.Softmax(name=f"id_{side}", dtype="float32")(
            identify(layers.Dropout(dropout, name=f"dropout_{side}")(embedding))
        )
        for side, embedding in zip("ab", embeddings, strict=True)
    ]

    pair = [keras.Input((values,), name=f"embedding_{side}") for side in "ab"]
    squares = layers.Dropout(dropout, name="dropout")(SquaredDifference(name="square")(pair))
    verdict = layers.Softmax(name="verdict", dtype="float32")(_classifier(2, "verify")(squares))
    same = keras.Model(pair, verdict, name="same")(embeddings)
    return keras.Model(images, [*identities, same], name="Siamese")


def is_siamese(model: keras.Model) -> bool:
    """Says whether a model takes two images, and has a shared network and a verification head."""
    if len(getattr(model, "inputs", None) or []) != 2:
        return False
    return sorted(map(_is_verification_head, _nested_models(model))) == [False, True]


def embedding_model(siamese: keras.Model) -> keras.Model:
    """Takes out the network that both sides of a Siamese model share.

    Args:
        siamese: A model built by `Siamese`.

    Returns:
        A model from images to embeddings, which shares its weights.
    """
    head = verification_head(siamese)
    return next(model for model in _nested_models(siamese) if model is not head)


def embedding_network(model: keras.Model) -> keras.Model:
    """Returns the part of any model that embeds: a Siamese model's shared network, or itself."""
    return embedding_model(model) if is_siamese(model) else model


def verification_head(siamese: keras.Model) -> keras.Model:
    """Takes out the part of a Siamese model that judges pairs.

    Args:
        siamese: A model built by `Siamese`.

    Returns:
        A model from two batches of raw embeddings to (n, 2) probabilities: of different vehicles,
        and of the same one.
    """
    if not is_siamese(siamese):
        raise InputError(f"Expected a model built by `Siamese`. Received {siamese!r}.")
    return next(filter(_is_verification_head, _nested_models(siamese)))


def _nested_models(model: keras.Model) -> list[keras.Model]:
    return [layer for layer in model.layers if isinstance(layer, keras.Model)]


def _is_verification_head(model: keras.Model) -> bool:
    return any(isinstance(layer, SquaredDifference) for layer in model.layers)


def _classifier(classes: int, name: str) -> layers.Dense:
    # Small first weights keep an untrained head from upsetting a pretrained trunk.
    initializer = keras.initializers.RandomNormal(stddev=0.001)
    return layers.Dense(classes, kernel_initializer=initializer, name=name)
