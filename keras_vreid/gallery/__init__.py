"""`Gallery`, its two stores and its index."""

from keras_vreid.gallery.gallery import Gallery

__all__ = ["Gallery"]
