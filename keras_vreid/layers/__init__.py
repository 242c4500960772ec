"""Keras layers. They use only `keras.ops`, so they run on TensorFlow and on JAX."""

from keras_vreid.layers.augmentation import (
    RandomCameraResponse,
    RandomColourCast,
    RandomOcclusion,
    RandomResolution,
    RandomViewpoint,
    RandomWindow,
)
from keras_vreid.layers.background import RandomBackground
from keras_vreid.layers.centre_pooling import CentreWeightedPooling
from keras_vreid.layers.context import DotProductContext, InstanceNormalization, Mirror
from keras_vreid.layers.detection import ObjectQueries, SinePositions
from keras_vreid.layers.directional_pooling import (
    AntiDiagonalAveragePooling,
    DiagonalAveragePooling,
    HorizontalAveragePooling,
    VerticalAveragePooling,
)
from keras_vreid.layers.embedding import (
    BatchNormNeck,
    CosineClassifier,
    GeneralizedMeanPooling,
    SquaredDifference,
)
from keras_vreid.layers.familiarity import Familiarity
from keras_vreid.layers.marks import BicubicInput, Tolerance
from keras_vreid.layers.resize import Resize
from keras_vreid.layers.site_correction import SiteCorrection
from keras_vreid.layers.spatial_normalization import SpatialNormalization
from keras_vreid.layers.transformer import LayerScale, PatchTokens, SelfAttention, TokenMap

__all__ = [
    "AntiDiagonalAveragePooling",
    "BatchNormNeck",
    "BicubicInput",
    "CentreWeightedPooling",
    "CosineClassifier",
    "DiagonalAveragePooling",
    "DotProductContext",
    "Familiarity",
    "GeneralizedMeanPooling",
    "HorizontalAveragePooling",
    "InstanceNormalization",
    "LayerScale",
    "Mirror",
    "ObjectQueries",
    "PatchTokens",
    "RandomBackground",
    "RandomCameraResponse",
    "RandomColourCast",
    "RandomOcclusion",
    "RandomResolution",
    "RandomViewpoint",
    "RandomWindow",
    "Resize",
    "SelfAttention",
    "SinePositions",
    "SiteCorrection",
    "SpatialNormalization",
    "SquaredDifference",
    "TokenMap",
    "Tolerance",
    "VerticalAveragePooling",
]
