"""What makes a Keras model an embedding model: RGB in 0-255 in, one flat vector out."""

from collections.abc import Sequence
from typing import Any, get_args

import keras

from keras_vreid.data.images import Preprocessing, Resampling
from keras_vreid.errors import InputError, require_choice
from keras_vreid.internals import all_layers
from keras_vreid.layers.base import Tensor
from keras_vreid.layers.marks import BicubicInput, Tolerance

InputSize = int | tuple[int, int]

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def normalized_input(
    input_size: InputSize, resampling: Resampling = "area"
) -> tuple[Tensor, Tensor]:
    """Returns a model's image input, and that input normalized with ImageNet's statistics."""
    size = (input_size, input_size) if isinstance(input_size, int) else tuple(input_size)
    if len(size) != 2 or min(size) < 32:
        raise InputError(
            "`input_size` must be a side or (height, width), of 32 or more. "
            f"Received: input_size={input_size!r}"
        )
    require_choice("resampling", resampling, get_args(Resampling))
    images = keras.Input((*size, 3), name="images")
    marked = BicubicInput(name="bicubic")(images) if resampling == "bicubic" else images
    return images, keras.layers.Rescaling(
        scale=[1 / (255 * std) for std in IMAGENET_STD],
        offset=[-mean / std for mean, std in zip(IMAGENET_MEAN, IMAGENET_STD, strict=True)],
        name="normalize",
    )(marked)


def preprocessing_of(model: keras.Model) -> Preprocessing:
    """Says how images are resized for a model, so that your own code can do the same.

    Args:
        model: A model that takes images.

    Returns:
        A `Preprocessing`, which is called on an RGB array of any size.

    Example:
        >>> preprocessing_of(keras.Model(*normalized_input(64)))
        Preprocessing(size=(64, 64), resampling='area')
    """
    _, height, width, _ = model.inputs[0].shape
    is_marked = any(isinstance(layer, BicubicInput) for layer in all_layers(model))
    return Preprocessing((height, width), "bicubic" if is_marked else "area")


def tolerance_of(model: keras.Model) -> float | None:
    """Returns the lowest cosine with float32 that the model accepts, if it stores one."""
    marks = [layer for layer in all_layers(model) if isinstance(layer, Tolerance)]
    return max((mark.lowest_cosine for mark in marks), default=None)


def require_task(model: Any, task: str) -> None:
    """Refuses a model whose shapes do not suit the task. A detector may give any outputs."""
    if task == "embedding":
        embedding_shapes(model)
    elif task == "segmentation" and not is_segmenter(model):
        raise InputError(
            "`model` must be a segmenter, from (batch, height, width, 3) to "
            f"(batch, height, width, 1). Received {getattr(model, 'name', model)!r}."
        )


def embedding_shapes(model: Any) -> tuple[tuple[int, int], int]:
    """Returns an embedding model's (height, width) and embedding size, or refuses the model."""
    inputs = [tuple(tensor.shape) for tensor in getattr(model, "inputs", None) or []]
    outputs = [tuple(tensor.shape) for tensor in getattr(model, "outputs", None) or []]
    if len(inputs) == len(outputs) == 1 and None not in inputs[0][1:] + outputs[0][1:]:
        (_, *image), (_, *vector) = inputs[0], outputs[0]
        if len(image) == 3 and image[2] == 3 and len(vector) == 1:
            return (image[0], image[1]), vector[0]
    advice = " For a Siamese model, pass `embedding_model(model)`." if len(inputs) == 2 else ""
    if is_segmenter(model):
        advice = " This is a segmenter: use it with `Masker` or `vreid masks`."
    raise InputError(
        "`model` must be a functional Keras model from images of shape (batch, height, width, 3), "
        "at a fixed size, to embeddings of shape (batch, embedding size). "
        f"Received {type(model).__name__} with inputs {inputs} and outputs {outputs}.{advice}"
    )


def shared_input(networks: Sequence[keras.Model], argument: str) -> Tensor:
    """Returns one image input for embedding models that are to be joined, or refuses them."""
    sizes = {embedding_shapes(network)[0] for network in networks}
    names = [network.name for network in networks]
    if len(sizes) != 1 or len(set(names)) < len(names):
        raise InputError(
            f"`{argument}` must be networks with one input size and distinct names. "
            f"Received {names} with sizes {sorted(sizes)}."
        )
    resamplings = [preprocessing_of(network).resampling for network in networks]
    if len(set(resamplings)) > 1:
        raise InputError(
            f"`{argument}` must be networks whose images are resized alike. "
            f"Received {names} with the resamplings {resamplings}."
        )
    return keras.Input((*sizes.pop(), 3), name="images")


def is_segmenter(model: Any) -> bool:
    """Says whether a model gives one value for each pixel of an RGB image."""
    shapes = [
        tuple(t.shape[1:])
        for side in ("inputs", "outputs")
        for t in getattr(model, side, None) or []
    ]
    size = shapes[0][:2] if shapes else ()
    return None not in size and shapes == [(*size, 3), (*size, 1)]
