"""Groups tracks into vehicles across cameras. It reads `vehicle` only if that is `known`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_vreid.data.clocks import Seconds
from keras_vreid.data.distances import Distances
from keras_vreid.data.labels import Labels, as_labels
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.vectors import Vectors, as_vectors, unit_vectors
from keras_vreid.errors import InputError, suggest
from keras_vreid.matching.answers import Answers
from keras_vreid.matching.fusion import MAX_CAMERAS
from keras_vreid.matching.logistic import Values
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.pairing import ScoredPairs, pair_site
from keras_vreid.matching.site_fit import SiteFit, fit_site
from keras_vreid.matching.tracks import Tracks, cameras_and_times, group_tracks, track_codes
from keras_vreid.traffic import notes
from keras_vreid.traffic.clock_offsets import find_clock_offsets
from keras_vreid.traffic.count_range import count_range
from keras_vreid.traffic.decisions import Decision
from keras_vreid.traffic.joining import choose_links
from keras_vreid.traffic.known import known_column, read_answers
from keras_vreid.traffic.repeats import originals
from keras_vreid.traffic.rules import Rules

MAX_TRACKS = 500_000
LINK_PRECISION = 0.95


@dataclass(frozen=True)
class Linking:
    """Which tracks are one vehicle, and how sure that is.

    Vehicles are numbered from 0, in order of first appearance.

    Attributes:
        is_kept: For each sighting, False if a decision says to ignore it.
        tracks: The kept sightings' tracks, in time order, with clock offsets taken out.
        of_track: Each track's vehicle.
        names: Each vehicle's name, such as v007.
        confidence: For each track, the probability of its weakest link, or NaN if it has none.
        vehicles_range: The fewest and the most vehicles that the evidence allows.
        likely_vehicles: The count if every link that is likelier than not were made. It is
            below `count` where such links were left out to keep the precision.
        notes: Sentences on what limits these figures, and what would help.
        pairs: The candidate pairs of tracks that nobody has decided.
        is_linked: For each of those pairs, whether that link was made.
        confirmed: A number for each track. Known values or decisions join those that share one.
        clock_offsets: The estimated seconds by which a camera's clock is ahead, where it is off.
        utc_offsets: How far each track's own clock was ahead of UTC, or 0 if it has no zone.
        site_fit: The fit that was applied first, if one was asked for.
    """

    is_kept: NDArray[np.bool_]
    tracks: Tracks
    of_track: Rows
    names: Labels
    confidence: Values
    vehicles_range: tuple[int, int]
    likely_vehicles: int
    notes: tuple[str, ...]
    pairs: ScoredPairs
    is_linked: NDArray[np.bool_]
    confirmed: Rows
    clock_offsets: dict[str, float]
    utc_offsets: Seconds
    site_fit: SiteFit | None

    @property
    def vehicles(self) -> Rows:
        """Each sighting's vehicle, or -1 if it was ignored."""
        vehicles = np.full(len(self.is_kept), -1)
        vehicles[self.is_kept] = self.of_track[self.tracks.of_row]
        return vehicles

    @property
    def count(self) -> int:
        """How many vehicles there are, as linked."""
        return int(self.of_track.max()) + 1

    @property
    def is_timed(self) -> bool:
        """Whether the tracks have times."""
        return not np.isnan(self.tracks.times).any()

    def doubts(self, first: Rows, second: Rows) -> Values:
        """For neighbouring tracks of one vehicle, how likely each pair is to be two vehicles.

        It is 0 only where known values or decisions say so.
        """
        # The link between them is no weaker than either one's weakest.
        doubts = (1 - np.maximum(self.confidence[first], self.confidence[second])).clip(1e-6)
        return np.where(self.confirmed[first] == self.confirmed[second], 0, doubts)


class _Site(NamedTuple):
    """Tracks, with what is known of them, and their cameras as places in `names`."""

    tracks: Tracks
    answers: Answers
    names: list[str]
    cameras: Rows
    repeats: int


