"""Simulated vehicles for training, which show the sides that a user's own cameras may not."""

import logging
import math

from filelock import FileLock

from keras_vreid.data.reading import read_sightings
from keras_vreid.data.sightings import Sightings
from keras_vreid.inference.cache import cache_file
from keras_vreid.simulation import simulate

# Many small sites give many cameras, and a killed run loses only the one being drawn.
_SITE_VEHICLES, _SITE_CAMERAS = 300, 40
# Well away from the small seeds that users give to the sites that they score.
_FIRST_SEED = 1_000_000

logger = logging.getLogger(__name__)


def simulated_vehicles(count: int) -> Sightings:
    """Returns crops of `count` varied vehicles from every side. They are drawn once, and cached."""
    sizes = [_SITE_VEHICLES] * (math.ceil(count / _SITE_VEHICLES) - 1)
    return stacked([simulated_site(*site) for site in enumerate([*sizes, count - sum(sizes)])])


def simulated_site(number: int, vehicles: int = _SITE_VEHICLES) -> Sightings:
    folder = cache_file("simulated", number, vehicles).with_suffix(".site")
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            logger.info(f"Drawing {vehicles} simulated vehicles into {folder}.")
            simulate(
                folder,
                vehicles=vehicles,
                cameras=_SITE_CAMERAS,
                seed=_FIRST_SEED + number,
                viewpoint_spread=180,
                varied=True,
            )
    return read_sightings(folder / "sightings.csv")


def stacked(tables: list[Sightings]) -> Sightings:
    """Joins labelled tables that have no vehicle or camera in common, whatever their names."""
    columns: dict[str, list[str]] = {"path": [], "mask": [], "vehicle": [], "camera": []}
    for number, table in enumerate(tables):
        for row, vehicle in enumerate(table.require_vehicles("training")):
            columns["path"].append(table.file(row))
            columns["mask"].append(table.file(row, "mask") if table.has_mask(row) else "")
            columns["vehicle"].append(f"{number}/{vehicle}")
            columns["camera"].append(
                f"{number}/{'' if table.camera is None else table.camera[row]}"
            )
    return Sightings(
        columns["path"],
        mask=columns["mask"],
        vehicle=columns["vehicle"],
        camera=columns["camera"],
        source=tables[0].source,
    )
