import numpy as np
import pytest
import tensorflow as tf

from tfagents_lab.config import commands
from tfagents_lab.runtime import loading
from tfagents_lab.runtime.streams import Draws, Stream
from tfagents_lab.trainers.base.teaching import Lesson, cut_and_mixed


def build(toy_flags, trainer, *flags):
    own = [f"--trainer={trainer}", *toy_flags(trainer), "--mean_teacher", "--consistency_ramp=0"]
    built = loading.build(commands.for_train([*own, "--optimizer=sgd", "--clip_norm=0", *flags]))
    built.final_step = 1e9
    built.prepare()
    return built


def first_batch(trainer):
    return next(trainer.dataset.training_batches(range(1), trainer.unlabelled_batch_size))


@pytest.mark.parametrize("name", ["classifier", pytest.param("segmenter", marks=pytest.mark.slow)])
def test_the_consistency_loss_reaches_the_update_at_its_weight(name, toy_flags):
    heads = []
    for weight in (1, 2, 3):
        trainer = build(toy_flags, name, f"--consistency_weight={weight}")
        head = trainer.network.get_layer("head").kernel
        head.assign(np.random.default_rng(0).normal(0, 0.3, head.shape))
        trainer.update(first_batch(trainer), 0)
        heads.append(head.numpy())
    one_more = heads[1] - heads[0]
    assert np.abs(one_more).max() > 1e-5
    np.testing.assert_allclose(heads[2] - heads[1], one_more, atol=2e-7)


def test_a_noisy_teacher_has_its_own_view_and_changes_no_statistic(toy_flags):
    noisy, plain = (
        build(toy_flags, "classifier", "--shift=0.2", f"--teacher_noise={on}")
        for on in ("true", "false")
    )
    batch = first_batch(noisy)
    assert not np.array_equal(batch["plain"], first_batch(plain)["plain"])
    before = [each.numpy() for each in noisy.variables()]
    noisy._teaching.lesson(batch, Stream(0, 0).seed(0))
    assert all(map(np.array_equal, before, noisy.variables()))


@pytest.mark.parametrize("sides", [(20, 30), (10, 12, 14)])
def test_cutmix_moves_half_of_a_patch_together_with_its_logits(sides):
    numbers = tf.reshape(tf.range(4.0), [4, *[1] * len(sides), 1]) * tf.ones([4, *sides, 1])
    inputs, logits = cut_and_mixed(Lesson(numbers, -numbers), Draws(Stream(0, 0).seed(0)))
    assert np.array_equal(inputs, -logits)
    assert np.unique(inputs[2]).tolist() == [1, 2]
    assert np.mean(inputs[2] == 1) == pytest.approx(0.5, abs=0.1)
