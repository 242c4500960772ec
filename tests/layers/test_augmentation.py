import cv2
import numpy as np
import pytest

from keras_vreid import layers

IMAGES = np.random.default_rng(0).uniform(0, 255, (1, 20, 24, 3)).astype(np.float32).repeat(8, 0)


@pytest.mark.parametrize(
    "layer",
    [
        layers.RandomViewpoint(rotation=5, zoom=0.1, seed=0),
        layers.RandomCameraResponse(seed=0),
        layers.RandomResolution(0.1, seed=0),
        layers.RandomOcclusion(1.0, seed=0),
    ],
)
def test_each_image_changes_on_its_own_and_only_in_training(layer):
    changed = np.asarray(layer(IMAGES, training=True))
    assert changed.shape == IMAGES.shape
    assert changed.min() >= 0 and changed.max() < 255.01
    assert len({image.tobytes() for image in changed}) > 2
    np.testing.assert_array_equal(layer(IMAGES, training=False), IMAGES)
    copy = type(layer).from_config(layer.get_config())
    np.testing.assert_array_equal(copy(IMAGES, training=True), changed)


def test_mirror_and_rotation_are_the_plain_ones():
    square = IMAGES[:1, :, :20]
    mirrored = layers.RandomViewpoint()(square, chance=-np.ones((1, 7), np.float32))
    np.testing.assert_allclose(mirrored, square[:, :, ::-1], atol=0.01)
    turned = layers.RandomViewpoint(rotation=90)(square, chance=np.ones((1, 7), np.float32))
    np.testing.assert_allclose(turned[0], np.rot90(square[0]), atol=0.01)


def test_a_window_reaches_both_corners_and_is_central_outside_training():
    layer = layers.RandomWindow(16, 18)
    corners = np.asarray(layer(IMAGES[:2], chance=np.float32([[-1, -1], [1, 1]])))
    np.testing.assert_array_equal(corners, [IMAGES[0, :16, :18], IMAGES[0, 4:, 6:]])
    np.testing.assert_array_equal(layer(IMAGES, training=False), IMAGES[:, 2:18, 3:21])


def test_blur_is_gaussian():
    square = IMAGES[:1, :, :20]
    blurred = np.asarray(layers.RandomResolution(0.05)(square, chance=np.ones((1, 1), np.float32)))
    expected = cv2.GaussianBlur(square[0], (11, 11), 1.0)
    np.testing.assert_allclose(blurred[0, 5:-5, 5:-5], expected[5:-5, 5:-5], atol=0.1)


def test_no_strength_changes_no_colour():
    np.testing.assert_allclose(layers.RandomCameraResponse(0)(IMAGES), IMAGES, atol=0.1)
