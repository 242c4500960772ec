"""Functional builders. An embedding model takes RGB images in 0-255 and gives one flat vector."""

from keras_vreid.models.classifier import Classifier
from keras_vreid.models.contract import preprocessing_of
from keras_vreid.models.detr import DETR
from keras_vreid.models.heads import DirectionalHead, Ensemble, PooledHead
from keras_vreid.models.ibn import ResNetIBN
from keras_vreid.models.input_size import with_input_size
from keras_vreid.models.joined import Joined
from keras_vreid.models.parts import trunk_of, trunks_of
from keras_vreid.models.qd_dlf import ADFLN, DDFLN, FDLF, HDFLN, QDDLF, VDFLN, ShortDenseTrunk
from keras_vreid.models.resnet import ResNet
from keras_vreid.models.segmenter import Segmenter
from keras_vreid.models.siamese import Siamese, embedding_model, verification_head
from keras_vreid.models.trunks import build_trunk, list_trunks, register_trunk
from keras_vreid.models.vit import VisionTransformer

__all__ = [
    "ADFLN",
    "DDFLN",
    "DETR",
    "FDLF",
    "HDFLN",
    "QDDLF",
    "VDFLN",
    "Classifier",
    "DirectionalHead",
    "Ensemble",
    "Joined",
    "PooledHead",
    "ResNet",
    "ResNetIBN",
    "Segmenter",
    "ShortDenseTrunk",
    "Siamese",
    "VisionTransformer",
    "build_trunk",
    "embedding_model",
    "list_trunks",
    "preprocessing_of",
    "register_trunk",
    "trunk_of",
    "trunks_of",
    "verification_head",
    "with_input_size",
]
