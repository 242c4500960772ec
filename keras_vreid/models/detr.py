"""DETR, the detector of Carion et al. (2020), on our ResNet-50."""

from pathlib import Path

import keras
from keras import layers, ops
from safetensors import SafetensorError
from safetensors.numpy import load_file

from keras_vreid.errors import InputError
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.detection import ObjectQueries, SinePositions
from keras_vreid.models.contract import InputSize
from keras_vreid.models.resnet import ResNet
from keras_vreid.models.timm_weights import TORCH_NAMES

_WIDTH, _HEADS, _HIDDEN, _DEPTH, _QUERIES, _CLASSES = 256, 8, 2048, 6, 100, 92
_TRUNK_PREFIX = "model.backbone.conv_encoder.model."


def DETR(input_size: InputSize = (480, 640), *, weights: str | Path | None = None) -> keras.Model:
    """Builds a detector from RGB images in 0-255 to 100 candidate objects each.

    A candidate has 96 values: its box's middle, width and height, as shares of the image, then the
    probabilities of COCO's 91 category ids and of "no object".

    Args:
        input_size: A side, or (height, width). The same weights serve every size.
        weights: The `model.safetensors` of facebook/detr-resnet-50, or None.

    Returns:
        A model with outputs of shape (batch, 100, 96). `Detector` turns those into boxes.
    """
    trunk = ResNet(50, input_size=input_size, weights=None)
    features = layers.Conv2D(_WIDTH, 1, name="model.input_projection")(trunk.output)
    positions = SinePositions(name="positions")(features)
    tokens = layers.Reshape((-1, _WIDTH), name="tokens")(features)
    for block in range(_DEPTH):
        name, placed = f"model.encoder.layers.{block}", tokens + positions
        tokens = _attend(tokens, placed, placed, tokens, f"{name}.self_attn")
        tokens = _feed_forward(tokens, name)

    queries = ObjectQueries(_QUERIES, name="model.query_position_embeddings")(tokens)
    objects, placed_tokens = ops.zeros_like(queries), tokens + positions
    for block in range(_DEPTH):
        name, placed = f"model.decoder.layers.{block}", objects + queries
        objects = _attend(objects, placed, placed, objects, f"{name}.self_attn")
        objects = _attend(objects, objects + queries, placed_tokens, tokens, f"{name}.encoder_attn")
        objects = _feed_forward(objects, name)
    boxes = objects = _normalize(objects, "model.decoder.layernorm")

    for number, step in enumerate([(_WIDTH, "relu"), (_WIDTH, "relu"), (4, "sigmoid")]):
        boxes = layers.Dense(*step, name=f"bbox_predictor.layers.{number}")(boxes)
    classes = layers.Dense(_CLASSES, "softmax", name="class_labels_classifier")(objects)
    model = keras.Model(trunk.input, layers.Concatenate()([boxes, classes]), name="detr")
    if weights is not None:
        _load_weights(model, trunk, weights)
    return model


def _attend(residual: Tensor, query: Tensor, key: Tensor, value: Tensor, name: str) -> Tensor:
    def heads(x: Tensor, part: str) -> Tensor:
        x = layers.Dense(_WIDTH, name=f"{name}.{part}_proj")(x)
        return layers.Permute((2, 1, 3))(layers.Reshape((-1, _HEADS, _WIDTH // _HEADS))(x))

    scaled = heads(query, "q") * (_WIDTH // _HEADS) ** -0.5
    attention = ops.softmax(ops.matmul(scaled, ops.swapaxes(heads(key, "k"), 2, 3)))
    mixed = layers.Permute((2, 1, 3))(ops.matmul(attention, heads(value, "v")))
    update = layers.Dense(_WIDTH, name=f"{name}.out_proj")(layers.Reshape((-1, _WIDTH))(mixed))
    return _normalize(residual + update, f"{name}_layer_norm")


def _feed_forward(x: Tensor, name: str) -> Tensor:
    hidden = layers.Dense(_HIDDEN, "relu", name=f"{name}.fc1")(x)
    update = layers.Dense(_WIDTH, name=f"{name}.fc2")(hidden)
    return _normalize(x + update, f"{name}.final_layer_norm")


def _normalize(x: Tensor, name: str) -> Tensor:
    return layers.LayerNormalization(epsilon=1e-5, name=name)(x)


def _load_weights(model: keras.Model, trunk: keras.Model, file: str | Path) -> None:
    """Fills every weight. The layers have the checkpoint's names."""
    try:
        tensors = load_file(file)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{file} cannot be read as a safetensors file: {error}") from error
    in_trunk = {layer.name for layer in trunk.layers}
    for layer in model.layers:
        name = layer.name
        if name in in_trunk:
            name = _TRUNK_PREFIX + name.replace("_", ".")
        for weight in layer.weights:
            value = tensors.get(key := f"{name}.{TORCH_NAMES[weight.name]}")
            if value is not None and isinstance(layer, layers.Conv2D | layers.Dense):
                value = value.transpose(2, 3, 1, 0) if value.ndim == 4 else value.T
            if value is None or value.shape != tuple(weight.shape):
                raise InputError(
                    f"{file} is not DETR with a ResNet-50: {key} is missing or differs."
                )
            weight.assign(value)
