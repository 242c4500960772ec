import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from keras_vreid.data.images import as_rgb, decode_image, read_image, resize
from keras_vreid.errors import ImageError

NOISE = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8)
PICTURE = Image.fromarray(NOISE).resize((64, 48), Image.Resampling.BICUBIC)
FORMATS = ["JPEG", "PNG", "BMP", "WEBP", "TIFF"]


def encode(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def assert_decodes_like_pillow(encoded):
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded))).convert("RGB")
    np.testing.assert_allclose(decode_image(encoded).astype(int), np.asarray(expected), atol=2)


@pytest.mark.parametrize(
    ("kind", "mode"),
    [(kind, mode) for kind in FORMATS for mode in ("RGB", "L")]
    + [(kind, "RGBA") for kind in ("PNG", "WEBP", "TIFF")]
    + [(kind, "P") for kind in ("PNG", "BMP", "TIFF")]
    + [("JPEG", "CMYK"), ("TIFF", "CMYK"), ("PNG", "LA"), ("TIFF", "LA"), ("PNG", "1")],
)
def test_each_format_and_mode(kind, mode):
    image = PICTURE.convert(mode)
    if "A" in mode:
        image.putalpha(100)
    assert_decodes_like_pillow(encode(image, kind))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert_decodes_like_pillow(encode(PICTURE, kind, exif=exif))


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_sixteen_bits_are_scaled_not_clipped(suffix, mode):
    image = PICTURE.convert(mode)
    deep = np.atleast_3d(np.asarray(image, np.uint16) * 257)[..., ::-1]
    decoded = decode_image(cv2.imencode(suffix, deep)[1].tobytes())
    np.testing.assert_array_equal(decoded, np.asarray(image.convert("RGB")))


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("share", [0, 0.02, 0.6, 0.9])
def test_a_truncated_file_is_named(tmp_path, kind, share):
    encoded = encode(PICTURE, kind)
    (tmp_path / "cut é.img").write_bytes(encoded[: int(share * len(encoded))])
    with pytest.raises(ImageError, match=r"cut é\.img is"):
        read_image(tmp_path / "cut é.img")


def test_a_huge_image_is_refused_from_its_header():
    encoded = bytearray(encode(PICTURE, "PNG"))
    encoded[16:24] = struct.pack(">II", 20_000, 5_001)
    encoded[29:33] = struct.pack(">I", zlib.crc32(encoded[12:29]))
    with pytest.raises(ImageError, match=r"20000 x 5001.*100 megapixels"):
        decode_image(bytes(encoded))


def test_arrays_become_rgb_or_are_refused():
    with_alpha = np.dstack([NOISE, NOISE[..., 0]])
    for array in (with_alpha, NOISE.astype(np.uint16) * 257, NOISE.astype(float)):
        np.testing.assert_array_equal(as_rgb(array), NOISE)
    assert as_rgb(NOISE[..., 0]).shape == NOISE.shape
    for wrong in (NOISE / 255, NOISE - 128.0, NOISE * np.nan, NOISE.transpose(2, 0, 1), NOISE[:0]):
        with pytest.raises(ImageError, match="must"):
            as_rgb(wrong)


def test_tensorflow_decodes_the_same_jpeg_pixels():
    encoded = encode(PICTURE, "JPEG")
    theirs = tf.io.decode_jpeg(encoded, channels=3, dct_method="INTEGER_ACCURATE")
    np.testing.assert_array_equal(decode_image(encoded), theirs)


@given(st.integers(1, 700), st.integers(1, 700), st.sampled_from([(128, 128), (64, 96)]))
def test_tensorflow_stretches_to_the_same_pixels(height, width, size):
    pixels = np.random.default_rng(height).integers(0, 256, (height, width, 3), dtype=np.uint8)
    shrunk = tf.image.resize(pixels, (min(height, size[0]), min(width, size[1])), "area")
    np.testing.assert_allclose(resize(pixels, size), tf.image.resize(shrunk, size), atol=0.3)