def link_sightings(
    embeddings: ArrayLike,
    sightings: Sightings,
    *,
    distances: Distances | None = None,
    precision: float = LINK_PRECISION,
    known: str | None = None,
    decisions: Sequence[Decision] = (),
    clock_offsets: Mapping[str, float] | None = None,
    site_fit: bool = False,
) -> Linking:
    """Groups sightings into vehicles by looks and, where there are any, times. It writes nothing.

    Args:
        embeddings: A row for each sighting.
        sightings: Every row needs a camera. Either all have a time, or none does.
        distances: Metres by (from, to), which rule out trips that no vehicle could make.
        precision: Links are made, surest first, while at least this share of the pairs that they
            put together is expected to be right.
        known: A column, such as plates. Rows that share a value are one vehicle, and rows with
            different values are not.
        decisions: A person's answers about single pairs, as `read_decisions` gives them.
        clock_offsets: The seconds by which a camera's clock is known to be ahead.
        site_fit: Removes what differs between the cameras first.

    Returns:
        Each sighting's vehicle, and the range of the count.
    """
    require_linkable(sightings, distances, clock_offsets)
    if not 0 <= precision <= 1:
        raise InputError(f"`precision` must be from 0 to 1. Received {precision}.")
    units, known = unit_vectors(as_vectors(embeddings, len(sightings))), known or None
    known = known and known_column(sightings, known)
    answers, codes, ignored = read_answers(
        sightings, track_codes(units, sightings), known, decisions
    )
    if ignored.all():
        raise InputError(f"The decisions ignore every row of {sightings.source}.")
    if ignored.any():
        units, sightings = units[~ignored], sightings[~ignored]
        codes, answers = codes[~ignored], answers[~ignored]
    sightings = _corrected(sightings, clock_offsets or {})
    fit = fit_site(units, sightings, answers) if site_fit else None
    units = fit.apply(units) if fit else units
    site, is_timed, found = _site(units, sightings, codes, answers), sightings.time is not None, {}
    pairs = pair_site(site.tracks, site.cameras, site.answers)
    if is_timed:
        likely = site.answers.with_links(*pairs.take(pairs.probability > 0.5)[:2])
        seen = site.names, site.cameras, site.tracks.times, likely
        found = find_clock_offsets(*seen, distances or {}, trusted=set(clock_offsets or ()))
    if found:
        site = _site(units, _corrected(sightings, found), codes, answers)
        pairs = pair_site(site.tracks, site.cameras, site.answers)

    tracks, rules = site.tracks, None
    if is_timed:
        spans, sure = (tracks.starts, tracks.ends), pairs.take(pairs.probability > 0.5)
        rules = Rules(site.names, site.cameras, *spans, sure, distances or {})
        pairs = pairs.take(~rules.forbid(pairs.first, pairs.second))
    links = choose_links(pairs, site.cameras, site.answers, rules, precision)
    made = pairs.take(links.made)
    of_track = site.answers.with_links(made.first, made.second)
    count = int(of_track.max()) + 1
    span = count_range(pairs, links, count, site.cameras, site.answers)
    offsets = np.zeros(len(of_track))
    if sightings.utc_offset is not None:
        offsets[tracks.of_row] = sightings.utc_offset
    labels = sightings.vehicle if known == "vehicle" else None
    return Linking(
        is_kept=~ignored,
        tracks=tracks,
        of_track=of_track,
        names=_names(of_track[tracks.of_row], labels, answers),
        confidence=_confidence(made, site.answers),
        vehicles_range=(span.fewest, span.most),
        likely_vehicles=count - len(links.likely) + len(links.made),
        notes=(
            *notes.clock_notes(found, site.names),
            *notes.range_notes(span, site.names, is_timed),
            *notes.repeat_notes(site.repeats),
        ),
        pairs=pairs,
        is_linked=np.isin(np.arange(len(pairs.first)), links.made),
        confirmed=site.answers.groups,
        clock_offsets=found,
        utc_offsets=offsets,
        site_fit=fit,
    )


def _corrected(sightings: Sightings, offsets: Mapping[str, float]) -> Sightings:
    if not offsets or sightings.camera is None:
        return sightings
    seconds = sightings.times.seconds - [offsets.get(name, 0) for name in sightings.camera]
    return sightings.replace(time=sightings.times._replace(seconds=seconds))


def _site(units: Vectors, sightings: Sightings, codes: Rows, answers: Answers) -> _Site:
    """Groups the rows into tracks. A repeated track's rows go to the first, and keep its times."""
    tracks = group_tracks(units, sightings, codes)
    first = originals(tracks)
    first = np.where(answers.merged(tracks.of_row).spoiling(first), np.arange(len(first)), first)
    kept, number = np.unique(first, return_inverse=True)
    if repeats := len(first) - len(kept):
        own = {name: column[kept] for name, column in vars(tracks).items() if name != "of_row"}
        tracks = replace(tracks, of_row=number[tracks.of_row], **own)
    names, cameras = np.unique(tracks.cameras.astype(str), return_inverse=True)
    return _Site(tracks, answers.merged(tracks.of_row), names.tolist(), cameras, repeats)


def _confidence(made: ScoredPairs, answers: Answers) -> Values:
    confidence = np.where(np.bincount(answers.groups)[answers.groups] > 1, 1.0, np.nan)
    for end in (made.first, made.second):
        np.fmin.at(confidence, end, made.probability)
    return confidence


def _names(vehicles: Rows, labels: Labels | None, answers: Answers) -> Labels:
    """A vehicle keeps the user's own label. The others get numbers that no label uses."""
    count, own = vehicles.max() + 1, {}
    if labels is not None:
        rows = np.flatnonzero(answers.is_named & (labels != ""))
        own = dict(zip(vehicles[rows].tolist(), labels[rows], strict=True))
    taken = {name.casefold() for name in own.values()}
    numbered = (f"v{number:0{len(str(count))}d}" for number in range(1, count + len(taken) + 1))
    free = (name for name in numbered if name not in taken)
    return as_labels(own.get(vehicle) or next(free) for vehicle in range(count))


def require_linkable(
    sightings: Sightings,
    distances: Distances | None = None,
    clock_offsets: Mapping[str, float] | None = None,
) -> None:
    """Refuses what cannot be linked, before any image is embedded."""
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
    for name, seconds in (clock_offsets or {}).items():
        if name not in names:
            raise InputError(f'There is no camera "{name}". {suggest(name, sorted(names))}')
        if not np.isfinite(seconds):
            raise InputError(f'The clock offset of "{name}" must be seconds. Received {seconds}.')
    if distances and not any(a in names and b in names for a, b in distances):
        stranger = min({name for pair in distances for name in pair} - names)
        raise InputError(
            f'No distance is between two of the cameras: there is no "{stranger}". '
            f"{suggest(stranger, sorted(names))}"
        )
