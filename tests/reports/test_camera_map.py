import numpy as np
import pytest

from keras_vreid.matching.gaps import GapBins
from keras_vreid.matching.routes import Route
from keras_vreid.reports import travel
from keras_vreid.reports.camera_map import RADIUS, Flow, camera_map


def test_each_direction_has_its_own_arrow_and_time():
    drawn = camera_map(["a", "b"], [Flow("a", "b", 50, 60), Flow("b", "a", 9, 300)])
    for arrow, time in zip(drawn.arrows, ("60 s", "5.0 min"), strict=True):
        assert np.hypot(*arrow.head[0] - drawn.places[arrow.flow.destination]) < 2 * RADIUS
        (label,) = (label for label in drawn.labels if label.lines == [time])
        assert np.hypot(*(arrow.curve - label[:2]).T).min() < 1


@pytest.mark.parametrize("count", [1, 3, 40])
def test_every_camera_is_named_or_numbered_inside_the_frame(count):
    rng = np.random.default_rng(count)
    names = [f"{number} " + "Long Lane " * rng.integers(7) for number in range(count)]
    flows = [Flow(*rng.choice(names, 2), 5, rng.uniform(0, 900)) for _ in range(2 * count)]
    drawn = camera_map(names, flows)
    named = [label.lines[0] for label in drawn.labels if label.is_name] + list(drawn.numbers)
    assert sorted(int(name.split()[0]) for name in named) == list(range(count))
    assert all((at > 0).all() and (at < drawn.size).all() for at in drawn.places.values())


def test_the_plot_times_the_way_back_from_its_own_trips():
    bins = GapBins.covering(3600)
    by_gap = np.bincount(bins.of(np.array([60.0] * 50 + [-300.0] * 9)), minlength=len(bins))
    there, back = travel._flows(Route("a", "b", 59, 60, by_gap), bins)
    assert (there, back) == (("a", "b", 50, 60), ("b", "a", 9, pytest.approx(300, rel=0.05)))
