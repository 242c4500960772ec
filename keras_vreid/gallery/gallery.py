"""`Gallery` and `vreid gallery`: sightings that are embedded once, and searched for years."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from keras_vreid.data import loading
from keras_vreid.data.embedded import Embedded
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.times import Moment
from keras_vreid.data.vectors import Vectors
from keras_vreid.errors import ImageError, InputError
from keras_vreid.gallery.corpus import StoreCorpus
from keras_vreid.gallery.crops import identify
from keras_vreid.gallery.erasing import Erasure
from keras_vreid.gallery.opening import Location, open_store
from keras_vreid.gallery.store import Crop
from keras_vreid.gallery.switching import embed_again
from keras_vreid.matching.calibration import MOST_FITTED, MatchCalibration
from keras_vreid.matching.results import SearchResult
from keras_vreid.matching.searching import OnePer, search_corpus, select
from keras_vreid.matching.selection import Names, as_names
from keras_vreid.matching.site_fit import SiteFit, fit_site
from keras_vreid.model_choice import AnyModel, ModelChoice, StoredModel
from keras_vreid.progress import progress_bar

if TYPE_CHECKING:
    from keras_vreid.model_choice import Embedder

_ROWS_A_COMMIT, _EMBEDDINGS_A_COMMIT = 2048, 50_000
_MOST_FOR_SITE_FIT = 100_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Added:
    """How many sightings were new, were there already, and could not be read.

    `corrected` counts those that were there already, and came with other labels or columns.
    """

    added: int
    known: int
    skipped: int
    corrected: int = 0


class Gallery:
    """Sightings and their embeddings, in a folder or at a `postgresql://` URL.

    Args:
        location: The folder or URL.
        model: A new gallery keeps a copy of it, and by default of `default`. A gallery that has
            a model uses its copy, and refuses any other.
        create: Whether to start a gallery that does not exist.
        engine: What runs the model, as for `Embedder`.
        precision: Its arithmetic, as for `Embedder`.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder, Gallery(folder) as gallery:
        ...     _ = gallery.add(embeddings=np.eye(3), vehicle=["a", "b", "c"])
        ...     gallery.search(embeddings=np.array([0, 1, 0.2]))[0].matches[0].facts
        {'vehicle': 'b'}
    """

    def __init__(
        self,
        location: Location,
        model: AnyModel | None = None,
        *,
        create: bool = True,
        engine: str = "auto",
        precision: str = "auto",
    ) -> None:
        self._model = ModelChoice.of(model, engine=engine, precision=precision)
        is_named = self._model.model is not None
        if is_named:
            # A mistyped model must not leave an empty gallery behind.
            self._model.load()
        self._store = open_store(location, create)
        self.name = self._store.name
        self._calibration: tuple[int, str, MatchCalibration] | None = None
        if is_named:
            self.use(self._model)

    def __enter__(self) -> Gallery:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the database. A `with` block does this."""
        self._store.close()

    def __len__(self) -> int:
        with self._store.transaction():
            return self._store.count

    def __repr__(self) -> str:
        return f"<Gallery {self.name}>"

    @property
    def embedder(self) -> Embedder:
        """Runs the gallery's model."""
        if self._model.model is None:
            with self._store.transaction():
                self._model = self._choose(self._store.model(with_files=True) or "default")
        return self._model.load()

    @property
    def fingerprint(self) -> str | None:
        """That of the gallery's model, or None if it is empty or holds bare arrays."""
        with self._store.transaction():
            return self._store.setting("fingerprint") or None

    def use(self, model: AnyModel) -> None:
        """Embeds with this model, which must be the gallery's own if it has one."""
        embedder = (chosen := self._choose(model)).load()
        with self._store.transaction():
            self._require(embedder.fingerprint, embedder.features)
        self._model = chosen

    def add(
        self,
        images: Any = None,
        *,
        embeddings: Any = None,
        skip_bad: bool = False,
        **columns: Any,
    ) -> Added:
        """Stores sightings. Once it returns, they outlive a crash or a power cut.

        A crop that is there already, with the same camera and time, only has its labels and
        columns brought up to date.

        Args:
            images: Anything that `Embedder.embed` takes, or stored embeddings.
            embeddings: An array, `Embedded` or an .npz file, to use instead of the model.
            skip_bad: Logs unreadable images and goes on without them.
            **columns: `vehicle`, `camera`, `track`, `time` or any of your own: one value, or one
                for each. They replace the data's.

        Returns:
            How many sightings were `added`, already `known`, `skipped` and `corrected`.
        """
        vectors = None
        if images is not None and embeddings is None and not loading.holds_embeddings(images):
            sightings = loading.read_images(images, skip_bad=skip_bad)
            identity = self.embedder.fingerprint, self.embedder.features
        else:
            given = self._load(images, embeddings, skip_bad)
            sightings, vectors, identity = given.sightings, given.embeddings, self._identity(given)
        sightings = sightings.without_guesses().replace(**_for_each(columns, len(sightings)))
        with self._store.transaction():
            self._require(*identity)
            self._store.require_clock(sightings)
        counts = np.zeros(3, dtype=int)
        total, step = len(sightings), _ROWS_A_COMMIT if vectors is None else _EMBEDDINGS_A_COMMIT
        with progress_bar(total, "Adding", "sighting") as bar:
            for start in range(0, total, step):
                rows = range(start, min(start + step, total))
                crops = dict(_identified(sightings, vectors, rows, skip_bad))
                counts += self._add_part(sightings, vectors, crops, identity, skip_bad)
                bar.update(len(rows))
        added, readable, corrected = counts.tolist()
        if total and not readable:
            raise InputError(f"No image of {sightings.source} can be read.")
        self._store.reindex()
        return Added(added, readable - added, total - readable, corrected)

    def _add_part(
        self,
        sightings: Sightings,
        vectors: Vectors | None,
        crops: dict[int, Crop],
        identity: tuple[str, int],
        skip_bad: bool,
    ) -> tuple[int, int, int]:
        """Stores these rows in one commit. Counts the added, the readable and the corrected."""
        with self._store.transaction():
            known = self._store.known([crop.key for crop in crops.values()])
        fresh = [row for row, crop in crops.items() if crop.key not in known]
        again = [row for row, crop in crops.items() if crop.key in known]
        if vectors is None:
            readable, part = loading.embed_rows(sightings[fresh], self.embedder, skip_bad)
            fresh = [fresh[place] for place in readable]
        else:
            part = Embedded(vectors[fresh], sightings[fresh])
        added = 0
        with self._store.transaction(write=True):
            if changes := self._store.corrections(sightings[again], [crops[r] for r in again]):
                self._store.correct(changes)
            if fresh:
                self._bind(*identity)
                new = [crops[row] for row in fresh]
                added = self._store.insert(part.sightings, new, part.embeddings)
        return added, len(fresh) + len(again), len(changes)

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
            images: The queries: anything that `Embedder.embed` takes, or stored embeddings.
            embeddings: The queries' embeddings, to use instead of the model.
            top: How many matches each gets at most.
            camera: Searches only this camera, or these.
            since: Searches only from this time on.
            until: Searches only before this time.
            one_per: "vehicle" or "track" keeps only the best sighting of each.
            false_match_rate: Drops weak matches, so that this share of absent vehicles gets any.
            calibration: Adds each match's probability. A rate fits one on the gallery by default.
            skip_bad: Logs unreadable images and goes on without them.

        Returns:
            A result for each query. Its `matches` have a `path`, a `score` and `facts`.
        """
        queries = self._load(images, embeddings, skip_bad)
        identity = self._identity(queries)
        if calibration is None and false_match_rate is not None:
            # Before the transaction, which it would hold for seconds.
            calibration = self.calibration()
        elif calibration and self.site_fit and calibration is not self.calibration():
            raise InputError(
                "This gallery has fitted its site, so its scores are not those that the "
                "calibration is for. Pass its own `calibration()`, or use `vreid.search`."
            )
        self._store.reindex()
        with self._store.transaction():
            self._require(*identity)
            return search_corpus(
                corpus := StoreCorpus(self._store),
                [queries],
                select(corpus, camera, since, until),
                top=top,
                one_per=one_per,
                false_match_rate=false_match_rate,
                calibration=calibration,
            )

    def read(
        self,
        *,
        camera: Names = None,
        since: Moment = None,
        until: Moment = None,
        latest: int | None = None,
    ) -> tuple[Sightings, Vectors]:
        """Reads stored sightings back, in the order in which they were added.

        Args:
            camera: Only this camera, or these.
            since: Only from this time on.
            until: Only before this time.
            latest: Only this many, of those added last.

        Returns:
            The rows, and the model's embeddings of them, without any site fit.
        """
        with self._store.transaction():
            ids = self._store.ids(select(StoreCorpus(self._store), camera, since, until))
            ids = ids[-(latest or 0) :]
            return self._store.sightings(ids), self._store.embeddings(ids)

    def cameras(self) -> list[str]:
        """Returns the names of the cameras."""
        with self._store.transaction():
            return sorted(filter(None, self._store.cameras()))

    def calibration(self) -> MatchCalibration:
        """Returns a calibration on the latest sightings, reused until the size changes by 10%."""
        if not (count := len(self)):
            raise InputError(f"{self.name} is empty, so there is nothing to calibrate on.")
        with self._store.transaction():
            generation = self._store.setting("generation") if self._store.site_fit else ""
        kept = self._calibration
        if kept is None or abs(count - kept[0]) > 0.1 * count or kept[1] != generation:
            sightings, vectors = self.read(latest=MOST_FITTED)
            with self._store.transaction():
                vectors = self._store.as_searched(vectors)
            kept = self._calibration = count, generation, MatchCalibration.fit(vectors, sightings)
        return kept[2]

    @property
    def site_fit(self) -> SiteFit | None:
        """What `fit_site` stored, if it has been called."""
        with self._store.transaction():
            return self._store.site_fit

    def fit_site(self) -> SiteFit:
        """Learns what differs between the cameras, from the latest 100,000 stored vectors.

        Every search and later addition then goes through the fit. No image or label is read.
        """
        sightings, vectors = self.read(latest=_MOST_FOR_SITE_FIT)
        if not len(sightings):
            raise InputError(f"{self.name} is empty, so there is nothing to fit.")
        fingerprint, fit = self.fingerprint, fit_site(vectors, sightings)
        with self._store.transaction(write=True):
            self._require(fingerprint or "", vectors.shape[1])
            self._store.set_site_fit(fit)
        self._store.reindex()
        return fit

    def clear_site_fit(self) -> None:
        """Goes back to searching the model's own embeddings."""
        with self._store.transaction(write=True):
            self._store.set_site_fit(None)
        self._store.reindex()

    def remove(
        self,
        *,
        path: Names | Sightings = None,
        vehicle: Names = None,
        camera: Names = None,
        before: Moment = None,
        older_than: timedelta | str | None = None,
        dry_run: bool = False,
    ) -> int:
        """Erases the sightings that meet every condition given.

        The image files are yours, and are left alone.

        Args:
            path: Image files, or `Sightings` that list them. One that has moved since it was
                added is known by its content.
            vehicle: One label, or several.
            camera: One name, or several.
            before: A time, written as the sightings' are.
            older_than: Such as "90min", "12h", "30d" or "4w". It goes by a sighting's date or
                Unix time or, if it has neither, by when it was added.
            dry_run: Only counts them.

        Returns:
            How many sightings meet the conditions.
        """
        images = path if path is None or isinstance(path, Sightings) else Sightings(as_names(path))
        erasure = Erasure(images, as_names(vehicle), as_names(camera), before, older_than)
        if not dry_run:
            return self._store.remove(erasure.ids)
        with self._store.transaction():
            return len(erasure.ids(self._store))

    def rebuild(self, model: AnyModel | None = None) -> None:
        """Builds the index anew. With a model, it first embeds everything again, all or none."""
        if model is not None:
            chosen = self._choose(model)
            embed_again(self._store, chosen.packed(), chosen.load().embed)
            self._model, self._calibration = chosen, None
        with self._store.transaction(write=True):
            self._store.migrate()
        self._store.reindex(anew=True)

    def info(self) -> dict[str, Any]:
        """Returns the count, the model, the count for each camera, and the first and last times."""
        with self._store.transaction():
            model, (cameras, ends) = (
                self._store.model() or StoredModel("", 0),
                self._store.summary(),
            )
            first, last = map(ends.spelled_time, (0, 1)) if len(ends) else (None, None)
            return {
                "gallery": self.name,
                "format": int(self._store.setting("format")),
                "count": self._store.count,
                "model": model.name or None,
                "fingerprint": model.fingerprint or None,
                "features": model.features,
                "site_fit": self._store.site_fit is not None,
                "cameras": cameras,
                "first": first,
                "last": last,
            }

    def _choose(self, model: AnyModel | StoredModel) -> ModelChoice:
        if isinstance(model, ModelChoice):
            return model
        return ModelChoice(model, self._model.engine, self._model.precision)

    def _load(self, images: Any, embeddings: Any, skip_bad: bool) -> Embedded:
        needs_model = embeddings is None and not loading.holds_embeddings(images)
        model = self._choose(self.embedder) if needs_model else replace(self._model)
        return loading.load(images, model, embeddings, skip_bad)

    def _own(self) -> Embedder | StoredModel | None:
        """Returns the stored model or, until there is one, any that was named."""
        return self._store.model() or (None if self._model.model is None else self._model.load())

    def _identity(self, given: Embedded) -> tuple[str, int]:
        """Returns the fingerprint and size of the embeddings. A bare array is taken to be ours."""
        with self._store.transaction():
            own = self._own()
        return given.fingerprint or (own.fingerprint if own else ""), given.features

    def _require(self, fingerprint: str, features: int) -> None:
        if (own := self._own()) and (own.fingerprint, own.features) != (fingerprint, features):
            names = [each or "of unknown origin" for each in (own.fingerprint, fingerprint)]
            raise InputError(
                f"The gallery holds model {names[0]} (size {own.features}), but the model given "
                f"is {names[1]} (size {features}). Leave the model out, or switch with "
                "`vreid gallery rebuild --model`."
            )

    def _bind(self, fingerprint: str, features: int) -> None:
        """Gives a gallery its model, in the transaction that adds its first sightings."""
        self._require(fingerprint, features)
        if self._store.model() is None:
            is_at_hand = self._model.has(fingerprint)
            self._store.set_model(
                self._model.packed(fingerprint)
                if is_at_hand
                else StoredModel(fingerprint, features)
            )


def _for_each(columns: dict[str, Any], count: int) -> dict[str, Any]:
    """Repeats each single value for every row."""
    return {
        name: value
        if isinstance(value, Iterable) and not isinstance(value, str)
        else [value] * count
        for name, value in columns.items()
        if value is not None
    }


def _identified(
    sightings: Sightings, vectors: Vectors | None, rows: range, skip_bad: bool
) -> Iterator[tuple[int, Crop]]:
    for row in rows:
        try:
            yield row, identify(sightings, row, None if vectors is None else vectors[row])
        except ImageError as error:
            if not skip_bad:
                raise
            logger.warning(f"Skipped: {error}")
