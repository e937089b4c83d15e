"""A batch of canvases, each with a pen that goes from cell to cell of a grid.

An action is twice the cell, counted row by row, plus 1 if the pen is down on its way there. The pen
starts in cell 0. Rewards are only the penalties: it takes a trainer to judge a picture.
"""

import abc
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.envs.batch_env import BatchEnv, Step
from tfagents_lab.envs.painting import mypaint
from tfagents_lab.envs.painting.brush import Brush
from tfagents_lab.plumbing import python_calls


class Rules(NamedTuple):
    strokes: int
    staying_penalty: float = 0.0
    empty_penalty: float = 0.0


class Painting(NamedTuple):
    canvas: tf.Tensor  # [B, S, S, 1] ink, from 0 to 1.
    target: tf.Tensor  # Likewise.
    action: tf.Tensor  # [B] the last.
    time: tf.Tensor  # [B]
    touched: tf.Tensor  # [B] whether the pen has been down.
    easel: tf.Tensor  # Which sheets these are.


class Canvases(BatchEnv):
    """A painting ends after `rules.strokes` steps. Only `begin` starts another."""

    tasks = ("painting",)
    noise_size = 0
    can_be_saved = True

    def __init__(self, side: int, grid: int, rules: Rules) -> None:
        self.side = side
        self.grid = grid
        self.rules = rules

    @abc.abstractmethod
    def _draw(self, state: Painting, action: tf.Tensor) -> tf.Tensor:
        """Returns the canvases after a stroke."""

    def begin(self, targets: tf.Tensor, easel: tf.Tensor) -> Painting:
        """Threads that paint at the same time each need an `easel` number of their own."""
        zeros = tf.zeros(targets.shape[:1], tf.int32)
        return Painting(tf.zeros_like(targets), targets, zeros, zeros, zeros > 0, easel)

    def start(self, worker: int, size: int, seed: tf.Tensor) -> Painting:
        return self.begin(tf.zeros([size, self.side, self.side, 1]), tf.constant(worker))

    def advance(self, state: Painting, action: tf.Tensor, noise: tf.Tensor) -> Step:
        touched = state.touched | (action % 2 == 1)
        ended = state.time + 1 == self.rules.strokes
        stayed = (state.time > 0) & (action // 2 == state.action // 2)
        reward = tf.where(stayed, -float(self.rules.staying_penalty), 0.0)
        reward -= tf.where(ended & ~touched, float(self.rules.empty_penalty), 0.0)
        state = state._replace(
            canvas=self._draw(state, action), action=action, time=state.time + 1, touched=touched
        )
        return Step(state, reward, ended, tf.zeros_like(ended), state.canvas, tf.ones_like(ended))

    def observe(self, state: Painting) -> dict[str, tf.Tensor]:
        progress = tf.cast(state.time, tf.float32) / self.rules.strokes
        return {
            "canvas": state.canvas,
            "target": state.target,
            "action": state.action,
            "progress": progress,
        }

    def example_observation(self) -> dict[str, tf.Tensor]:
        return self.observe(self.start(0, 1, ()))

    def task(self, state: Painting) -> tf.Tensor:
        return tf.zeros_like(state.time)

    def move(self, action: int) -> tuple[float, float, bool]:
        """Returns an action's x and y, in pixels from the top left, and whether the pen is down."""
        (row, column) = divmod(action // 2, self.grid)
        cell = self.side / self.grid
        return (column + 0.5) * cell, (row + 0.5) * cell, bool(action % 2)


class ToyCanvases(Canvases):
    """3 x 3 pixels, all in tensors. A pen that is down blackens just the pixel that it reaches."""

    def __init__(self, rules: Rules) -> None:
        super().__init__(3, 3, rules)

    def _draw(self, state: Painting, action: tf.Tensor) -> tf.Tensor:
        dots = tf.one_hot(tf.where(action % 2 == 1, action // 2, -1), 9)
        return tf.maximum(state.canvas, tf.reshape(dots, state.canvas.shape))


class MyPaintCanvases(Canvases):
    """A pen that is down draws a straight line with the brush."""

    def __init__(self, side: int, grid: int, rules: Rules, brush: Brush) -> None:
        super().__init__(side, grid, rules)
        self._brush = mypaint.known(brush)
        self._easels: dict[int, list[mypaint.Sheet]] = {}

    def _draw(self, state: Painting, action: tf.Tensor) -> tf.Tensor:
        spec = tf.TensorSpec(state.canvas.shape)
        return python_calls.call_python(self._paint, [state.easel, state.time, action], [spec])[0]

    def _paint(self, easel: np.ndarray, times: np.ndarray, actions: np.ndarray) -> list[np.ndarray]:
        sheets = self._easels.setdefault(int(easel), [])
        sheets += [mypaint.Sheet(self.side, self._brush) for _ in range(len(actions) - len(sheets))]
        for sheet, time, action in zip(sheets, times, actions.tolist(), strict=False):
            if time == 0:
                sheet.clear(*self.move(0)[:2])
            sheet.move(*self.move(action))
        return [np.stack([sheet.ink() for sheet in sheets[: len(actions)]])[..., None]]
