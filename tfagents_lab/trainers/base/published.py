"""The weights that workers act with, which no later update changes."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.runtime.compiled import Compiled


class Published:
    """Holds the newest values of `weights`, or with `overlap`, those of one update before.

    Under overlap a round is collected while the last one is learnt (Huang et al., 2023). The older
    values are then part of a checkpoint, so that a resume collects just what the run would have.
    """

    weights: list[tf.Tensor]

    def __init__(self, weights: Sequence[keras.Variable], overlap: bool) -> None:
        self._variables = list(weights)
        self._older = TargetWeights(weights, every=1, rate=1, name="acting") if overlap else None
        if self._older:
            self._keep = Compiled(self._older.catch_up)

    def start(self) -> None:
        """Reads the variables, once they are restored."""
        self.weights = self._newest = self.read()
        if self._older:
            with self._older.in_use():
                self.weights = self.read()

    def read(self) -> list[tf.Tensor]:
        return [tf.convert_to_tensor(variable) for variable in self._variables]

    def offer(self, newest: list[tf.Tensor]) -> None:
        """Takes what `read` gave after an update."""
        self._newest = newest
        if not self._older:
            self.weights = newest

    def hand_over(self) -> None:
        """Gives the workers the newest values, before an update that overlaps their next round."""
        self._keep()
        self.weights = self._newest
