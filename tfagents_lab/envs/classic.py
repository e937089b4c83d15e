"""Gymnasium's CartPole, Acrobot and Pendulum as tensor environments, in single precision."""

import abc
import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import tensorflow as tf
from gymnasium import spaces

from tfagents_lab.envs.tensor.interface import TensorEnv

_GRAVITY = 9.8


class Body(NamedTuple):
    coordinates: tf.Tensor  # [B, D] Gymnasium's `state`.
    steps: tf.Tensor  # [B] taken in this episode.


def _within(*limits: float) -> spaces.Box:
    high = np.array(limits, np.float32)
    return spaces.Box(-high, high)


class _Classic(TensorEnv):
    """It counts its own steps, since stored runs hold them in this state."""

    start_ranges: ClassVar[Sequence[float]]  # Each coordinate starts uniform within +- its own.
    cap: ClassVar[int]  # Gymnasium's time limit.

    def __init__(self) -> None:
        self.reset_noise = len(self.start_ranges)

    @abc.abstractmethod
    def move(self, coordinates: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Returns the next coordinates, the reward, and whether the episode terminates."""

    def reset(self, noise: tf.Tensor) -> Body:
        ranges = np.full(noise.shape, self.start_ranges, np.float32)  # Faster than broadcasting.
        coordinates = (noise - 0.5) * (2 * ranges)
        return Body(coordinates, tf.zeros(noise.shape[:1], tf.int32))

    def step(self, state: Body, action: tf.Tensor, noise: tf.Tensor) -> tuple[Any, Any, Any, Any]:
        coordinates, reward, terminated = self.move(state.coordinates, action)
        steps = state.steps + 1
        return Body(coordinates, steps), reward, terminated, steps >= self.cap


class CartPole(_Classic):
    """Barto, Sutton and Anderson (1983), by Euler's method."""

    observation_space = _within(4.8, np.inf, math.radians(24), np.inf)
    action_space = spaces.Discrete(2)
    start_ranges = (0.05,) * 4
    cap = 500

    def move(self, coordinates: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, ...]:
        pole_mass = 0.1
        total_mass = 1.1
        half_length = 0.5
        force = 10.0
        seconds = 0.02
        _, speed, angle, spin = tf.unstack(coordinates, axis=1)
        sine = tf.sin(angle)
        cosine = tf.cos(angle)
        lever = pole_mass * half_length / total_mass
        push = tf.where(action == 1, force, -force) / total_mass + lever * tf.square(spin) * sine
        inertia = half_length * 4 / 3 - lever * tf.square(cosine)
        spin_up = (_GRAVITY * sine - cosine * push) / inertia
        rates = tf.stack([speed, push - lever * spin_up * cosine, spin, spin_up], axis=1)
        after = coordinates + seconds * rates
        fallen = (tf.abs(after[:, 0]) > 2.4) | (tf.abs(after[:, 2]) > math.radians(12))
        return after, tf.ones_like(angle), fallen

    def observe(self, state: Body) -> tf.Tensor:
        return state.coordinates


class CartPoleNoVelocity(CartPole):
    """CartPole, of which only the position and the angle are observed."""

    observation_space = _within(4.8, math.radians(24))

    def observe(self, state: Body) -> tf.Tensor:
        return state.coordinates[:, ::2]


class Acrobot(_Classic):
    """Sutton and Barto's (1998) two links of unit length, mass and inertia, by Runge-Kutta."""

    observation_space = _within(1, 1, 1, 1, 4 * math.pi, 9 * math.pi)
    action_space = spaces.Discrete(3)
    start_ranges = (0.1,) * 4
    cap = 500

    def move(self, coordinates: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, ...]:
        seconds = 0.2
        torque = tf.cast(action - 1, tf.float32)
        slopes = [self._rates(coordinates, torque)]
        for part in (0.5, 0.5, 1.0):
            slopes.append(self._rates(coordinates + part * seconds * slopes[-1], torque))
        after = coordinates + seconds / 6 * (slopes[0] + 2 * (slopes[1] + slopes[2]) + slopes[3])
        fastest = np.array([4 * math.pi, 9 * math.pi], np.float32)
        angles = _wrapped(after[:, :2])
        spins = tf.clip_by_value(after[:, 2:], -fastest, fastest)
        raised = -tf.cos(angles[:, 0]) - tf.cos(angles[:, 0] + angles[:, 1]) > 1
        return tf.concat([angles, spins], axis=1), tf.cast(raised, tf.float32) - 1, raised

    def observe(self, state: Body) -> tf.Tensor:
        upper, lower, *spins = tf.unstack(state.coordinates, axis=1)
        return tf.stack([tf.cos(upper), tf.sin(upper), tf.cos(lower), tf.sin(lower), *spins], 1)

    def _rates(self, coordinates: tf.Tensor, torque: tf.Tensor) -> tf.Tensor:
        upper, lower, upper_spin, lower_spin = tf.unstack(coordinates, axis=1)
        sine = tf.sin(lower)
        cosine = tf.cos(lower)
        whole, coupled, own = 3.5 + cosine, 1.25 + cosine / 2, 1.25  # The mass matrix.
        lower_load = _GRAVITY / 2 * tf.sin(upper + lower)
        coriolis = sine * lower_spin * (lower_spin / 2 + upper_spin)
        upper_load = lower_load + 1.5 * _GRAVITY * tf.sin(upper) - coriolis
        drive = (
            torque + coupled / whole * upper_load - sine / 2 * tf.square(upper_spin) - lower_load
        )
        lower_rate = drive / (own - tf.square(coupled) / whole)
        upper_rate = -(coupled * lower_rate + upper_load) / whole
        return tf.stack([upper_spin, lower_spin, upper_rate, lower_rate], axis=1)


class Pendulum(_Classic):
    """A rod of unit length and mass, which a torque swings up."""

    observation_space = _within(1, 1, 8)
    action_space = _within(2)
    start_ranges = (math.pi, 1.0)
    cap = 200

    def move(self, coordinates: tf.Tensor, action: tf.Tensor) -> tuple[tf.Tensor, ...]:
        seconds = 0.05
        torque = action[:, 0]
        angle, spin = tf.unstack(coordinates, axis=1)
        cost = tf.square(_wrapped(angle)) + 0.1 * tf.square(spin) + 0.001 * tf.square(torque)
        spin = tf.clip_by_value(spin + seconds * (15 * tf.sin(angle) + 3 * torque), -8, 8)
        after = tf.stack([angle + seconds * spin, spin], axis=1)
        return after, -cost, tf.zeros_like(cost, tf.bool)

    def observe(self, state: Body) -> tf.Tensor:
        angle, spin = tf.unstack(state.coordinates, axis=1)
        return tf.stack([tf.cos(angle), tf.sin(angle), spin], axis=1)


def _wrapped(angle: tf.Tensor) -> tf.Tensor:
    return angle - 2 * math.pi * tf.round(angle / (2 * math.pi))


BY_ID: dict[str, type[_Classic]] = {
    "CartPole-v1": CartPole,
    "CartPoleNoVelocity-v1": CartPoleNoVelocity,
    "Acrobot-v1": Acrobot,
    "Pendulum-v1": Pendulum,
}
