"""`Gallery` and `vreid gallery`: sightings that are embedded once, and searched for years."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from keras_vreid.data.sightings import Sightings, spell_time
from keras_vreid.data.times import Moment
from keras_vreid.errors import ImageError, InputError
from keras_vreid.gallery.opening import Location, open_store
from keras_vreid.gallery.selection import Names, Selection, as_names, as_seconds
from keras_vreid.gallery.store import Crop, StoredModel
from keras_vreid.gallery.switching import embed_again
from keras_vreid.inference import packing
from keras_vreid.inference.embedder import Embedder
from keras_vreid.inference.loading import EngineName, Precision
from keras_vreid.matching.calibration import MOST_FITTED, MatchCalibration
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.results import Match, SearchResult
from keras_vreid.matching.searching import OnePer, first_of_each
from keras_vreid.matching.similarity import Vectors
from keras_vreid.progress import progress_bar
from keras_vreid.workflows.embedding import AnyModel
from keras_vreid.workflows.gallery_input import Given, gather
from keras_vreid.zoo.presets import preset_with

_ROWS_A_COMMIT, _EMBEDDINGS_A_COMMIT = 2048, 50_000
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Added:
    """How many sightings were new, were there already, and could not be read."""

    added: int
    known: int
    skipped: int


class Gallery:
    """Sightings and their embeddings, in a folder or at a `postgresql://` URL.

    Args:
        location: The folder or URL.
        model: A new gallery keeps a copy of it, and by default of `default`. A gallery that has
            a model uses its copy, and refuses any other.
        create: Whether to start a gallery that does not exist.
        engine, precision: As for `Embedder`.
    """

    def __init__(
        self,
        location: Location,
        model: AnyModel | None = None,
        *,
        create: bool = True,
        engine: EngineName = "auto",
        precision: Precision = "auto",
    ) -> None:
        self._settings: dict[str, Any] = {"engine": engine, "precision": precision}
        embedder = None if model is None else self._load(model)
        self._embedder: Embedder | None = None
        self._store = open_store(location, create)
        self.name = self._store.name
        self._calibration: tuple[int, MatchCalibration] | None = None
        if embedder is not None:
            self.use(embedder)

    def __enter__(self) -> Gallery:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    def __len__(self) -> int:
        with self._store.transaction():
            return self._store.count

    def __repr__(self) -> str:
        return f"<Gallery {self.name}>"

    @property
    def embedder(self) -> Embedder:
        """Runs the gallery's model."""
        if self._embedder is None:
            with self._store.transaction():
                model = self._store.model(with_files=True)
            self._embedder = (
                packing.unpack(model, **self._settings) if model else self._load("default")
            )
        return self._embedder

    @property
    def fingerprint(self) -> str | None:
        with self._store.transaction():
            return self._store.setting("fingerprint") or None

    def use(self, model: AnyModel) -> None:
        """Embeds with this model, which must be the gallery's own if it has one."""
        embedder = self._load(model)
        with self._store.transaction():
            self._require(embedder.fingerprint, embedder.features)
        self._embedder = embedder

    def add(
        self,
        images: Any = None,
        *,
        embeddings: Any = None,
        vehicle: Any = None,
        camera: Any = None,
        track: Any = None,
        time: Any = None,
        skip_bad: bool = False,
    ) -> Added:
        """Stores sightings. Once it returns, they outlive a crash or a power cut.

        Args:
            images: Anything that `Embedder.embed` takes.
            embeddings: An array, `Embeddings` or an .npz file, to use instead of the model.
            vehicle, camera, track, time: One value, or one for each. They replace the data's.
            skip_bad: Logs unreadable images and goes on without them.
        """
        facts = {"vehicle": vehicle, "camera": camera, "track": track, "time": time}
        given = gather(images, embeddings, facts, skip_bad)
        identity = self._identity(given)
        with self._store.transaction():
            self._require(*identity)
            self._store.require_clock(given.sightings)
        added = skipped = 0
        total = len(given.sightings)
        step = _ROWS_A_COMMIT if given.vectors is None else _EMBEDDINGS_A_COMMIT
        with progress_bar(total, "Adding", "sighting") as bar:
            for start in range(0, total, step):
                rows = range(start, min(start + step, total))
                found = dict(_readable(given.crop, rows, skip_bad))
                with self._store.transaction():
                    known = self._store.known([crop.key for crop in found.values()])
                fresh = [row for row, crop in found.items() if crop.key not in known]
                kept, vectors = given.embed(fresh, lambda: self.embedder, skip_bad)
                skipped += len(rows) - len(found) + len(fresh) - len(kept)
                if kept:
                    with self._store.transaction(write=True):
                        self._bind(*identity)
                        added += self._store.insert(
                            given.sightings[kept], [found[row] for row in kept], vectors
                        )
                bar.update(len(rows))
        if total and skipped == total:
            raise InputError(f"No image of {given.sightings.source} can be read.")
        self._store.reindex()
        return Added(added, total - added - skipped, skipped)

    def search(
        self,
        images: Any = None,
        *,
        embeddings: Any = None,
        top: int = 10,
        camera: Names = None,
        since: Moment = None,
        until: Moment = None,
        one_per: OnePer | None = None,
        false_match_rate: float | None = None,
        calibration: MatchCalibration | None = None,
        skip_bad: bool = False,
    ) -> list[SearchResult]:
        """Returns each query's best matches, leaving out the query's own file.

        Args:
            images, embeddings, skip_bad: The queries, as for `add`.
            top: How many matches each gets at most.
            camera, since, until: Search only these cameras, from one time and before another.
            one_per: "vehicle" or "track" keeps only the best sighting of each.
            false_match_rate: Drops weak matches, so that this share of absent vehicles gets any.
            calibration: Adds each match's probability. A rate fits one on the gallery by default.
        """
        if top < 1:
            raise InputError(f"`top` must be 1 or more. Received {top}.")
        given = gather(images, embeddings, {}, skip_bad)
        identity = self._identity(given)
        rows, vectors = given.embed(
            list(range(len(given.sightings))), lambda: self.embedder, skip_bad
        )
        if calibration is None and false_match_rate is not None:
            calibration = self.calibration()
        self._store.reindex()
        with self._store.transaction():
            self._require(*identity)
            selection, results = Selection.between(camera, since, until, self._store.clock), []
            nearest = [(np.zeros(0, np.int64), np.zeros(0, np.float32))] * len(rows)
            if self._store.count:
                nearest = self._store.nearest(vectors, top + 1, selection)
            for row, vector, found in zip(rows, vectors, nearest, strict=True):
                name, own = given.sightings.path[row] or f"query {row}", given.file(row)
                matches = self._matches(vector, found, own, top, selection, one_per)
                results.append(SearchResult(name, matches, own, given.sightings.facts(row)))
            if calibration is not None:
                size = len(self._store.ids(selection)) if selection else self._store.count
                results = calibration.judge(results, size, false_match_rate, identity[0])
        return results

    def _matches(
        self,
        query: Vectors,
        found: tuple[Rows, Vectors],
        own: str,
        top: int,
        selection: Selection,
        one_per: OnePer | None,
    ) -> list[Match]:
        """Asks for more and more candidates, until enough are left of them."""
        (ids, cosines), asked = found, top + 1
        while True:
            table = self._store.sightings(ids)
            others = np.flatnonzero(table.path != own) if own else np.arange(len(ids))
            kept = first_of_each(table, others, one_per)[:top]
            if len(kept) == top or len(ids) < asked:
                break
            asked *= 4
            ids, cosines = self._store.nearest(query[None], asked, selection)[0]
        return [
            Match(path, round(float(min(cosines[row], 1)), 6), table.path[row], table.facts(row))
            for row, path in zip(kept, self._store.spelled_paths(ids[kept]), strict=True)
        ]

    def read(
        self,
        *,
        camera: Names = None,
        since: Moment = None,
        until: Moment = None,
        latest: int | None = None,
    ) -> tuple[Sightings, Vectors]:
        """Returns sightings and their embeddings, in the order of adding, or only the `latest`."""
        with self._store.transaction():
            ids = self._store.ids(Selection.between(camera, since, until, self._store.clock))[
                -(latest or 0) :
            ]
            return self._store.sightings(ids), self._store.embeddings(ids)

    def calibration(self) -> MatchCalibration:
        """Fits on the latest sightings, and keeps that until the size changes by a tenth."""
        if not (count := len(self)):
            raise InputError(f"{self.name} is empty, so there is nothing to calibrate on.")
        if self._calibration is None or abs(count - self._calibration[0]) > 0.1 * count:
            sightings, vectors = self.read(latest=MOST_FITTED)
            self._calibration = count, MatchCalibration.fit(vectors, sightings)
        return self._calibration[1]

    def remove(
        self,
        *,
        path: Names = None,
        vehicle: Names = None,
        camera: Names = None,
        before: Moment = None,
        older_than: timedelta | str | None = None,
    ) -> int:
        """Erases the sightings that meet every condition given, and returns how many.

        `older_than`, such as "30d", goes by a sighting's date or, if it has none, by when it was
        added. The image files are yours, and are left alone.
        """
        with self._store.transaction():
            until = as_seconds(before, "before", self._store.clock)
        limit = None if older_than is None else time.time() - _seconds(older_than)
        selection = Selection(
            as_names(camera), as_names(vehicle), as_names(path, files=True), None, until, limit
        )
        if not selection:
            raise InputError("Say what to remove: a path, a vehicle, a camera or an age.")
        return self._store.remove(selection)

    def rebuild(self, model: AnyModel | None = None) -> None:
        """Builds the index anew. With a model, it first embeds everything again, all or none."""
        if model is not None:
            embedder = self._load(model)
            embed_again(self._store, packing.pack(embedder), embedder.embed)
            self._embedder, self._calibration = embedder, None
        self._store.reindex(anew=True)

    def info(self) -> dict[str, Any]:
        """Returns the count, the model, the count for each camera, and the first and last times."""
        with self._store.transaction():
            model, clock = self._store.model() or StoredModel("", 0), self._store.clock or "seconds"
            cameras, *ends = self._store.summary()
            first, last = (None if end is None else spell_time(end, clock) for end in ends)
            return {
                "gallery": self.name,
                "format": int(self._store.setting("format")),
                "count": self._store.count,
                "model": model.name or None,
                "fingerprint": model.fingerprint or None,
                "features": model.features,
                "cameras": cameras,
                "first": first,
                "last": last,
            }

    def _load(self, model: AnyModel) -> Embedder:
        return model if isinstance(model, Embedder) else Embedder(model, **self._settings)

    def _identity(self, given: Given) -> tuple[str, int]:
        """Returns the fingerprint and size of the embeddings. A bare array is taken to be ours."""
        if given.vectors is None:
            return self.embedder.fingerprint, self.embedder.features
        with self._store.transaction():
            own = self._embedder or self._store.model()
        return given.fingerprint or (own.fingerprint if own else ""), given.vectors.shape[1]

    def _require(self, fingerprint: str, features: int) -> None:
        if model := self._store.model():
            model.require(fingerprint, features)
        elif self._embedder:
            StoredModel(self._embedder.fingerprint, self._embedder.features).require(
                fingerprint, features
            )

    def _bind(self, fingerprint: str, features: int) -> None:
        """Gives a gallery its model, in the transaction that adds its first sightings."""
        self._require(fingerprint, features)
        if self._store.model() is None:
            if self._embedder is None and (preset := preset_with(fingerprint)):
                self._embedder = self._load(preset)
            self._store.set_model(
                packing.pack(self._embedder)
                if self._embedder
                else StoredModel(fingerprint, features)
            )


def _readable(read: Callable[[int], Crop], rows: range, skip_bad: bool) -> Any:
    for row in rows:
        try:
            yield row, read(row)
        except ImageError as error:
            if not skip_bad:
                raise
            logger.warning(f"Skipped: {error}")


def _seconds(age: timedelta | str) -> float:
    if isinstance(age, timedelta) and age >= timedelta(0):
        return age.total_seconds()
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", str(age)):
        return float(match[1]) * _UNITS[match[2]]
    raise InputError(f'`older_than` must be like 90m, 12h, 30d or 4w. Received "{age}".')
