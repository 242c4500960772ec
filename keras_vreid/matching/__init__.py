"""Ranking and scoring, on arrays and tables."""

from keras_vreid.data.vectors import unit_vectors
from keras_vreid.matching.evaluation import evaluate_embeddings
from keras_vreid.matching.fusion import SpatioTemporalModel
from keras_vreid.matching.metrics import evaluate
from keras_vreid.matching.reranking import expand_queries, rerank
from keras_vreid.matching.routes import learned_routes
from keras_vreid.matching.scores import Scores
from keras_vreid.matching.site_fit import SiteFit, fit_site

__all__ = [
    "Scores",
    "SiteFit",
    "SpatioTemporalModel",
    "evaluate",
    "evaluate_embeddings",
    "expand_queries",
    "fit_site",
    "learned_routes",
    "rerank",
    "unit_vectors",
]
