"""Small sites with stand-in embeddings, for the tests of linking."""

import numpy as np
from support import traffic

import keras_vreid as vreid
from keras_vreid.traffic.tables import site_tables


def tracked(noise=0.7, frames=1, **options):
    """Returns the simulator's traffic, with a track for each passage."""
    vectors, sightings = traffic(noise=noise, frames=frames, **options)
    return vectors, sightings.replace(track=np.arange(len(vectors)) // frames)


def drive(cars, route, seconds=60, every=30, noise=0.4, seed=0):
    """Sends cars past the cameras of `route`. A trip takes `seconds`, and about 8% more."""
    rng = np.random.default_rng(seed)
    trips = seconds * (1 + rng.lognormal(-2.5, 0.6, (cars, len(route))))
    times = every * (np.arange(cars) + rng.random(cars) / 2)[:, None] + trips.cumsum(axis=1)
    vectors = rng.normal(size=(cars, 1, 64)) + noise * rng.normal(size=(cars, len(route), 64))
    names = [f"{row}.jpg" for row in range(times.size)]
    columns = {"camera": list(route) * cars, "vehicle": np.repeat(range(cars), len(route))}
    return vectors.reshape(-1, 64), vreid.Sightings(
        names, track=names, time=times.ravel(), **columns
    )


def linked_routes(vectors, sightings, distances=None, **options):
    linking = vreid.link_sightings(vectors, sightings, distances=distances, **options)
    return linking, site_tables(sightings[linking.is_kept], linking, distances)
