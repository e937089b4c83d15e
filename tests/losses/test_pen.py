import pytest
import tensorflow as tf

from tfagents_lab.losses import pen


def test_the_barrier_still_lowers_a_pen_that_is_nearly_always_up():
    logits = tf.constant([[[5.0, 5, 0, -30]]])
    with tf.GradientTape() as tape:
        tape.watch(logits)
        value = pen.barrier(logits, tf.constant([[[2]]]))
    assert float(value) == pytest.approx(30)
    assert tape.gradient(value, logits).numpy().ravel().tolist() == pytest.approx([0, 0, 1, -1])
