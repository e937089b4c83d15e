"""A recurrent navigation network that all scenes share, so that it can enter a new one."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.networks.heads import FEATURES
from tfagents_lab.plumbing import nests

Inputs = Mapping[str, tf.Tensor]

MOVES = 9  # The four actions, the same four with a collision, and none, which begins an episode.
_FORWARD, _RIGHT, _LEFT, _BACKWARD = range(4)
_RADIUS = 5  # Of the trail, in cells.
_SIDE = 2 * _RADIUS + 1
_PLANES = 5  # One for each heading, clockwise from the agent's own, and one for obstacles.
_TRAIL = _SIDE * _SIDE * _PLANES
_ALIKE = 0.2  # The distance between two colours at which their likeness has fallen to a half.
_SAME = 0.05  # The same distance, between the mean colours of two surfaces.


@keras.saving.register_keras_serializable(package="tfagents_lab")
class Explorer(keras.Model):
    """Compares its view with the target, and remembers where it has been.

    Its memory is an LSTM's state and a trail, which is a map around the agent of the poses that it
    has visited and the obstacles that it has hit. The trail is reckoned from its own moves alone.

    Inputs: `views` `[B, H, F]`, of which the newest is used; `target` `[B, F]`; `move` `[B]`, below
    `MOVES`; `memory` `[B, memory_size]`. With `picture`, features are the colours of that many rows
    and columns. Outputs: `logits` `[B, actions]`; `memory`; with a `critic`, `value` `[B]`.
    """

    def __init__(
        self,
        actions: int,
        width: int,
        picture: Sequence[int] = (),
        critic: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.actions = actions
        self.width = width
        self.picture = tuple(picture)
        self.critic = critic
        self.memory_size = 2 * width + _TRAIL
        dense = keras.layers.Dense
        self.embed = dense(width, "relu", name="embed")
        self.compare = dense(width, "relu", name="compare")
        self.place = dense(width, "relu", name="place")
        self.fuse = dense(2 * width, "relu", name="fuse")
        self.cell = keras.layers.LSTMCell(width, name="lstm")
        self.hidden = dense(width, "relu", name="hidden")
        small = keras.initializers.Orthogonal(0.01)
        self.head = dense(actions + critic, kernel_initializer=small, name="head")

    def build(self, input_shape: Mapping[str, tuple[int, ...]]) -> None:
        blank = {name: tf.zeros([1, *shape[1:]]) for name, shape in input_shape.items()}
        self.call(blank | {"move": tf.zeros([1], tf.int32)})

    def call(self, inputs: Inputs) -> dict[str, tf.Tensor]:
        state, trail = self._split(inputs["memory"])
        trail = follow(trail, inputs["move"])
        features = self._perceive(inputs, trail)
        state, recalled = self._recall(state, features)
        return self._decide(features, recalled) | {"memory": tf.concat([state, trail], axis=1)}

    def unroll(self, inputs: Inputs, memory: tf.Tensor, forget: tf.Tensor) -> dict[str, tf.Tensor]:
        """Runs the network over `[T * B, ...]` inputs, which have time first."""
        state, trail = self._split(memory)
        trails = nests.recur(lambda *now: (follow(*now),) * 2, trail, inputs["move"], forget)
        features = self._perceive(inputs, tf.stop_gradient(trails))
        return self._decide(features, nests.recur(self._recall, state, features, forget))

    def _split(self, memory: tf.Tensor) -> list[tf.Tensor]:
        return tf.split(memory, [2 * self.width, _TRAIL], axis=1)

    def _perceive(self, inputs: Inputs, trail: tf.Tensor) -> tf.Tensor:
        view = inputs["views"][:, -1]
        target = inputs["target"]
        if self.picture:
            view, target, agreement = _without_colour(view, target, *self.picture)
        else:
            agreement = view * target
        here = self.embed(view)
        there = self.embed(target)
        parts = [here, there, tf.abs(here - there), self.compare(agreement), self.place(trail)]
        return self.fuse(tf.concat([*parts, tf.one_hot(inputs["move"], MOVES)], axis=1))

    def _recall(self, state: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        output, state = self.cell(features, tf.split(state, 2, axis=1))
        return tf.concat(state, axis=1), output

    def _decide(self, features: tf.Tensor, recalled: tf.Tensor) -> dict[str, tf.Tensor]:
        features = self.hidden(tf.concat([features, recalled], axis=1))
        outputs = self.head(features)
        found = {"logits": outputs[:, : self.actions], FEATURES: features}
        return found | ({"value": outputs[:, -1]} if self.critic else {})

    def get_config(self) -> dict[str, Any]:
        own = {"actions": self.actions, "width": self.width, "picture": self.picture}
        return super().get_config() | own | {"critic": self.critic}


def follow(trail: tf.Tensor, move: tf.Tensor) -> tf.Tensor:
    """Returns `[B, S * S * 5]` trails as they lie around the agent after its `[B]` moves.

    Rows run from behind the agent to ahead of it, and columns from its left to its right.
    """
    sources, marks = _trail_tables()
    padded = tf.pad(trail, [(0, 0), (0, 1)])  # What comes over the edge is unknown.
    firsts = tf.range(tf.shape(trail)[0])[:, None] * (_TRAIL + 1)
    moved = tf.gather(tf.reshape(padded, [-1]), tf.gather(sources, move) + firsts)
    return tf.ensure_shape(tf.maximum(moved, tf.gather(marks, move)), trail.shape)


def _trail_tables() -> tuple[np.ndarray, np.ndarray]:
    """Returns, for each move, where each number of a trail comes from and which are then set."""
    places = np.arange(_TRAIL, dtype=np.int32).reshape(_SIDE, _SIDE, _PLANES)
    sources = np.stack([places] * MOVES)
    framed = np.pad(places, [(1, 1), (0, 0), (0, 0)], constant_values=_TRAIL)
    sources[_FORWARD] = framed[2:]
    sources[_BACKWARD] = framed[:-2]
    sources[_RIGHT] = np.rot90(places, -1)[..., [1, 2, 3, 0, 4]]
    sources[_LEFT] = np.rot90(places, 1)[..., [3, 0, 1, 2, 4]]
    marks = np.zeros(sources.shape, np.float32)
    marks[:, _RADIUS, _RADIUS, 0] = 1
    marks[4 + _FORWARD, _RADIUS + 1, _RADIUS, -1] = 1
    marks[4 + _BACKWARD, _RADIUS - 1, _RADIUS, -1] = 1
    return sources.reshape(MOVES, -1), marks.reshape(MOVES, -1)


def _without_colour(
    view: tf.Tensor, target: tf.Tensor, rows: int, columns: int
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the shapes in each picture, and where the view has the target's colours.

    All three rest on the likeness of colours and never on a colour, so they hold for new textures.
    """
    size = rows * columns
    middle = np.abs(np.arange(columns) - (columns - 1) / 2) < columns / 4
    bands = np.zeros((rows, columns, 3), np.float32)
    for band, chosen in enumerate([[0], [rows // 2 - 1, rows // 2], [rows - 1]]):
        bands[chosen, :, band] = middle / (len(chosen) * middle.sum())

    def colours(picture: tf.Tensor) -> tuple[list[tf.Tensor], list[list[tf.Tensor]]]:
        """Returns `[B, size]` channels, and the `[B, 1]` ones of ceiling, far wall and floor."""
        planes = tf.transpose(tf.reshape(picture, [-1, size, 3]), [2, 0, 1])
        channels = tf.unstack(tf.math.log(planes + 0.05))
        means = [tf.split(each @ bands.reshape(size, 3), 3, axis=1) for each in channels]
        return channels, [list(band) for band in zip(*means, strict=True)]

    def likeness(first: list[tf.Tensor], second: list[tf.Tensor], scale: float) -> tf.Tensor:
        distance = tf.add_n(list(map(tf.math.squared_difference, first, second)))
        return 1 / (0.5 + distance * (0.5 / (3 * scale**2))) - 1

    def shapes(channels: list[tf.Tensor], means: list[list[tf.Tensor]]) -> tf.Tensor:
        edges = [
            likeness([c[:, gap:] for c in channels], [c[:, :-gap] for c in channels], _ALIKE)
            for gap in (1, columns)
        ]
        return tf.concat([*edges, *(likeness(channels, b, _ALIKE) for b in means[::2])], axis=1)

    seen = colours(view)
    sought = colours(target)
    agreement = [likeness(seen[0], other, _ALIKE) for other in (sought[0], *sought[1])]
    agreement += [likeness(*pair, _SAME) for pair in zip(seen[1], sought[1], strict=True)]
    return shapes(*seen), shapes(*sought), tf.concat(agreement, axis=1)
