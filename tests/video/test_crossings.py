import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Outline

from keras_vreid.video.crossings import Line, crossings_of
from keras_vreid.video.ghosts import without_ghosts
from keras_vreid.video.lines import Region
from keras_vreid.video.mending import parts_of_passes
from keras_vreid.video.passes import Pass

seeds = st.integers(0, 10**6)


def moving(points, times=None, score=0.9, colours=(1, 0), size=20):
    """A pass whose boxes have these lower middles."""
    x, y = np.transpose(points)
    times = np.arange(len(x)) if times is None else times
    path = np.column_stack([times, x - size / 2, y - size, x + size / 2, y]).astype(float)
    return Pass(path, {"car": 1}, score, np.array(colours, float))


@given(seeds)
def test_a_straight_path_crosses_where_the_two_segments_meet(seed):
    a, b, c, d = np.random.default_rng(seed).uniform(0, 100, (4, 2))
    along_path, along_line = np.linalg.solve(np.column_stack([b - a, c - d]), c - a)
    vehicle = moving(np.linspace(a, b, 11))
    found, swapped = (crossings_of(vehicle, Line("l", *ends)) for ends in ([*c, *d], [*d, *c]))
    assert len(found) == len(swapped) == (0 < along_path < 1 and 0 < along_line < 1)
    for one, other in zip(found, swapped, strict=True):
        assert np.isclose(one.seconds, 10 * along_path)
        assert one.direction == other.direction


def test_wandering_on_the_line_counts_once_and_turning_back_counts_both_ways():
    line = Line("l", 0, 50, 100, 50)
    waiting = moving([(50, y) for y in (0, 49, 51, 48, 52, 49, 51, 90)])
    assert [each.direction for each in crossings_of(waiting, line)] == ["down"]
    circling = moving([(50, y) for y in (0, 90, 0, 90, 0)])
    assert [each.direction for each in crossings_of(circling, line)] == ["down", "up"]


@given(seeds)
def test_regions_hold_what_matplotlib_says(seed):
    rng = np.random.default_rng(seed)
    corners, points = rng.uniform(0, 100, (5, 2)), rng.uniform(0, 100, (50, 2))
    assert (Region("r", corners).holds(points) == Outline(corners).contains_points(points)).all()


def test_mending_needs_the_place_and_the_look_to_agree():
    waiting = moving([(0, 50), (50, 50), (50, 50)], [0, 1, 5])
    for x, colours, is_mended in ((50, (1, 0), True), (50, (0, 1), False), (80, (1, 0), False)):
        leaving = moving([(x, 50), (x, 50), (150, 50)], [60, 62, 64], colours=colours)
        assert parts_of_passes([leaving, waiting]) == ([[1, 0]] if is_mended else [[1], [0]])
    driving = moving([(0, 50), (50, 50)], [0, 1])
    assert len(parts_of_passes([driving, moving([(100, 50), (150, 50)], [2, 3])])) == 1
    assert len(parts_of_passes([driving, moving([(50, 50), (100, 50)], [2, 3])])) == 2


def test_a_doubtful_box_counts_only_if_it_moves_in_the_clear():
    lorry = moving([(0, 50), (200, 50)], score=0.99, size=40)
    its_cab, beside = (moving([(10, y), (210, y)], score=0.8) for y in (50, 90))
    assert without_ghosts([its_cab, lorry, beside]) == [lorry, beside]
