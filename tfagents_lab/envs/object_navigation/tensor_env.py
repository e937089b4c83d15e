"""Object-goal navigation as a tensor environment with an expert."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lab.envs.object_navigation import benchmark
from tfagents_lab.envs.object_navigation.dataset import Split
from tfagents_lab.envs.tensor_env import Advice, TensorBatch, Transition, pick
from tfagents_lab.plumbing import nests
from tfagents_lab.plumbing.host_table import HostTable
from tfagents_lab.plumbing.python_calls import call_python

_log = logging.getLogger(__name__)


class Situation(NamedTuple):
    """An observation, as numbers in the atlas. `[B]` each."""

    state: tf.Tensor
    goal: tf.Tensor
    previous_action: tf.Tensor


class Searcher(NamedTuple):
    situation: Situation
    steps: tf.Tensor  # [B] taken in this episode.


class ObjectNavigationEnv(TensorBatch):
    """Each episode draws a room, an instance of a target in it, and a start with a path to one."""

    noise_size = 3

    def __init__(self, split: Split, *, cap: int, strict_done: bool) -> None:
        atlas = split.atlas
        self._split = split
        self._cap = cap
        self._strict = strict_done
        self._classes = len(atlas.classes)
        self._rooms = len(atlas.rooms)
        kinds = [room.plan.room_type for room in atlas.rooms]
        self.tasks = tuple(dict.fromkeys(kinds))
        self._task_of_room = HostTable(
            np.array([self.tasks.index(kind) for kind in kinds], np.int32)
        )
        self._targets = _Lists([atlas.targets(room) for room in range(self._rooms)])
        self._starts = _Lists([atlas.starts(goal) for goal in range(len(atlas.offset))])
        self._successors = HostTable(atlas.successors.ravel(), tf.int32)
        self._offset = HostTable(atlas.offset, tf.int32)
        self._lengths = HostTable(atlas.lengths)
        self._policy = HostTable(atlas.policy)
        self._views = tf.nest.map_structure(tf.constant, split.read_all()) if split.fits else {}
        if not split.fits:
            _log.info(
                "The training views take %.3g GB, which is over --feature_gigabytes, so they are "
                "read from disk as they are needed.",
                split.gigabytes,
            )

    def reset(self, noise: tf.Tensor) -> Searcher:
        goal = self._targets.draw(pick(noise[:, 0], self._rooms), noise[:, 1])
        start = self._starts.draw(goal, noise[:, 2])
        zeros = tf.zeros_like(goal)
        return Searcher(Situation(start, goal, zeros + benchmark.NO_ACTION), steps=zeros)

    def step(self, state: Searcher, action: tf.Tensor, noise: tf.Tensor) -> Transition:
        here = state.situation
        done = action == benchmark.DONE
        steps = state.steps + 1
        success = done & (self._lengths[self._row(here)] == 1)
        over = done if self._strict else success
        there = self._successors[here.state * len(benchmark.ACTIONS) + action]
        return Transition(
            Searcher(Situation(there, here.goal, action), steps),
            reward=tf.where(success, benchmark.SUCCESS_REWARD, benchmark.STEP_REWARD),
            terminated=over,
            truncated=~over & (steps >= self._cap),
        )

    def observe(self, state: Searcher) -> Situation:
        return state.situation

    def task(self, state: Searcher) -> tf.Tensor:
        return self._task_of_room[state.situation.goal // self._classes]

    def inputs(self, observation: Situation) -> dict[str, tf.Tensor]:
        """Views, the target's class and the previous action; never a pose or a state's number."""
        state, goal, previous_action = observation
        views = nests.gather(self._views, state) or self._read(state)
        return {**views, "target": goal % self._classes, "previous_action": previous_action}

    def advise(self, observation: Situation) -> Advice:
        return Advice(self._policy[self._row(observation)])

    def _row(self, situation: Situation) -> tf.Tensor:
        return self._offset[situation.goal] + situation.state

    def _read(self, states: tf.Tensor) -> dict[str, tf.Tensor]:
        shapes = self._split.files.shapes
        specs = {name: tf.TensorSpec([states.shape[0], *shapes[name]]) for name in shapes}
        return call_python(lambda rows: tf.nest.flatten(self._split.read(rows)), [states], specs)


class _Lists:
    """Lists of whole numbers, to draw from."""

    def __init__(self, lists: Sequence[Sequence[int] | np.ndarray]) -> None:
        counts = np.array([len(each) for each in lists], np.int32)
        self._items = HostTable(np.concatenate(lists), tf.int32)
        self._counts = HostTable(counts)
        self._firsts = HostTable(np.cumsum(counts, dtype=np.int32) - counts)

    def draw(self, lists: tf.Tensor, uniform: tf.Tensor) -> tf.Tensor:
        """Draws an item from each of the `[B]` lists."""
        choice = pick(uniform, self._counts[lists])
        return self._items[self._firsts[lists] + choice]
