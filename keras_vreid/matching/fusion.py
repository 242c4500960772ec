"""The spatio-temporal model: how vehicles move between cameras, learned without labels."""

import zipfile
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_vreid.atomic import is_marked, output_file
from keras_vreid.data.clocks import Seconds
from keras_vreid.data.joining import require_one_clock
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.vectors import Vectors, as_vectors, unit_vectors
from keras_vreid.errors import InputError, require_choice
from keras_vreid.formats import require_readable
from keras_vreid.matching import fusion_fit
from keras_vreid.matching.gap_ratios import FOLDS
from keras_vreid.matching.gaps import Counts, GapBins
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.tracks import (
    Tracks,
    camera_means,
    cameras_and_times,
    group_tracks,
    track_codes,
)

FusionMode = Literal["default", "paper"]

FUSION_FORMAT = 1
MAX_CAMERAS = 5000


class Evidence(NamedTuple):
    """Two (queries, gallery) arrays, and the score that they make. Higher is more alike.

    By default they are log-odds, and add up. In the paper's mode they are the cosine and
    P(z | same) / P(z), and multiply.
    """

    visual: Vectors
    temporal: Vectors
    score: Vectors


class PlacedTracks(NamedTuple):
    """Tracks in a model's terms: centred unit vectors, and its numbers for the cameras.

    A camera that the model does not know is -1 in `names`. In `cameras`, it is one past the last,
    and so is any track without a time.
    """

    vectors: Vectors
    names: Rows
    cameras: Rows
    times: Seconds
    folds: Rows

    def take(self, tracks: Rows) -> "PlacedTracks":
        return PlacedTracks._make(column[tracks] for column in self)


