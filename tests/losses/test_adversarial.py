import numpy as np
import pytest
import tensorflow as tf

from tfagents_lab.losses import adversarial

REAL, FAKE = tf.math.log([3.0]), tf.math.log([0.25])  # Probabilities of 3/4 and 1/5.


def test_the_losses_of_a_small_case():
    losses = [float(adversarial.discriminator_loss(kind, REAL, FAKE)) for kind in ("jsd", "wgan")]
    assert losses == pytest.approx([-np.log(3 / 4 * 4 / 5), -np.log(12)])
    losses = [float(adversarial.generator_loss(kind, FAKE)) for kind in ("jsd", "wgangp")]
    assert losses == pytest.approx([np.log(5), np.log(4)])


def test_the_penalty_is_taken_between_each_pair_and_trains_the_critic_alone():
    slope, real, fake = tf.constant(1.0), tf.zeros([2, 2, 2, 1]), tf.ones([2, 2, 2, 1])
    with tf.GradientTape() as tape:
        tape.watch([slope, fake])
        penalty = adversarial.gradient_penalty(
            lambda x: slope * tf.reduce_sum(x**2, axis=(1, 2, 3)),
            real,
            fake,
            tf.constant([0.25, 0.75]),
        )
    own, other = tape.gradient(penalty, [slope, fake])
    assert (float(penalty), float(own), other) == (pytest.approx(2), pytest.approx(6), None)


def test_the_r1_penalty_of_a_linear_score_is_its_squared_slope():
    def score(pictures):
        return 3 * tf.reduce_sum(pictures, axis=(1, 2, 3))

    assert float(adversarial.r1_penalty(score, tf.ones([5, 2, 2, 1]))) == 4 * 3**2
