"""A table of whole numbers that is looked up on the CPU, whichever device the graph runs on."""

import numpy as np
import tensorflow as tf

_HOST = "/CPU:0"


class HostTable:
    """TensorFlow keeps int32 tensors in the host's memory, but would gather from them on a GPU.

    Each lookup would then copy the whole table there.
    """

    def __init__(self, values: np.ndarray, dtype: tf.DType | None = None) -> None:
        with tf.device(_HOST):
            self._values = tf.constant(values, dtype)

    def __getitem__(self, rows: tf.Tensor) -> tf.Tensor:
        with tf.device(_HOST):
            return tf.gather(self._values, rows)
