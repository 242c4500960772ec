import sys

import pytest

import keras_vreid as vreid


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the C loader is opened as on Linux")
    return vreid.export_zoo(tmp_path_factory.mktemp("serving"))