@dataclass(frozen=True, eq=False)
class SpatioTemporalModel:
    """Weighs a pair's cameras and time gap, z, beside its looks. Make one with `fit` or `load`.

    Attributes:
        mode: "default", or "paper" for the product in the cross-dataset paper.
        fingerprint: The embedding model's, or "" if it is not known.
        cameras: Their names.
        means: What is subtracted from each camera's embeddings. The last is for unknown cameras.
        slope, intercept: Turn a cosine into visual log-odds.
        head_start: The log-odds taken from a pair in one camera, where vehicles look more alike.
        period: The first and the last time in the fit.
        pairs: The pairs of cameras that have a row below, as indices into `cameras`.
        trips: For each pair and gap, roughly how many matches there were beyond chance.
        ratios: P(z | same) / P(z), by fold, pair and gap. A fold leaves out some of the matches,
            and scores exactly those, so that no pair of tracks vouches for itself.
    """

    mode: FusionMode
    fingerprint: str
    cameras: NDArray[np.str_]
    means: Vectors
    slope: float
    intercept: float
    head_start: float
    period: Seconds
    pairs: Rows
    trips: Counts
    ratios: Counts

    @classmethod
    def fit(
        cls,
        embeddings: ArrayLike,
        sightings: Sightings,
        *,
        mode: FusionMode = "default",
        fingerprint: str | None = None,
    ) -> "SpatioTemporalModel":
        """Learns from embeddings, cameras and times. It never reads `vehicle`."""
        require_choice("mode", mode, get_args(FusionMode))
        require_cameras_and_times(sightings)
        return cls.from_tracks(make_tracks(embeddings, sightings, mode), mode, fingerprint)

    @classmethod
    def from_tracks(
        cls, tracks: Tracks, mode: FusionMode, fingerprint: str | None
    ) -> "SpatioTemporalModel":
        usable = np.flatnonzero((tracks.cameras != "") & ~np.isnan(tracks.times))
        names, cameras = np.unique(tracks.cameras[usable].astype(str), return_inverse=True)
        vectors, times = tracks.vectors[usable], tracks.times[usable]
        period = np.array([tracks.starts[usable].min(), tracks.starts[usable].max()])
        means = np.zeros((len(names) + 1, vectors.shape[1]), dtype=np.float32)
        if mode == "paper":
            estimate = fusion_fit.count_best_matches(vectors, cameras, times)
        else:
            means = camera_means(vectors, cameras)
            vectors -= means[cameras]
            folds = fusion_fit.fold_of(tracks.starts[usable], period)
            estimate = fusion_fit.estimate(unit_vectors(vectors), cameras, times, folds)
        return cls(mode, fingerprint or "", names, means, period=period, **estimate._asdict())

    @property
    def bins(self) -> GapBins:
        return GapBins(self.trips.shape[1] // 2)

    @property
    def has_evidence(self) -> bool:
        """Whether the times said anything. If not, every temporal evidence is neutral."""
        return bool((self.ratios != 1).any())

    def score(
        self,
        query_embeddings: ArrayLike,
        queries: Sightings,
        gallery_embeddings: ArrayLike,
        gallery: Sightings,
    ) -> Evidence:
        """Scores sightings, new or not. Unknown cameras and times give no temporal evidence."""
        require_one_clock(queries, gallery)
        sides = (
            make_tracks(query_embeddings, queries, self.mode),
            make_tracks(gallery_embeddings, gallery, self.mode),
        )
        asking, asked = map(self.place, sides)
        evidence = self.weigh(asking.take(sides[0].of_row), asked)
        return self.combine(*(each.take(sides[1].of_row, axis=1) for each in evidence))

    def place(self, tracks: Tracks) -> PlacedTracks:
        if tracks.vectors.shape[1] != self.means.shape[1]:
            raise InputError(
                f"The spatio-temporal model is for an embedding size of {self.means.shape[1]}. "
                f"Received {tracks.vectors.shape[1]}. Fit it again with this model."
            )
        number_of = {name: number for number, name in enumerate(self.cameras.tolist())}
        cameras = np.array([number_of.get(name, len(number_of)) for name in tracks.cameras], int)
        vectors = unit_vectors(tracks.vectors - self.means[cameras])
        names = np.where(cameras < len(number_of), cameras, -1)
        cameras[np.isnan(tracks.times)] = len(number_of)
        folds = fusion_fit.fold_of(tracks.starts, self.period)
        return PlacedTracks(vectors, names, cameras, np.nan_to_num(tracks.times), folds)

    def weigh(self, queries: PlacedTracks, gallery: PlacedTracks) -> tuple[Vectors, Vectors]:
        """Returns the visual and the temporal evidence of each pair of tracks."""
        visual = queries.vectors @ gallery.vectors.T
        visual *= self.slope
        visual += self.intercept
        temporal, (table, row_of) = np.empty_like(visual), self._look_up
        for row, (_, name, camera, time, fold) in enumerate(zip(*queries, strict=True)):
            if name >= 0:
                visual[row, gallery.names == name] -= self.head_start
            # A pair's gaps run from its lower-numbered camera to the other.
            gaps = (gallery.times - time) * np.sign(gallery.cameras - camera)
            folds = ((fold + np.arange(FOLDS)) % len(table))[gallery.folds]
            temporal[row] = table[folds, row_of[camera][gallery.cameras], self.bins.of(gaps)]
        return visual, temporal

    @cached_property
    def _look_up(self) -> tuple[Counts, Rows]:
        # An extra row says nothing, and an extra camera, for the unknown, always leads to it.
        padded = np.pad(self.ratios, ((0, 0), (0, 1), (0, 0)), constant_values=1)
        row_of = np.full((len(self.cameras) + 1,) * 2, len(self.pairs))
        for first, second in (self.pairs.T, self.pairs.T[::-1]):
            row_of[first, second] = np.arange(len(self.pairs))
        return padded if self.mode == "paper" else np.log(padded), row_of

    def combine(self, visual: Vectors, temporal: Vectors) -> Evidence:
        score = visual * temporal if self.mode == "paper" else visual + temporal
        return Evidence(visual, temporal, score)

    def save(self, file: str | Path) -> None:
        """Writes an .npz file."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        with output_file(file, is_marked("ratios.npy")) as staging, staging.open("wb") as stream:
            np.savez_compressed(stream, format=FUSION_FORMAT, **arrays)

    @classmethod
    def load(cls, file: str | Path) -> "SpatioTemporalModel":
        """Reads what `save` wrote. Nothing is unpickled."""
        try:
            with Path(file).open("rb") as stream, np.load(stream, allow_pickle=False) as stored:
                require_readable(file, int(stored["format"]), FUSION_FORMAT)
                arrays = (stored[field.name] for field in fields(cls))
                return cls(*(array if array.ndim else array.item() for array in arrays))
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{file} is damaged, or is not a spatio-temporal model.") from error


def make_tracks(embeddings: ArrayLike, sightings: Sightings, mode: FusionMode) -> Tracks:
    """Returns the units that a mode compares: tracks or, for the paper, single images."""
    units = unit_vectors(as_vectors(embeddings, len(sightings)))
    codes = np.arange(len(units)) if mode == "paper" else track_codes(units, sightings)
    return group_tracks(units, sightings, codes)


def require_cameras_and_times(sightings: Sightings) -> None:
    """Refuses data from which travel between cameras cannot be learned."""
    cameras, times = cameras_and_times(sightings)
    if np.isnan(times).all():
        raise InputError(f"{sightings.source} has no times, and fusion needs them.")
    sightings.require_durations()
    count = len(set(cameras[~np.isnan(times)]) - {""})
    if not 2 <= count <= MAX_CAMERAS:
        raise InputError(
            f"{sightings.source} has times from {count} named camera(s). Fusion learns the travel "
            f"between cameras, and takes from 2 to {MAX_CAMERAS}."
        )
