"""What a search returns."""

from dataclasses import dataclass, field
from typing import Any

from keras_vreid.data.labels import beside
from keras_vreid.data.sightings import Facts


@dataclass(frozen=True)
class Match:
    """An image that a search found.

    Attributes:
        path: As the gallery spells it.
        score: Higher is more alike. Unless re-ranked or fused, it is the cosine with the query.
        file: The path that opens it.
        facts: Its vehicle, camera, track, time and your own columns, where known.
        evidence: With fusion, the `visual` and `temporal` parts of the score, and the `cosine`.
            With a calibration, the `probability` that it is the same vehicle.
    """

    path: str
    score: float
    file: str = field(repr=False)
    facts: Facts = field(default_factory=dict)
    evidence: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class SearchResult:
    """One query, and what was found for it.

    Attributes:
        query: Its path, as you spelled it.
        matches: Best first. Filters or a false match rate may leave none.
        file: The path that opens it.
        facts: Its vehicle, camera, track, time and your own columns, where known.
    """

    query: str
    matches: list[Match]
    file: str = field(repr=False)
    facts: Facts = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Returns the result as `vreid search --json` prints it."""
        matches = [
            beside({"path": m.path, "score": m.score, **m.evidence}, m.facts) for m in self.matches
        ]
        return beside({"query": self.query, "matches": matches}, self.facts)
