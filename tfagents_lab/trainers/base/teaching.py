"""What a mean teacher (Tarvainen and Valpola, 2017) teaches its student on unlabelled inputs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.config.trainers.data import TeacherSettings
from tfagents_lab.data.stream import Batch
from tfagents_lab.losses import consistency
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.runtime.streams import Draws


class Lesson(NamedTuple):
    inputs: tf.Tensor  # For the student.
    logits: tf.Tensor  # Those that it should give.


class Teaching:
    """`network` takes inputs and `training`. `shares` returns the classes' shares of the labels."""

    def __init__(
        self,
        settings: TeacherSettings,
        network: Callable[..., tf.Tensor],
        teacher: TargetWeights,
        shares: Callable[[], np.ndarray],
    ) -> None:
        self._settings = settings
        self._network = network
        self._teacher = teacher
        self._shares = shares
        is_squared = settings.consistency == "squared"
        self.loss = consistency.squared if is_squared else consistency.cross_entropy

    def weight(self, step: int, final_step: float) -> float:
        settings = self._settings
        length = settings.consistency_ramp * final_step
        return settings.consistency_weight * consistency.ramp(step, length)

    def lesson(self, batch: Batch, seed: tf.Tensor) -> Lesson:
        """The teacher sees the batch's `plain` inputs, and the student the `perturbed` ones."""
        settings = self._settings
        with self._teacher.in_use():  # Which also discards any change to batch norm's statistics.
            logits = self._network(batch["plain"], training=settings.teacher_noise)
        logits /= settings.teacher_temperature
        if settings.align_classes:
            logits = consistency.aligned(logits, tf.constant(self._shares(), tf.float32))
        lesson = Lesson(batch["perturbed"], logits)
        return cut_and_mixed(lesson, Draws(seed)) if settings.cutmix else lesson


def cut_and_mixed(lesson: Lesson, draws: Draws) -> Lesson:
    """Pastes a box of each patch, and of its logits, over the next patch (French et al., 2020).

    The box covers half of a patch. Both tensors are `[B, ..., C]`, with the same sides.
    """
    batch, *sides, _ = tf.unstack(tf.shape(lesson.inputs))
    share = 0.5 ** (1 / len(sides))
    corners = (1 - share) * draws.uniform([batch, len(sides)])
    inside = tf.constant(True)
    for axis, side in enumerate(sides):
        places = (tf.range(side, dtype=tf.float32) + 0.5) / tf.cast(side, tf.float32)
        offsets = places - corners[:, axis, None]
        shape = [batch, *(side if each == axis else 1 for each in range(len(sides))), 1]
        inside &= tf.reshape((offsets >= 0) & (offsets < share), shape)
    return Lesson(*(tf.where(inside, tf.roll(each, 1, axis=0), each) for each in lesson))
