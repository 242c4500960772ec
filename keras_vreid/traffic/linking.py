"""Groups tracks into vehicles across cameras. It never reads `vehicle`."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_vreid.data.clocks import Seconds
from keras_vreid.data.distances import Distances, both_ways
from keras_vreid.data.labels import Labels, as_labels
from keras_vreid.data.sightings import Sightings
from keras_vreid.errors import InputError, suggest
from keras_vreid.matching.fusion import MAX_CAMERAS, make_tracks
from keras_vreid.matching.fusion_fit import Values
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.pairing import ScoredPairs, pair_tracks
from keras_vreid.matching.tracks import Tracks, cameras_and_times

MAX_TRACKS = 500_000
LINK_PRECISION = 0.93

_LEAST_PROBABILITY = 0.3
_TOP_SPEED, _SHARED_VIEW_METRES, _AT_ONCE_SECONDS = 70.0, 100.0, 1.0
# Two cameras share a view if this many of their sure matches, and this share, are simultaneous.
_FEWEST_SIMULTANEOUS, _LEAST_SIMULTANEOUS_SHARE = 5, 0.25


@dataclass(frozen=True)
class Linking:
    """Vehicles are numbered from 0, in order of first appearance.

    Attributes:
        tracks: The sightings' tracks, in time order.
        of_track: Each track's vehicle.
        confidence: For each track, the probability of its weakest link, or NaN if it has none.
        likely_vehicles: The count if every link that is likelier than not were made. It is
            below `count` where such links were left out to keep the precision.
        utc_offsets: How far each track's own clock was ahead of UTC, or 0 if it has no zone.
    """

    tracks: Tracks
    of_track: Rows
    confidence: Values
    likely_vehicles: int
    utc_offsets: Seconds
    pairs: ScoredPairs
    is_linked: NDArray[np.bool_]
    vehicles_range: tuple[int, int]
    notes: tuple[str, ...]
    clock_offsets: dict[str, float]

    @property
    def is_timed(self) -> bool:
        return not np.isnan(self.tracks.times).any()

    @property
    def names(self) -> Labels:
        """Each vehicle's name, such as v007."""
        digits = len(str(self.count))
        return as_labels(f"v{number + 1:0{digits}d}" for number in range(self.count))

    def doubts(self, first: Rows, second: Rows) -> Values:
        """For pairs of one vehicle's tracks, how likely each is to be two vehicles after all."""
        return 1 - np.maximum(self.confidence[first], self.confidence[second])

    @property
    def vehicles(self) -> Rows:
        """Each sighting's vehicle."""
        return self.of_track[self.tracks.of_row]

    @property
    def count(self) -> int:
        return int(self.of_track.max()) + 1


def link_sightings(
    embeddings: ArrayLike,
    sightings: Sightings,
    *,
    distances: Distances | None = None,
    precision: float = LINK_PRECISION,
) -> Linking:
    """Links by looks and, where there are any, times.

    Args:
        embeddings: A row for each sighting.
        sightings: Every row needs a camera. Either all have a time, or none does.
        distances: Metres by (from, to), which rule out trips that no vehicle could make.
        precision: Links are made, surest first, while at least this share of the pairs that they
            put together is expected to be right.
    """
    require_linkable(sightings, distances)
    if not 0 <= precision <= 1:
        raise InputError(f"`precision` must be from 0 to 1. Received {precision}.")
    tracks = make_tracks(embeddings, sightings, "default")
    cameras = np.unique(tracks.cameras.astype(str), return_inverse=True)[1]
    is_timed = not np.isnan(tracks.times).any()
    pairs = pair_tracks(tracks.vectors, cameras, tracks.starts if is_timed else None)
    ends = tracks.starts.copy()
    np.fmax.at(ends, tracks.of_row, cameras_and_times(sightings)[1])
    rules = _Rules(tracks, ends, pairs, both_ways(distances or {}))
    roots, confidence = _join(pairs, rules, precision)
    _, first, codes = np.unique(roots, return_index=True, return_inverse=True)
    likely = _join(
        ScoredPairs._make(column[pairs.probability > 0.5] for column in pairs), rules, 0
    )[0]
    of_track = np.argsort(np.argsort(first))[codes]
    offsets = np.zeros(len(of_track))
    if sightings.utc_offset is not None:
        offsets[tracks.of_row] = sightings.utc_offset
    fewest = min(len(np.unique(likely)), len(first))
    is_linked = (roots[pairs.first] == roots[pairs.second]) & (pairs.probability > 0.3)
    span = fewest, len(first)
    return Linking(tracks, of_track, confidence, fewest, offsets, pairs, is_linked, span, (), {})


