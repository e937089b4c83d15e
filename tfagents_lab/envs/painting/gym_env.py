"""One canvas as a Gymnasium environment. A stroke's reward is by how much it lowers the error."""

from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import numpy as np
import tensorflow as tf

from tfagents_lab.envs.painting import brush as brushes
from tfagents_lab.envs.painting.canvas import Canvases, MyPaintCanvases, Rules, ToyCanvases
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents


class PaintingEnv(gymnasium.Env):
    """`targets` are `[N, S, S]` ink, from 0 to 1. Without them, it is the toy world."""

    metadata: ClassVar[dict[str, Any]] = {"render_modes": []}  # type: ignore[misc]

    def __init__(
        self,
        targets: Any = None,
        strokes: int = 3,
        grid_size: int = 16,
        brush: str | Path = brushes.MARKER,
    ) -> None:
        self._canvases: Canvases = ToyCanvases(Rules(strokes))
        ink = np.array([[[0] * 3, [1] * 3, [0] * 3]] if targets is None else targets, np.float32)
        if ink.ndim != 3 or ink.shape[1] != ink.shape[2] or not ((ink >= 0) & (ink <= 1)).all():
            raise InputError(f"targets of shape {ink.shape}: expected [N, S, S] ink from 0 to 1.")
        self._targets = ink[..., None]
        if targets is not None:
            chosen = brushes.parse(documents.read_bytes(Path(brush)), brush, None)
            self._canvases = MyPaintCanvases(
                self._targets.shape[1], grid_size, Rules(strokes), chosen
            )
        picture = gymnasium.spaces.Box(0, 1, self._targets.shape[1:])
        self.action_space = gymnasium.spaces.Discrete(2 * self._canvases.grid**2)
        self.observation_space = gymnasium.spaces.Dict(
            canvas=picture,
            target=picture,
            action=self.action_space,
            progress=gymnasium.spaces.Box(0, 1, (1,)),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self._canvases.begin(
            tf.constant(self.np_random.choice(self._targets, 1)), tf.constant(0)
        )
        return self._observe(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        before = self._error()
        step = self._canvases.advance(self._state, tf.constant([int(action)]), ())
        self._state = step.state
        return self._observe(), before - self._error(), bool(step.terminated[0]), False, {}

    def _error(self) -> float:
        return float(tf.reduce_mean(tf.square(self._state.canvas - self._state.target)))

    def _observe(self) -> dict[str, Any]:
        seen = {name: leaf.numpy()[0] for name, leaf in self._canvases.observe(self._state).items()}
        return seen | {"action": np.int64(seen["action"]), "progress": seen["progress"].reshape(1)}
