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


def red_vehicles(count=8):
    """Red boxes on green, each with its mask as a fourth channel."""
    images = np.zeros((count, 32, 32, 4), np.float32)
    images[..., 1] = 255
    images[:, 8:24, 6:18] = 255, 0, 0, 1
    return images


def test_a_mask_follows_geometry_and_ignores_colour():
    moved = layers.RandomViewpoint(True, 30, 0.2, 0.2, 0.1, seed=0)(red_vehicles())
    moved = np.asarray(layers.RandomWindow(28, 28, seed=0)(moved))
    np.testing.assert_allclose(moved[..., 3], moved[..., 0] / 255, atol=1e-4)
    for kind in (layers.RandomColourCast, layers.RandomCameraResponse, layers.RandomOcclusion):
        np.testing.assert_array_equal(np.asarray(kind()(moved))[..., 3], moved[..., 3])


def test_a_colour_cast_scales_each_channel():
    cast = layers.RandomColourCast(0.2)(IMAGES[:1] / 2, chance=np.float32([[1, 0, -1]]))
    np.testing.assert_allclose(cast, IMAGES[:1] / 2 * [1.2, 1, 0.8], rtol=1e-5)


def test_replacement_keeps_the_whole_vehicle_and_fades_outwards():
    images, blue = red_vehicles(3), np.full((2, 32, 32, 3), (0, 0, 255))
    images[2, ..., 3] = 1
    layer = layers.RandomBackground(blue, probability=0.5, softness=0.05)
    layer = layers.RandomBackground.from_config(layer.get_config())
    replaced, spared, unmasked = np.asarray(
        layer(images, chance=np.float32([[-1, 1], [1, 0], [-1, 0]]))
    )
    np.testing.assert_array_equal(replaced[8:24, 6:18], images[0, 8:24, 6:18, :3])
    edge = replaced[16, 18:, 2]
    assert 0 < edge[0] < edge[1] < edge[2] < 255 and edge[-1] == pytest.approx(255)
    np.testing.assert_array_equal([spared, unmasked], images[1:, ..., :3])
    np.testing.assert_array_equal(layer(images, training=False), images[..., :3])
