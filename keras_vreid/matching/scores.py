"""The result of scoring: mAP, CMC and mINP, with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

ApDefinition = Literal["mean", "trapezoid"]

AP_DEFINITIONS = {
    "mean": "mean precision at each match",
    "trapezoid": "trapezoids, as in VeRi's official code",
}
_CMC_RANKS, _RESAMPLES = 50, 1000


class Outcomes(NamedTuple):
    """For each scored query: its place among the queries, its vehicle's code, and how it did."""

    query: NDArray[np.int64]
    vehicle: NDArray[np.int64]
    average_precision: NDArray[np.float64]
    first_rank: NDArray[np.int64]
    inverse_penalty: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: Sequence["Outcomes"]) -> "Outcomes":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """How well queries found their vehicles. Every score is a fraction.

    Attributes:
        outcomes: Each scored query's results, for every draw of the protocol.
        skipped: How many queries had no match in the gallery.
        protocol: What was ranked against what.
        ap: The definition of average precision.
        draws: How many random galleries the scores are the mean of.
        steps: With fusion, the scores before each of its gains.
        by_camera: If asked for, scores by (query camera, gallery camera).
    """

    outcomes: Outcomes
    skipped: int
    protocol: str
    ap: ApDefinition = "mean"
    draws: int = 1
    steps: dict[str, "Scores"] = field(default_factory=dict)
    by_camera: dict[tuple[str, str], "Scores"] = field(default_factory=dict)

    @property
    def mAP(self) -> float:
        """The mean over the queries of their average precision."""
        return float(self.outcomes.average_precision.mean())

    @property
    def cmc(self) -> NDArray[np.float64]:
        """`cmc[k - 1]` is the share of queries with a match in their first k, up to 50."""
        ranks = np.minimum(self.outcomes.first_rank, _CMC_RANKS + 1)
        return np.bincount(ranks, minlength=_CMC_RANKS + 2).cumsum()[1:-1] / len(ranks)

    @property
    def mINP(self) -> float:
        """The mean of matches / rank of the last match."""
        return float(self.outcomes.inverse_penalty.mean())

    @property
    def queries(self) -> int:
        """How many queries were scored."""
        return len(self.outcomes.query) // self.draws

    def __repr__(self) -> str:
        return f"<Scores: mAP {self.mAP:.4f}, rank-1 {self.cmc[0]:.4f}, {self.queries} queries>"

    def intervals(self) -> dict[str, list[float]]:
        """Returns 95% bootstrap intervals. A vehicle's queries are resampled together."""
        each, rng = self.outcomes, np.random.default_rng(0)
        figures = {
            "mAP": each.average_precision,
            "rank1": each.first_rank <= 1,
            "rank5": each.first_rank <= 5,
            "mINP": each.inverse_penalty,
        }
        vehicle = np.unique(each.vehicle, return_inverse=True)[1]
        sums = np.stack([np.bincount(vehicle, x) for x in (None, *figures.values())])
        count = sums.shape[1]
        drawn = (
            np.bincount(rng.integers(count, size=count), None, count) for _ in range(_RESAMPLES)
        )
        totals = np.array([sums @ times for times in drawn])
        bounds = np.percentile(totals[:, 1:] / totals[:, :1], [2.5, 97.5], axis=0)
        return dict(zip(figures, bounds.T.tolist(), strict=True))

    def figures(self) -> dict[str, Any]:
        """Returns the plain numbers."""
        ranks = {f"rank{k}": float(self.cmc[k - 1]) for k in (1, 5, 10)}
        return {"mAP": self.mAP, **ranks, "mINP": self.mINP, "queries": self.queries}

    def to_dict(self) -> dict[str, Any]:
        """Returns the scores as `vreid evaluate --json` prints them."""
        result = self.figures() | {"skipped": self.skipped, "intervals": self.intervals()}
        result |= {"protocol": self.protocol, "ap_definition": AP_DEFINITIONS[self.ap]}
        if self.steps:
            result["steps"] = {name: scores.figures() for name, scores in self.steps.items()}
        if self.by_camera:
            result["by_camera"] = [
                {"query_camera": query, "gallery_camera": gallery, **scores.figures()}
                for (query, gallery), scores in self.by_camera.items()
            ]
        return result
