"""ImageNet networks with a new classifier, for the "name that dataset" study."""

import keras
from keras import layers

from keras_vreid.errors import require_choice
from keras_vreid.models.applications import application
from keras_vreid.models.resnet import ResNet

# The paper's two at their published sizes, and one that trains in minutes on a CPU.
INPUT_SIZES = {"resnet18": 96, "inception_v3": 299, "vgg16": 224}


def Classifier(
    classes: int,
    trunk: str = "resnet18",
    *,
    weights: str | None = "imagenet",
    input_size: int | None = None,
) -> keras.Model:
    """Builds a model from RGB images in 0-255 to `classes` logits.

    Args:
        classes: How many there are.
        trunk: "resnet18" (its first three stages), "inception_v3" or "vgg16".
        weights: "imagenet" downloads them once. Or a file of the trunk's weights, or None.
        input_size: The default is the trunk's usual size.

    Returns:
        The classifier that `measure_bias` trains.
    """
    require_choice("trunk", trunk, INPUT_SIZES)
    side = input_size or INPUT_SIZES[trunk]
    images = keras.Input((side, side, 3), name="images")
    if trunk == "resnet18":
        features = ResNet(18, stages=3, input_size=side, weights=weights)(images)
    else:
        prepared = getattr(keras.applications, trunk).preprocess_input(images)
        build = keras.applications.VGG16 if trunk == "vgg16" else keras.applications.InceptionV3
        features = application(build, input_size=side, weights=weights)(prepared)
    logits = layers.Dense(classes, kernel_initializer="zeros", name="classify")
    return keras.Model(images, logits(layers.GlobalAveragePooling2D()(features)), name=trunk)
