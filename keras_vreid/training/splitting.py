"""Divides sightings into training and validation, and refuses data that cannot train."""

import hashlib
import logging
from dataclasses import dataclass

import numpy as np

from keras_vreid.data.images import read_row
from keras_vreid.data.labels import label_codes
from keras_vreid.data.masks import given_mask
from keras_vreid.data.sightings import Sightings, rows_by_code
from keras_vreid.errors import ImageError, InputError
from keras_vreid.matching.protocol import has_matches
from keras_vreid.progress import progress_bar
from keras_vreid.threads import in_order
from keras_vreid.training.recipe import Recipe

# More than this slows every epoch, and hardly sharpens the choice of the best one.
_MAX_HELD_OUT_IMAGES = 3000
# Among fewer, nearly any model finds every match, and no epoch can beat the start.
_ENOUGH_HELD_OUT_VEHICLES = 15
_NO_VALIDATION = 'To train without validation, set `keep = "last"` and `hold_out = 0`.'

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingData:
    """The rows to fit and to score, and a hash of their pixels and labels."""

    train: Sightings
    val: Sightings | None
    fingerprint: str

    @property
    def vehicles(self) -> int:
        return len(set(self.train.require_vehicles("training")))


def prepare(sightings: Sightings, recipe: Recipe, *, skip_bad: bool = False) -> TrainingData:
    """Reads every image once, so that a bad one stops the run before it starts, and splits."""
    usable = sightings.require_vehicles("training") != ""
    if not usable.all():
        logger.info(f"Leaving out {np.sum(~usable)} image(s) with no vehicle label.")
    if sightings.split is not None:
        # Queries and galleries are for reporting: they neither train nor choose the weights.
        usable &= np.isin(sightings.split, ("train", "val", ""))
    sightings = sightings[usable]
    _require_trainable(sightings)
    sightings, fingerprint = _read_all(sightings, skip_bad, recipe.augment.background > 0)
    is_val = np.zeros(len(sightings), bool) if sightings.split is None else sightings.split == "val"
    _require_trainable(sightings[~is_val])
    if not is_val.any() and recipe.validation.hold_out:
        is_val = _hold_out(sightings, recipe.validation.hold_out, recipe.seed)
    if not is_val.any():
        if recipe.validation.keep == "best":
            raise InputError(f"Keeping the best epoch needs validation data. {_NO_VALIDATION}")
        return TrainingData(sightings, None, fingerprint)

    train, val = sightings[~is_val], sightings[is_val]
    if both := set(train.require_vehicles("training")) & set(val.require_vehicles("training")):
        raise InputError(
            f'{sightings.source}: {len(both)} vehicle(s), such as "{min(both)}", are in both '
            "`train` and `val`, which would inflate the scores. Give each vehicle one split, or "
            "remove the split so that whole vehicles are held out."
        )
    return TrainingData(train, _scorable(val), fingerprint)


def _require_trainable(sightings: Sightings) -> None:
    counts = np.bincount(label_codes(sightings.require_vehicles("training")))
    if len(counts) < 2:
        raise InputError(
            f"{sightings.source} has {len(counts)} vehicle(s) to train on, and 2 are needed. "
            "Rows in the `val`, `query` and `gallery` splits do not train."
        )
    if counts.max() < 2:
        raise InputError(
            f"In {sightings.source}, every vehicle has a single image, so nothing shows what "
            "stays the same between sightings. Give images of one vehicle the same label."
        )


def _read_all(sightings: Sightings, skip_bad: bool, with_masks: bool) -> tuple[Sightings, str]:
    """Returns the rows whose images can be read, and their fingerprint."""
    # Only these, so that a column of the user's own does not stop a run from resuming.
    columns = (getattr(sightings, name) for name in ("vehicle", "camera", "time", "track", "split"))
    labels = [column for column in columns if column is not None]

    def digest(row: int) -> bytes:
        try:
            pixels = read_row(sightings, row)
            mask = given_mask(sightings, row, pixels.shape[:2]) if with_masks else None
        except ImageError as error:
            if not skip_bad:
                raise
            logger.warning(f"Skipped: {error}")
            return b""
        described = "\0".join(str(column[row]) for column in labels).encode(errors="replace")
        return hashlib.sha256(
            described + pixels.tobytes() + (b"" if mask is None else mask.tobytes())
        ).digest()

    digests = []
    with progress_bar(len(sightings), "Reading") as bar:
        for row_digest in in_order(digest, range(len(sightings))):
            digests.append(row_digest)
            bar.update()
    readable = np.array([bool(row_digest) for row_digest in digests])
    return sightings[readable], hashlib.sha256(b"".join(digests)).hexdigest()[:32]


def _hold_out(sightings: Sightings, share: float, seed: int) -> np.ndarray:
    """Picks whole vehicles that can be scored: seen by two cameras or, failing that, twice."""
    groups = rows_by_code(label_codes(sightings.require_vehicles("training"))).values()
    candidates = [rows for rows in groups if len(rows) > 1]
    if sightings.camera is not None:
        crossing = [rows for rows in candidates if len(set(sightings.camera[rows])) > 1]
        candidates = crossing if len(crossing) >= 4 else candidates
    if len(candidates) < 4:
        raise InputError(
            f"{sightings.source} has {len(candidates)} vehicle(s) with two images or more, and "
            f"4 are needed to hold some out. {_NO_VALIDATION}"
        )
    fewest = max(2, min(_ENOUGH_HELD_OUT_VEHICLES, len(candidates) // 3))
    count = min(max(fewest, round(share * len(candidates))), len(candidates) - 2)
    is_val = np.zeros(len(sightings), dtype=bool)
    for number, pick in enumerate(np.random.default_rng(seed).permutation(len(candidates))[:count]):
        if number < 2 or is_val.sum() < _MAX_HELD_OUT_IMAGES:
            is_val[candidates[pick]] = True
    return is_val


def _scorable(val: Sightings) -> Sightings:
    """Returns `val` under the strictest rule that leaves something to find."""
    for column, relaxed in (("camera", "within a camera"), ("track", "within a track")):
        if not has_matches(val) and getattr(val, column) is not None:
            logger.info(f"Validation counts matches {relaxed}, as there are no others.")
            val = val.replace(**{column: None})
    if not has_matches(val):
        raise InputError(f"{val.source}: no vehicle in the `val` split has two images to match.")
    return val
