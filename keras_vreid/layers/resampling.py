"""A mark in a model that says how its images are to be resized."""

import keras

from keras_vreid.layers.base import serializable


@serializable
class BicubicInput(keras.layers.Identity):
    """Changes nothing, but a model that holds it gets its images resized as by Pillow's bicubic.

    Being a layer, it stays with the weights through saving, copying and nesting, and is part of
    the fingerprint. Shapes: (n, h, w, 3) in and out.
    """
