import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_vreid import InputError, Sightings, read_sightings
from keras_vreid.data.masks import free_window, given_mask, is_plausible
from keras_vreid.data.writing import write_manifest

MASK = np.zeros((40, 60), bool)
MASK[8:32, 16:48] = True


@pytest.mark.parametrize(
    ("name", "level", "scale"),
    [("a.png", 255, 1), ("a.png", 1, 1), ("a.jpg", 255, 1), ("a.png", 255, 2)],
)
def test_masks_as_people_save_them(tmp_path, name, level, scale):
    cv2.imwrite(str(tmp_path / name), (MASK * np.uint8(level)).repeat(scale, 0).repeat(scale, 1))
    sightings = Sightings(["crop.jpg", "bare.jpg"], mask=[name, ""], root=tmp_path)
    np.testing.assert_array_equal(given_mask(sightings, 0, MASK.shape), MASK)
    assert given_mask(sightings, 1, MASK.shape) is None
    with pytest.raises(InputError, match="does not fit its 40 x 60 image"):
        given_mask(sightings, 0, (60, 40))


def test_nearly_empty_and_nearly_full_masks_are_implausible():
    speck = np.zeros_like(MASK)
    speck[:5, :5] = True
    assert [is_plausible(mask) for mask in (MASK, speck, ~speck)] == [True, False, False]


@given(st.integers(0, 10**6), st.integers(8, 300), st.integers(8, 300))
def test_a_free_window_never_touches_the_mask(seed, height, width):
    mask = np.zeros((height, width), bool)
    rng = np.random.default_rng(seed)
    mask[rng.integers(height, size=6), rng.integers(width, size=6)] = True
    window = free_window(mask)
    assert window is None or (mask[window].size and not mask[window].any())


def test_the_free_window_is_the_largest():
    mask = np.zeros((64, 64), bool)
    mask[20:, 30:40] = True
    assert free_window(mask) == (slice(0, 64), slice(0, 26))
    assert free_window(~np.eye(64, dtype=bool)) is None


def test_masks_in_a_folder_are_not_crops(tmp_path, site):
    for name in ("a.png", "a_mask.png", "ski_mask.png"):
        (tmp_path / name).touch()
    sightings = read_sightings(tmp_path)
    assert (list(sightings.path), list(sightings.mask)) == (
        ["a.png", "ski_mask.png"],
        ["a_mask.png", ""],
    )
    assert sorted(read_sightings(site.root).mask) == sorted(site.mask)


def test_a_written_manifest_keeps_formulas_as_text_and_reads_back(tmp_path):
    labels = ["=1+1", "'=x", "@SUM(A1)", "-cmd", "-1", "007", "'quoted"]
    written = Sightings(labels, camera=labels, time=np.arange(7) - 0.25, clock="utc")
    write_manifest(written, tmp_path / "out.csv")
    starts = [line[:2] for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]
    assert starts == ["'=", "''", "'@", "'-", "-1", "00", "'q"]
    read = read_sightings(tmp_path / "out.csv")
    assert list(read.path) == list(read.camera) == labels
    assert (list(read.time), read.clock) == (list(written.time), "utc")
