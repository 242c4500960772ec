"""Works out exactly which sightings a request to erase means, or refuses it as ambiguous."""

import logging
import re
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np

from keras_vreid.data.labels import tidy_label
from keras_vreid.data.sightings import Sightings
from keras_vreid.data.stamps import digest_of_file
from keras_vreid.data.times import Moment
from keras_vreid.errors import InputError
from keras_vreid.gallery.store import Store
from keras_vreid.matching.neighbours import Rows
from keras_vreid.matching.selection import Selection, as_seconds

_UNITS = {
    "s sec second": 1,
    "min minute": 60,
    "h hr hour": 3600,
    "d day": 86_400,
    "w week": 604_800,
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Erasure:
    """A sighting is erased if it meets every part that is given."""

    images: Sightings | None
    vehicles: tuple[str, ...] | None
    cameras: tuple[str, ...] | None
    before: Moment
    older_than: timedelta | str | None

    def __post_init__(self) -> None:
        if all(part is None for part in vars(self).values()):
            raise InputError("Say what to remove: a path, a vehicle, a camera or an age.")

    def ids(self, store: Store) -> Rows:
        """Runs inside a transaction."""
        ids = store.ids(
            Selection(
                _stored_spellings("camera", self.cameras, store),
                until=as_seconds(self.before, "before", store.clock),
            ),
            vehicles=_stored_spellings("vehicle", self.vehicles, store),
            older_than=None if self.older_than is None else time.time() - _seconds(self.older_than),
        )
        return ids if self.images is None else np.intersect1d(ids, _ids_of(self.images, store))


def _seconds(age: timedelta | str) -> float:
    if isinstance(age, timedelta) and age >= timedelta(0):
        return age.total_seconds()
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([a-z]+?)s?", str(age).strip().lower()):
        count, unit = float(match[1]), match[2]
        if unit == "m":
            raise InputError(
                f'`older_than` "{age}" could be minutes or months. Write {count:g}min or '
                f"{round(count * 30.5)}d. Nothing was erased."
            )
        for names, seconds in _UNITS.items():
            if unit in names.split():
                return count * seconds
    raise InputError(f'`older_than` must be like 90min, 12h, 30d or 4w. Received "{age}".')


def _stored_spellings(
    column: str, names: tuple[str, ...] | None, store: Store
) -> tuple[str, ...] | None:
    """A name that is stored only in another case is refused: neither guess is safe."""
    if names is None:
        return None
    stored, in_any_case = defaultdict(list), {}
    for label in store.labels(column):
        stored[tidy_label(label)].append(label)
        in_any_case[tidy_label(label).casefold()] = label
    for name in map(tidy_label, names):
        if name not in stored and (other := in_any_case.get(name.casefold())):
            raise InputError(f'There is no {column} "{name}". Did you mean "{other}"?')
    # An empty name, as from a shell variable that was never set, selects nothing.
    return tuple(label for name in map(tidy_label, names) if name for label in stored.get(name, ()))


def _ids_of(images: Sightings, store: Store) -> Rows:
    """Finds each image by its file or, if that has moved, by its content.

    A path that opens no file may be a stored row's, as its manifest spelled it.
    """
    by_file, by_digest, by_spelling = defaultdict(list), defaultdict(list), defaultdict(list)
    for id_, spelled, file, digest in store.origins():
        by_file[file].append(id_)
        by_digest[digest].append((id_, file))
        by_spelling[spelled].append((id_, file))
    folders = {str(Path(file).parent) for file in by_file if file}
    ids, unknown = [], []
    for row, spelled in enumerate(images.path):
        path = Path(images.file(row)).resolve()
        if path.is_dir():
            raise InputError(
                f"{spelled} is a folder. Give it as DATA, or as `read_sightings(...)`."
            )
        found = by_file.get(str(path), [])
        if not found and path.is_file():
            copies = by_digest.get(digest_of_file(str(path)), [])
            moved = [(id_, file) for id_, file in copies if not Path(file).is_file()]
            found = [id_ for id_, _ in moved or copies]
        if not found:
            alike = by_spelling.get(spelled, [])
            if path.exists() or str(path.parent) in folders or images.row is not None:
                # It names a place of its own, so another folder's file is not what it means.
                alike = [(id_, file) for id_, file in alike if not file]
            if len(files := sorted({file for _, file in alike})) > 1:
                raise InputError(
                    f"{spelled} could be {files[-1]} or {files[-2] or 'a row with no file'}. "
                    "Give its full path. Nothing was erased."
                )
            found = [id_ for id_, _ in alike]
        ids += found
        unknown += [spelled] * (not found)
    if unknown:
        logger.warning(f"{len(unknown)} image(s) are not in the gallery, such as {unknown[0]}.")
    return np.array(ids, dtype=np.int64)
