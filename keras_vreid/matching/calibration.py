"""Is it the same vehicle? A score's probability, and the threshold for a false-match rate."""

import math
import os
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from keras_vreid.atomic import is_marked, output_file, require_suffix
from keras_vreid.data.labels import label_codes
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.vectors import Vectors, as_vectors, unit_vectors
from keras_vreid.errors import InputError
from keras_vreid.formats import JsonFormat
from keras_vreid.matching.answers import Answers
from keras_vreid.matching.fusion import make_tracks
from keras_vreid.matching.logistic import Values, logistic_step, sigmoid
from keras_vreid.matching.neighbours import Rows, all_neighbours
from keras_vreid.matching.pairing import pair_site
from keras_vreid.matching.results import SearchResult

MOST_FITTED = 20_000

_RIVALS, _MOST_QUERIES, _FEWEST_VEHICLES = 30, 5000, 20
# A rate is established once this many of the data's vehicles would get a false match at it.
_FEWEST_ERRORS = 3
_LIKELY = 0.5


@dataclass(frozen=True)
class MatchCalibration:
    """What scores mean at one site, for one model. Make one with `fit` or `load`.

    Attributes:
        slope, intercept: Turn a cosine into the log-odds of a match, in a gallery of `size`.
        size: The sightings that it was fitted on.
        vehicles: How many vehicles those are, which limits the rates that it can establish.
        rivals: For sample queries, the best scores among other vehicles.
        labelled: False if the vehicles were inferred by linking.
        fingerprint: The embedding model's, or "" if it is not known.
    """

    slope: float
    intercept: float
    size: int
    vehicles: int
    rivals: list[list[float]]
    labelled: bool
    fingerprint: str = ""

    @classmethod
    def fit(
        cls, embeddings: ArrayLike, sightings: Sightings, fingerprint: str | None = None
    ) -> "MatchCalibration":
        """Uses the labelled rows or, where few are labelled, links the sightings itself."""
        units = unit_vectors(as_vectors(embeddings, len(sightings)))
        rows, codes, labelled = _vehicles(units, sightings)
        units, vehicles = units[rows], len(np.unique(codes))
        rivals = all_neighbours(units, _RIVALS, groups=codes).cosines
        matches = _match_cosines(units, codes, sightings[rows].track_codes())
        if vehicles < _FEWEST_VEHICLES or not len(matches):
            raise InputError(
                f"{sightings.source} shows {vehicles} vehicle(s). Calibration needs "
                f"{_FEWEST_VEHICLES} or more, and some of them in two tracks."
            )
        # Far down a ranking, scores all mean "no". The line is fitted where the answer is open.
        floor = float(np.median(rivals[:, 4]))
        sides = matches[matches > floor], rivals[rivals > floor]
        cosines = np.concatenate(sides)
        features = np.stack([np.ones_like(cosines), (cosines - floor) / cosines.std()])
        truth = np.arange(len(cosines)) < len(sides[0])
        line: Values = np.zeros(2)
        for _ in range(30):
            line = logistic_step(line, features, truth, np.zeros(2), np.full(2, 10.0))
        slope = float(line[1] / cosines.std())
        kept = rivals[:: -(-len(rivals) // _MOST_QUERIES)].clip(-1).astype(float).round(4).tolist()
        return cls(
            slope,
            float(line[0] - slope * floor),
            len(rows),
            vehicles,
            kept,
            labelled,
            fingerprint or "",
        )

    def probability(
        self, cosines: ArrayLike, gallery_size: int | None = None
    ) -> NDArray[np.floating]:
        """Returns how likely each is a match. A larger gallery holds more look-alikes."""
        crowd = math.log(max(1, gallery_size or self.size) / self.size)
        return sigmoid(self.slope * np.asarray(cosines) + self.intercept - crowd)

    def lowest_rate(self, gallery_size: int) -> float:
        """Returns the lowest false-match rate that the data can establish for such a gallery."""
        return 1 - (1 - _FEWEST_ERRORS / self.vehicles) ** max(1, gallery_size / self.size)

    def threshold(self, false_match_rate: float, gallery_size: int) -> float:
        """Returns the cosine that this share of absent vehicles' best matches exceed."""
        if not 0 < false_match_rate < 1:
            raise InputError(
                f"`false_match_rate` must be between 0 and 1. Received {false_match_rate}."
            )
        if false_match_rate < (lowest := self.lowest_rate(gallery_size)):
            raise InputError(
                f"A false-match rate of {false_match_rate:g} cannot be established from "
                f"{self.vehicles} vehicles, for a gallery of {gallery_size:,}. The lowest is "
                f"{math.ceil(lowest * 1e4) / 1e4:g}. Calibrate on more, or narrow the search."
            )
        rivals, scale = np.array(self.rivals), max(1, gallery_size) / self.size
        low, high = -1.0, 1.0
        for _ in range(24):
            bar = (low + high) / 2
            above = (rivals > bar).sum(axis=1)
            # A smaller gallery holds each rival by chance. A larger one is like several of ours.
            clear = np.mean((1 - scale) ** above) if scale < 1 else np.mean(above == 0) ** scale
            low, high = (bar, high) if 1 - clear > false_match_rate else (low, bar)
        return high

    def judge(
        self,
        results: list[SearchResult],
        gallery_size: int,
        false_match_rate: float | None,
        fingerprint: str | None,
    ) -> list[SearchResult]:
        """Gives each match its probability and, with a rate, drops the weak ones."""
        if fingerprint and self.fingerprint not in ("", fingerprint):
            raise InputError(
                f"The calibration is for model {self.fingerprint}, not {fingerprint}. Fit it again."
            )
        bar = -2.0 if false_match_rate is None else self.threshold(false_match_rate, gallery_size)
        return [
            replace(
                result,
                matches=[
                    replace(
                        m,
                        evidence={
                            "probability": round(float(self.probability(m.score, gallery_size)), 4)
                        },
                    )
                    for m in result.matches
                    if m.score > bar
                ],
            )
            for result in results
        ]

    def to_json(self) -> bytes:
        return _FORMAT.encode(self)

    def save(self, file: str | os.PathLike[str]) -> None:
        """Writes a .json file. It holds scores only."""
        with calibration_output(file) as staging:
            staging.write_bytes(self.to_json())

    @classmethod
    def load(cls, file: str | os.PathLike[str]) -> "MatchCalibration":
        return _FORMAT.read(Path(file))


_FORMAT = JsonFormat(MatchCalibration, "a calibration")


def calibration_output(file: str | os.PathLike[str]) -> AbstractContextManager[Path]:
    """Yields the path to write a user's file at. It replaces only an earlier calibration."""
    return output_file(require_suffix(file, ".json"), is_marked('"rivals": [['))


def _vehicles(units: Vectors, sightings: Sightings) -> tuple[Rows, Rows, bool]:
    """Returns the rows to fit on, their vehicles' numbers, and whether those were given."""
    if sightings.vehicle is not None:
        rows = np.flatnonzero(sightings.vehicle != "")[-MOST_FITTED:]
        codes = label_codes(sightings.vehicle[rows])
        if _FEWEST_VEHICLES <= codes.max(initial=0) + 1 < len(rows):
            return rows, codes, True
    if sightings.camera is None:
        raise InputError(
            f"{sightings.source} needs vehicle labels, or else cameras, to calibrate on."
        )
    rows = (
        np.arange(len(units))
        if sightings.time is None
        else np.argsort(sightings.time, kind="stable")
    )
    rows = rows[-MOST_FITTED:]
    rows = rows[sightings.camera[rows] != ""]
    return rows, _likely_vehicles(units[rows], sightings[rows]), False


def _likely_vehicles(units: Vectors, sightings: Sightings) -> Rows:
    """Numbers each row's vehicle, by joining the tracks that may well be one."""
    sightings.require_durations()
    tracks = make_tracks(units, sightings, "default")
    answers = Answers.none(len(tracks.vectors))
    pairs = pair_site(tracks, label_codes(tracks.cameras), answers)
    return answers.with_links(*pairs.take(pairs.probability > _LIKELY)[:2])[tracks.of_row]


def _match_cosines(units: Vectors, codes: Rows, tracks: Rows) -> Vectors:
    """Returns the score of each ordered pair of one vehicle, from different tracks."""
    order, found = np.argsort(codes, kind="stable"), []
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        own = np.where(tracks[rows] < 0, -1 - np.arange(len(rows)), tracks[rows])
        found.append((units[rows] @ units[rows].T)[own[:, None] != own])
    return np.concatenate(found)
