"""Target-driven navigation on scene graphs, as a tensor environment with an expert."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.envs.navigation import rewards
from tfagents_lab.envs.navigation.atlas import Atlas
from tfagents_lab.envs.navigation.scene import NO_MOVE
from tfagents_lab.envs.navigation.splits import TRAIN
from tfagents_lab.envs.tensor_env import Advice, TensorBatch, Transition, pick
from tfagents_lab.plumbing.host_table import HostTable


class Sight(NamedTuple):
    """An observation as rows of the feature table: `state * variants + variant`."""

    views: tf.Tensor  # [B, H] oldest first.
    target: tf.Tensor  # [B]
    move: Any = ()  # [B] the last one, if the policy is shared by all scenes. See `scene.NO_MOVE`.


class Walker(NamedTuple):
    sight: Sight
    steps: tf.Tensor  # [B] taken in this episode.


class NavigationEnv(TensorBatch):
    """Row `i` of a batch lives in scene `i % scenes`, and draws a goal there for each episode.

    `features` are `[N, K, F]`. The tables are tensors that all threads share. A `shared`
    policy is told its last move in place of its scene, and all of its episodes are one task.
    """

    noise_size = 5

    def __init__(
        self,
        atlas: Atlas,
        features: np.ndarray,
        *,
        history: int,
        cap: int,
        all_goals: bool,
        shared: bool = False,
        progress_reward: float = 0.0,
    ) -> None:
        self._shared = shared
        self._progress_reward = progress_reward
        self._history = history
        self._cap = cap
        self._variants = features.shape[1]
        self.features = tf.constant(features.reshape(-1, features.shape[2]))
        self._successors = HostTable(atlas.successors.ravel())
        self._actions = atlas.successors.shape[1]
        self._scene_of = HostTable(atlas.scene_of)
        self._trainable = HostTable(atlas.trainable)
        self._held_out = HostTable(atlas.held_out)
        self._pair_offset = HostTable(atlas.first_row - atlas.first_state[atlas.scene_of])
        self._first_row = HostTable(atlas.first_row)
        self._starts = HostTable(atlas.starts)
        self._start_count = HostTable(atlas.start_count)
        self._distances = HostTable(atlas.distances)
        self._policy = HostTable(atlas.policy)

        named = [target for target in atlas.targets if target.split == TRAIN]
        states = np.array([atlas.state(target) for target in named], np.int32)
        goals = np.flatnonzero(atlas.trainable).astype(np.int32) if all_goals else np.sort(states)
        self._goals = HostTable(goals)
        self._goal_count = np.bincount(atlas.scene_of[goals]).astype(np.int32)
        trained = [scene for scene in atlas.scenes if scene.split == TRAIN]
        others = [f"{scene.name}-other" for scene in trained] if all_goals else []
        self.tasks = (*(target.task for target in named), *others)
        task_of = len(named) + atlas.scene_of
        task_of[states] = np.arange(len(named))
        if shared:
            self.tasks = ("training",)
            task_of[:] = 0
        self._task_of = HostTable(task_of)

    def reset(self, noise: tf.Tensor) -> Walker:
        scene = np.arange(noise.shape[0]) % len(self._goal_count)
        first_goal = np.cumsum(self._goal_count, dtype=np.int32) - self._goal_count
        goal = self._goals[first_goal[scene] + pick(noise[:, 0], self._goal_count[scene])]
        choice = pick(noise[:, 1], self._start_count[goal])
        start = self._starts[self._first_row[goal] + choice]
        move = tf.zeros_like(goal) + NO_MOVE if self._shared else ()
        sight = Sight(self._still(self._look(start, noise, 2)), self._look(goal, noise, 3), move)
        return Walker(sight, steps=tf.zeros_like(goal))

    def step(self, state: Walker, action: tf.Tensor, noise: tf.Tensor) -> Transition:
        here, goal = self._states(state.sight)
        there = self._successors[here * self._actions + action]
        views = tf.concat([state.sight.views[:, 1:], self._look(there, noise, 4)[:, None]], axis=1)
        arrived = there == goal
        steps = state.steps + 1
        reward = tf.where(there == here, rewards.COLLISION, rewards.STEP)
        move = tf.where(there == here, action + self._actions, action) if self._shared else ()
        reward = tf.where(arrived, rewards.GOAL, reward)
        if self._progress_reward:
            before, after = (self._distances[self._pair_offset[goal] + at] for at in (here, there))
            reward += self._progress_reward * tf.cast(before - after, tf.float32)
        return Transition(
            Walker(Sight(views, state.sight.target, move), steps),
            reward=reward,
            terminated=arrived,
            truncated=~arrived & (steps >= self._cap),
        )

    def observe(self, state: Walker) -> Sight:
        return state.sight

    def task(self, state: Walker) -> tf.Tensor:
        return self._task_of[self._states(state.sight)[1]]

    def inputs(self, observation: Sight) -> dict[str, tf.Tensor]:
        """Returns features, and never a pose or a state's number."""
        seen = {
            "views": tf.gather(self.features, observation.views),
            "target": tf.gather(self.features, observation.target),
        }
        if self._shared:
            return seen | {"move": observation.move}
        return seen | {"scene": self._scene_of[self._states(observation)[1]]}

    def advise(self, sight: Sight) -> Advice:
        here, goal = self._states(sight)
        pair = self._pair_offset[goal] + here
        distance = tf.cast(self._distances[pair], tf.float32)
        # The distance from a held-out target is also the distance to it, so it stays unknown.
        distance = tf.where(self._held_out[here], -1.0, distance)
        return Advice(self._policy[pair], distance)

    def swap(self, sight: Sight, chosen: tf.Tensor) -> Sight:
        """Returns the way back in the `chosen` rows: from the target, with the view as the goal.

        A row stays as it is if its view may not be a goal in training.
        """
        swapped = chosen & self._trainable[self._states(sight)[0]]
        return Sight(
            views=tf.where(swapped[:, None], self._still(sight.target), sight.views),
            target=tf.where(swapped, sight.views[:, -1], sight.target),
        )

    def _states(self, sight: Sight) -> tuple[tf.Tensor, tf.Tensor]:
        if self._variants == 1:
            return sight.views[:, -1], sight.target
        return sight.views[:, -1] // self._variants, sight.target // self._variants

    def _look(self, state: tf.Tensor, noise: tf.Tensor, column: int) -> tf.Tensor:
        if self._variants == 1:
            return state
        return state * self._variants + pick(noise[:, column], self._variants)

    def _still(self, view: tf.Tensor) -> tf.Tensor:
        return tf.tile(view[:, None], [1, self._history])
