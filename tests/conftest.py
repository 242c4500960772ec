import os
import uuid

import pytest
from hypothesis import HealthCheck, settings
from support import ROOT, small_model

import keras_vreid as vreid

# With a worker on each core, threads that spin while they wait would starve the other worker.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

# No limit on time, which a busy machine would exceed.
settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=30,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

# `pytest -m quick` runs these, less any test that needs a model, real data or a server.
QUICK = (
    "cli/test_inputs.py",
    "data/",
    "gallery/test_erasing.py",
    "gallery/test_gallery.py",
    "matching/test_calibration.py",
    "matching/test_metrics.py",
    "matching/test_reranking.py",
    "released/test_data_formats.py",
    "test_architecture.py",
    "test_atomic.py",
    "training/test_losses.py",
    "training/test_recipe.py",
    "video/",
    "workflows/test_cropping.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        is_listed = item.path.relative_to(ROOT / "tests").as_posix().startswith(QUICK)
        is_heavy = {"small_model_folder", "two_camera"} & set(item.fixturenames)
        if is_listed and not is_heavy and "postgres" not in item.name:
            item.add_marker(pytest.mark.quick)


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    # The workers of one run share it, so that each model is converted once.
    shared = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    os.environ["VREID_CACHE"] = str(shared / "cache")


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A small simulated site. Tests must not change its files."""
    folder = tmp_path_factory.mktemp("site")
    vreid.simulate(folder, vehicles=16, cameras=3, seed=1)
    return vreid.read_sightings(folder / "sightings.csv")


@pytest.fixture(scope="session")
def small_model_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    vreid.save_model(small_model(), folder)
    return folder


@pytest.fixture(scope="session")
def two_camera():
    folder = ROOT.parent / "shared" / "data" / "two-camera"
    if not folder.is_dir():
        pytest.skip("needs the two-camera data in ../shared")
    return folder


@pytest.fixture(params=["sqlite", "postgres"])
def place(request, tmp_path):
    """Where a new gallery can go. VREID_POSTGRES is the URL of a scratch database with pgvector."""
    if request.param == "sqlite":
        yield tmp_path / "gallery"
        return
    if not (url := os.environ.get("VREID_POSTGRES")):
        pytest.skip("needs VREID_POSTGRES")
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    yield f"{url}?gallery={name}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"DROP SCHEMA IF EXISTS {name} CASCADE")
