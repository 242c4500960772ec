import os
import uuid

import pytest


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
