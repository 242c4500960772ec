"""Batch normalization as one TensorFlow kernel, for training on a CPU."""

from typing import Any

import keras

from keras_vreid.layers.base import Tensor


class FusedBatchNormalization(keras.layers.BatchNormalization):
    """Gives Keras's results from the same weights, in one pass over a feature map.

    Keras's own layer is a dozen float32 operations, which only XLA would fuse. This one lives
    in the copy that trains, and never in a saved model.
    """

    def call(self, inputs: Tensor, training: bool | None = None, mask: Tensor = None) -> Tensor:
        is_plain = self.center and self.scale and mask is None and not self.renorm
        is_map = len(inputs.shape) == 4 and self.axis in (-1, 3)
        if not (is_plain and is_map and not self.synchronized and self.epsilon >= 1e-5):
            return super().call(inputs, training, mask)
        import tensorflow as tf

        learning = bool(training and self.trainable)
        moving: list[Any] = [] if learning else [self.moving_mean.value, self.moving_variance.value]
        outputs, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            inputs,
            self.gamma.value,
            self.beta.value,
            *moving,
            epsilon=self.epsilon,
            is_training=learning,
        )
        if learning:
            # The kernel reports the sample variance, and Keras averages the population's.
            count = tf.cast(tf.reduce_prod(tf.shape(inputs)[:3]), tf.float32)
            variance *= tf.maximum(count - 1, 1) / count
            for average, value in ((self.moving_mean, mean), (self.moving_variance, variance)):
                average.assign(average * self.momentum + value * (1 - self.momentum))
        return outputs
