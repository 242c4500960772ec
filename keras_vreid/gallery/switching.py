"""Moves a gallery to another model, while others may still be using it."""

import tempfile
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from keras_vreid.data.images import read_image
from keras_vreid.data.stamps import digest_of
from keras_vreid.data.vectors import Vectors
from keras_vreid.errors import ImageError, InputError
from keras_vreid.gallery.store import Crop, Store
from keras_vreid.matching.selection import Selection
from keras_vreid.model_choice import StoredModel

_ROWS_AT_ONCE = 2048


def embed_again(
    store: Store, model: StoredModel, embed: Callable[[Iterable[bytes]], Vectors]
) -> None:
    """Embeds outside any transaction, and then stores the model and every embedding in one."""
    done = np.zeros(0, np.int64)
    with tempfile.TemporaryFile() as held:
        # Rows that others add meanwhile are embedded on the next turn.
        while True:
            with store.transaction(write=True):
                if not len(missing := np.setdiff1d(store.ids(Selection()), done)):
                    store.set_model(model)
                    if len(done):
                        held.flush()
                        shape = len(done), model.features
                        store.replace_embeddings(
                            done, np.memmap(held, np.float32, "r", shape=shape)
                        )
                    return
            for ids in np.array_split(missing, len(missing) // _ROWS_AT_ONCE + 1):
                with store.transaction():
                    ids = store.existing(ids)
                    stored = zip(store.crops(ids), store.sightings(ids).path, strict=True)
                held.write(embed(_content(*each) for each in stored).tobytes())
                done = np.concatenate([done, ids])


def _content(crop: Crop, path: str) -> Any:
    """Returns the bytes of a stored sighting's image, if they are still what was added."""
    if crop.image:
        return crop.image
    try:
        content: Any = crop.file and read_image(crop.file, lambda encoded, _: encoded)
    except ImageError:
        content = b""
    if not content or digest_of(content) != crop.digest:
        raise InputError(
            f"The image of {crop.file or path or 'a bare embedding'} is missing or has changed, so "
            "it cannot be embedded again. Restore it, or remove it. The gallery is as it was."
        )
    return content
