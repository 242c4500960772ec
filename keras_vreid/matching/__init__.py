"""Ranking and scoring, on arrays and tables."""

from keras_vreid.matching.metrics import Scores, evaluate
from keras_vreid.matching.protocol import evaluate_embeddings
from keras_vreid.matching.similarity import nearest, unit_vectors

__all__ = ["Scores", "evaluate", "evaluate_embeddings", "nearest", "unit_vectors"]
