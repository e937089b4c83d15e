import numpy as np
import pytest
import tensorflow as tf

from tfagents_lab.losses import imitation
from tfagents_lab.losses.entropy import categorical_entropy

LOGITS = tf.math.log([[0.5, 0.25, 0.25]])
EXPERT = tf.constant([[0.5, 0.5, 0.0]])


def test_values_by_hand():
    assert imitation.cross_entropy(LOGITS, EXPERT).numpy() == pytest.approx([1.5 * np.log(2)])
    assert categorical_entropy(LOGITS).numpy() == pytest.approx([1.5 * np.log(2)])
    assert imitation.similarity(LOGITS, EXPERT).numpy() == pytest.approx([np.sqrt(3) / 2])
    error = imitation.distance_error(tf.constant([5.0, 5.0]), tf.constant([3.0, -1.0]))
    assert error.numpy().tolist() == [1, 0]


def test_the_gradient_reaches_the_policy_and_not_the_expert():
    with tf.GradientTape() as tape:
        tape.watch([LOGITS, EXPERT])
        loss = imitation.cross_entropy(LOGITS, EXPERT)
    to_logits, to_expert = tape.gradient(loss, [LOGITS, EXPERT])
    np.testing.assert_allclose(to_logits, [[0, -0.25, 0.25]], atol=1e-6)
    assert to_expert is None


def test_a_policy_that_is_sure_and_wrong_has_finite_losses_and_gradients():
    logits = tf.constant([[-1e4, 0.0, 1e4]])
    with tf.GradientTape() as tape:
        tape.watch(logits)
        loss = imitation.cross_entropy(logits, EXPERT) + categorical_entropy(logits)
    assert loss.numpy() == pytest.approx([1.5e4])
    np.testing.assert_allclose(tape.gradient(loss, logits), [[-0.5, -0.5, 1]])


def test_shapes_that_would_broadcast_are_refused():
    with pytest.raises(ValueError, match="incompatible"):
        imitation.cross_entropy(LOGITS, EXPERT[0])