def require_linkable(sightings: Sightings, distances: Distances | None) -> None:
    cameras, times = cameras_and_times(sightings)
    if sightings.camera is None:
        raise InputError(f"{sightings.source} has no `camera` column, which linking needs.")
    for name, missing in (("camera", cameras == ""), ("time", np.isnan(times))):
        if missing.any() and not missing.all():
            raise InputError(
                f"{sightings.place(int(missing.argmax()))}: "
                f"`{name}` is empty ({missing.sum()} such "
                "row(s)). Linking needs it in every row. Fill it in, or leave those rows out."
            )
    if len(sightings) > MAX_TRACKS:
        codes = sightings.track_codes()
        if len(np.unique(codes[codes >= 0])) + np.sum(codes < 0) > MAX_TRACKS:
            raise InputError(
                f"{sightings.source} has over {MAX_TRACKS:,} tracks, counting each row that has "
                "no `track` as one. Link a period at a time."
            )
    sightings.require_durations()
    if len(names := set(cameras)) > MAX_CAMERAS:
        raise InputError(
            f"{sightings.source} has over {MAX_CAMERAS} cameras, the limit for linking."
        )
    if distances and not any(a in names and b in names for a, b in distances):
        stranger = min({name for pair in distances for name in pair} - names)
        raise InputError(
            f'No distance is between two of the cameras: there is no "{stranger}". '
            f"{suggest(stranger, sorted(names))}"
        )


class _Rules:
    """Says which tracks cannot be one vehicle, however alike they look."""

    def __init__(
        self, tracks: Tracks, ends: Seconds, pairs: ScoredPairs, distances: Distances
    ) -> None:
        self.cameras, self._starts, self._ends = (
            tracks.cameras,
            tracks.starts.tolist(),
            ends.tolist(),
        )
        sure, simultaneous = Counter[frozenset[str]](), Counter[frozenset[str]]()
        for one, other in zip(*(end[pairs.probability > 0.9] for end in pairs[:2]), strict=True):
            sure[key := frozenset(self.cameras[[one, other]])] += 1
            simultaneous[key] += self._gap(one, other) < _AT_ONCE_SECONDS
        self._distances = distances
        self._shared_views = {
            key
            for key, count in simultaneous.items()
            if count >= max(_FEWEST_SIMULTANEOUS, _LEAST_SIMULTANEOUS_SHARE * sure[key])
        }

    def _gap(self, earlier: int, later: int) -> float:
        return self._starts[later] - self._ends[earlier]

    def forbid(self, one: int, other: int) -> bool:
        earlier, later = sorted((one, other))
        gap, route = self._gap(earlier, later), (self.cameras[earlier], self.cameras[later])
        if route[0] == route[1]:
            # Without times, the gap is NaN: a second pass cannot be told from a look-alike.
            return not gap > 0
        if (metres := self._distances.get(route)) is not None:
            return (
                metres > _SHARED_VIEW_METRES and gap < (metres - _SHARED_VIEW_METRES) / _TOP_SPEED
            )
        return gap < _AT_ONCE_SECONDS and frozenset(route) not in self._shared_views


def _join(pairs: ScoredPairs, rules: _Rules, link_precision: float) -> tuple[Rows, Values]:
    """Returns each track's group, and the probability of its weakest link."""
    count = len(rules.cameras)
    group, members = list(range(count)), [[track] for track in range(count)]
    # For each group: how many of its ordered pairs, each track with itself included, are right.
    right, confidence = [1.0] * count, np.full(count, np.nan)
    expected = made = 0.0
    order = np.flatnonzero(pairs.probability >= _LEAST_PROBABILITY)
    order = order[np.argsort(-pairs.probability[order], kind="stable")]
    for one, other, probability in zip(*(column[order].tolist() for column in pairs), strict=True):
        large, small = sorted((group[one], group[other]), key=lambda each: -len(members[each]))
        if large == small or any(
            rules.forbid(a, b) for a in members[large] for b in members[small]
        ):
            continue
        added = len(members[large]) * len(members[small])
        added_right = probability * right[large] * right[small] / added
        if expected + added_right < link_precision * (made + added):
            break
        expected, made = expected + added_right, made + added
        right[large] += right[small] + 2 * added_right
        for track in members[small]:
            group[track] = large
        members[large] += members[small]
        confidence[[one, other]] = probability
    return np.array(group), confidence
