import os
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from support import presets_to_export

import keras_vreid as vreid


@pytest.fixture(scope="session")
def zoo_names():
    return ["fast", "segmenter", *presets_to_export()]


@pytest.fixture(scope="session")
def zoo(zoo_names, _private_cache):
    """Exported once for all of a run's workers."""
    if sys.platform != "linux":
        pytest.skip("the C loader is opened as on Linux")
    from keras_vreid.workflows import export

    folder = Path(os.environ["VREID_CACHE"]).with_name("serving")
    with FileLock(folder.with_suffix(".lock")), pytest.MonkeyPatch.context() as patch:
        patch.setattr(export, "list_presets", lambda: zoo_names)
        return vreid.export_zoo(folder)
