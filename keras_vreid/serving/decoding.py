"""`data/images.py`'s preprocessing, in TensorFlow's stock operations."""

import tensorflow as tf

from keras_vreid.data.images import MAX_PIXELS, Preprocessing
from keras_vreid.layers.base import Tensor

_JPEG, _PNG = b"\xff\xd8\xff", b"\x89PNG"
_ORIENTATION_TAG = 0x0112
# JPEG keeps EXIF in one segment, so no offset in it is larger.
_EXIF_BYTES = 65536
_IMAGES_AT_ONCE = 8


def decode_batch(files: Tensor, preprocessing: Preprocessing) -> Tensor:
    """Turns JPEG and PNG files of any sizes into one float32 batch."""
    return tf.map_fn(
        lambda file: resize(_decode(file)[None], preprocessing)[0],
        files,
        fn_output_signature=tf.TensorSpec((*preprocessing.size, 3)),
        parallel_iterations=_IMAGES_AT_ONCE,
    )


def resize(images: Tensor, preprocessing: Preprocessing) -> Tensor:
    """Resizes a batch of uint8 images to float32 ones."""
    size = preprocessing.size
    if preprocessing.resampling == "bicubic":
        # The width first, with rounding after each axis.
        resized = _bicubic(_bicubic(images, (tf.shape(images)[1], size[1])), size)
    else:
        shrunk = tf.raw_ops.ResizeArea(images=images, size=tf.minimum(tf.shape(images)[1:3], size))
        resized = tf.raw_ops.ResizeBilinear(images=shrunk, size=size, half_pixel_centers=True)
    return tf.ensure_shape(resized, (None, *size, 3))


def _bicubic(images: Tensor, size: tuple[Tensor, Tensor]) -> Tensor:
    scale = tf.cast(tf.stack(size), tf.float32) / tf.cast(tf.shape(images)[1:3], tf.float32)
    resized = tf.raw_ops.ScaleAndTranslate(
        images=images, size=size, scale=scale, translation=(0.0, 0.0), kernel_type="keyscubic"
    )
    return tf.clip_by_value(tf.floor(resized + 0.5), 0, 255)


def within_limit(images: Tensor, height: Tensor, width: Tensor) -> Tensor:
    """Returns `images` once their size has been checked."""
    pixels = tf.cast(height, tf.float64) * tf.cast(width, tf.float64)
    allowed = tf.logical_and(pixels > 0, pixels <= MAX_PIXELS)
    message = "An image must have from 1 pixel to 100 megapixels. Its height and width are"
    return _checked(images, allowed, message, height, width)


def _checked(value: Tensor, condition: Tensor, *message: Tensor) -> Tensor:
    # The bare operation, because `tf.debugging.Assert` adds a costly branch around it.
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=list(message))]):
        return tf.identity(value)


def _decode(file: Tensor) -> Tensor:
    def jpeg() -> Tensor:
        shape = tf.io.extract_jpeg_shape(file)
        allowed = within_limit(file, shape[0], shape[1])
        # The default method is up to 20 levels away from OpenCV.
        pixels = tf.io.decode_jpeg(allowed, 3, dct_method="INTEGER_ACCURATE")
        return _upright(pixels, file, b"Exif\0\0")

    def png() -> Tensor:
        is_png = tf.strings.substr(file, 0, len(_PNG)) == _PNG
        known = _checked(file, is_png, "An image is not a JPEG or PNG file. Convert it to one.")
        header = tf.io.decode_raw(known, tf.int32, little_endian=False, fixed_length=24)
        pixels = tf.io.decode_png(within_limit(known, header[5], header[4]), 3)
        return _upright(pixels, file, b"eXIf")

    return tf.cond(tf.strings.substr(file, 0, len(_JPEG)) == _JPEG, jpeg, png)


def _upright(pixels: Tensor, file: Tensor, marker: bytes) -> Tensor:
    """Applies the orientation in the EXIF data after `marker`. Most crops have none to parse."""
    parts = tf.raw_ops.StringSplitV2(input=file[None], sep=marker, maxsplit=1).values

    def turned() -> Tensor:
        orientation = _orientation(parts[1])
        is_one_of = lambda *codes: tf.reduce_any(orientation == codes)  # noqa: E731
        image = tf.cond(
            is_one_of(5, 6, 7, 8), lambda: tf.transpose(pixels, (1, 0, 2)), lambda: pixels
        )
        flips = tf.stack([is_one_of(3, 4, 7, 8), is_one_of(2, 3, 6, 7)])
        return tf.reverse(image, tf.where(flips)[:, 0])

    return tf.cond(tf.size(parts) > 1, turned, lambda: pixels)


def _orientation(exif: Tensor) -> Tensor:
    """Reads the tag from a TIFF structure's first directory. It is 0 if it is absent."""
    data = tf.cast(tf.io.decode_raw(exif, tf.uint8, fixed_length=_EXIF_BYTES), tf.int32)
    is_little = data[0] == ord("I")

    def short(at: Tensor) -> Tensor:
        first, second = (tf.gather(data, tf.minimum(at + i, _EXIF_BYTES - 1)) for i in (0, 1))
        return tf.where(is_little, first + 256 * second, 256 * first + second)

    directory = short(tf.where(is_little, 4, 6))
    entries = directory + 2 + 12 * tf.range(tf.where(short(2) == 42, short(directory), 0))
    values = tf.where(short(entries) == _ORIENTATION_TAG, short(entries + 8), 0)
    return tf.maximum(tf.reduce_max(values), 0)
