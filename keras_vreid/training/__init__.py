"""Parts for `model.fit`: datasets, losses and a scoring callback, and the recipes built on them."""

from keras_vreid.training.backgrounds import backgrounds_from_crops, backgrounds_from_scenes
from keras_vreid.training.callbacks import RetrievalScores
from keras_vreid.training.datasets import identity_dataset, image_dataset, pair_dataset
from keras_vreid.training.hardware import training_copy
from keras_vreid.training.losses import Contrastive, HardTriplet, Identification
from keras_vreid.training.recipe import Recipe, list_recipes, load_recipe

__all__ = [
    "Contrastive",
    "HardTriplet",
    "Identification",
    "Recipe",
    "RetrievalScores",
    "backgrounds_from_crops",
    "backgrounds_from_scenes",
    "identity_dataset",
    "image_dataset",
    "list_recipes",
    "load_recipe",
    "pair_dataset",
    "training_copy",
]
