import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lab.losses import consistency, heatmaps, segmentation


def gradients(loss, *tensors):
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        value = loss(*tensors)
    return float(value), tape.gradient(value, tensors)


def test_consistency_moves_the_student_alone():
    student, teacher = tf.math.log([[0.5, 0.5]]), tf.math.log([[0.9, 0.1]])
    value, (own, other) = gradients(consistency.squared, student, teacher)
    assert value == pytest.approx(0.32) and own[0, 0] < 0 and other is None
    assert [consistency.ramp(step, 10) for step in (0, 10, 99)] == pytest.approx([np.exp(-5), 1, 1])


def test_cross_entropy_corrects_a_student_that_is_sure_and_wrong():
    student, teacher = tf.constant([[-20.0, 0]]), tf.math.log([[0.9, 0.1]])
    value, (own, other) = gradients(consistency.cross_entropy, student, teacher)
    assert value == pytest.approx(18) and float(own[0, 0]) == pytest.approx(-0.9) and other is None


@given(st.integers(0, 999), st.floats(0.2, 0.8))
def test_alignment_gives_each_class_its_share_and_keeps_the_order(seed, share):
    logits = np.float32(np.random.default_rng(seed).normal([2, 0], 1, (64, 2)))
    after = tf.nn.softmax(consistency.aligned(logits, tf.constant([share, 1 - share]))).numpy()
    assert after[:, 0].mean() == pytest.approx(share, abs=0.03)
    assert (after[:, 0].argsort() == (logits[:, 0] - logits[:, 1]).argsort()).all()


def test_dice_with_cross_entropy_skips_unlabelled_pixels():
    logits, classes = tf.math.log([[[0.8, 0.2], [0.4, 0.6], [0.5, 0.5]]]), tf.constant([[0, 1, -1]])
    value, (slope,) = gradients(lambda z: segmentation.dice_cross_entropy(z, classes, 0.25), logits)
    dice, entropy = (1.6 / 1.8 + 1.2 / 1.4) / 2, -np.log([0.8, 0.6]).mean()
    assert value == pytest.approx(0.25 * (1 - dice) + 0.75 * entropy, abs=1e-5)
    assert slope[0, :2].numpy().all() and not slope[0, 2].numpy().any()


@given(st.floats(0.1, 0.9), st.floats(0.1, 0.9))
def test_a_peak_is_found_within_a_quarter_pixel(x, y):
    points, _ = heatmaps.peaks(heatmaps.render(tf.constant([[[x, y]]]), 16, sigma=1))
    np.testing.assert_allclose(points[0, 0], [x, y], atol=0.251 / 16)


def test_every_stack_has_a_loss_and_a_missing_joint_has_none():
    points = tf.constant([[[0.5, 0.5], [np.nan, np.nan], [1.2, 0.5]]])
    value, (slope,) = gradients(
        lambda maps: heatmaps.loss(maps, points, 1), tf.fill([1, 2, 16, 16, 3], 1e-6)
    )
    assert value == pytest.approx(np.pi, rel=1e-3)  # The integral of the squared Gaussian.
    assert np.abs(slope).sum(axis=(0, 2, 3)).astype(bool).tolist() == [[True, False, False]] * 2
