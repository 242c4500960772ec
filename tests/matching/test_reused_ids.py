import numpy as np
import pytest

import keras_vreid as vreid
from keras_vreid.matching.fusion import make_tracks


def passes(ids, frame_gap, timed=True, seed=0):
    """100 vehicles pass one camera 20 s apart, three frames each, under the given ids."""
    rng, vehicles = np.random.default_rng(seed), np.repeat(np.arange(100), 3)
    vectors = 1 + rng.normal(size=(100, 64))[vehicles] + 0.6 * rng.normal(size=(300, 64))
    times = 20.0 * vehicles + frame_gap * (np.arange(300) % 3)
    order = rng.permutation(300)
    columns = {"camera": ["a"] * 300, "track": ids[vehicles], "time": times if timed else None}
    return vectors[order], vreid.Sightings(range(300), **columns)[order], vehicles[order]


@pytest.mark.parametrize("timed", [True, False])
@pytest.mark.parametrize("frame_gap", [0.2, 4])
@pytest.mark.parametrize("different_ids", [100, 10, 3])
def test_each_track_is_one_vehicle_however_ids_are_reused(different_ids, frame_gap, timed):
    vectors, sightings, vehicles = passes(np.arange(100) % different_ids, frame_gap, timed)
    tracks = make_tracks(vectors, sightings, "default").of_row
    assert len(set(zip(tracks, vehicles, strict=True))) == 100
    assert len(set(tracks)) >= (100 if different_ids == 100 else 96)


def test_one_reuse_among_many_is_found_and_a_long_wait_is_not_cut():
    ids = np.arange(100)
    ids[51] = 50
    vectors, sightings, _ = passes(ids, 0.2)
    assert len(make_tracks(vectors, sightings, "default").times) == 100
    vectors, sightings, _ = passes(np.arange(100), 60)
    assert len(make_tracks(vectors, sightings, "default").times) == 100


@pytest.mark.parametrize(("ids", "frame_gap"), [("{}", 4), ("video-3fa9c1-{}", 60)])
def test_a_short_gap_or_a_unique_id_is_trusted_whatever_the_looks(ids, frame_gap):
    _, sightings, _ = passes(np.array([ids.format(n) for n in range(100)]), frame_gap)
    unlike = np.random.default_rng(0).normal(size=(300, 64))
    assert len(make_tracks(unlike, sightings, "default").times) == 100
