"""Ranking and scoring, on arrays and tables."""

from keras_vreid.matching.evaluation import evaluate_embeddings
from keras_vreid.matching.fusion import SpatioTemporalModel
from keras_vreid.matching.metrics import evaluate
from keras_vreid.matching.reranking import expand_queries, rerank
from keras_vreid.matching.routes import learned_routes
from keras_vreid.matching.scores import Scores
from keras_vreid.matching.similarity import unit_vectors

__all__ = [
    "Scores",
    "SpatioTemporalModel",
    "evaluate",
    "evaluate_embeddings",
    "expand_queries",
    "learned_routes",
    "rerank",
    "unit_vectors",
]
