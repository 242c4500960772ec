"""Parts for `model.fit`: datasets, losses and a scoring callback, and the recipes built on them."""

from .backgrounds import backgrounds_from_crops as backgrounds_from_crops
from .backgrounds import backgrounds_from_scenes as backgrounds_from_scenes
from .callbacks import RetrievalScores as RetrievalScores
from .datasets import identity_dataset as identity_dataset
from .datasets import image_dataset as image_dataset
from .datasets import pair_dataset as pair_dataset
from .hardware import training_copy as training_copy
from .losses import ArcFace as ArcFace
from .losses import Circle as Circle
from .losses import CircleSoftmax as CircleSoftmax
from .losses import Contrastive as Contrastive
from .losses import HardTriplet as HardTriplet
from .losses import Identification as Identification
from .recipe import Recipe as Recipe
from .recipe import load_recipe as load_recipe
from .recipe_files import list_recipes as list_recipes
