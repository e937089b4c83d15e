"""Several scenes as one graph, with the expert's answer for every goal that is in use."""

import logging
from collections.abc import Sequence

import numpy as np

from tfagents_lab.envs.navigation.paths import shortest_paths, successors
from tfagents_lab.envs.navigation.scene import Scene
from tfagents_lab.envs.navigation.splits import TRAIN
from tfagents_lab.envs.navigation.targets import Target, held_out_states, trainable_states
from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

MAX_PAIRS = 2**26  # Of a goal and a state, at 24 bytes each.


class Atlas:
    """States are numbered through all scenes. A pair's row in the tables is `pair(goal, state)`.

    With `every_goal`, the tables cover every state that may be a goal in training; without
    it, the targets alone.
    """

    def __init__(
        self, scenes: Sequence[Scene], targets: Sequence[Target], every_goal: bool
    ) -> None:
        self.scenes = scenes
        self.targets = targets
        sizes = [len(scene) for scene in scenes]
        self.first_state = np.cumsum([0, *sizes[:-1]], dtype=np.int32)  # [scenes]
        self.scene_of = np.repeat(np.arange(len(scenes), dtype=np.int32), sizes)  # [N]
        self.successors = np.concatenate(
            [successors(s.graph) + first for s, first in zip(scenes, self.first_state, strict=True)]
        ).astype(np.int32)  # [N, A]
        self.trainable = np.zeros(sum(sizes), bool)  # [N] may be a goal in training.
        self.held_out = np.zeros(sum(sizes), bool)  # [N] lies in a held-out target's cell.
        self.first_row = np.zeros(sum(sizes), np.int32)  # [N] of each goal in the tables.
        self.start_count = np.zeros(sum(sizes), np.int32)  # [N] states that can reach each goal.

        goals = []
        for index, scene in enumerate(scenes):
            own = [target for target in targets if target.scene == index]
            trained = np.array([target.state for target in own if target.split == TRAIN], int)
            trained = trainable_states(scene, own) if every_goal else trained
            self.trainable[self.first_state[index] + trained] = True
            self.held_out[self.scene_of == index] = held_out_states(scene, own)
            goals.append(np.union1d(trained, [target.state for target in own]))
        pairs = sum(len(each) * size for each, size in zip(goals, sizes, strict=True))
        if pairs > MAX_PAIRS:
            raise InputError(
                f"The expert would need {pairs:,} pairs of goal and state; the limit is "
                f"{MAX_PAIRS:,}. Use fewer scenes, or neither --train_on_all_targets nor "
                "--encourage_symmetry."
            )
        self.distances = np.empty(pairs, np.int32)
        self.policy = np.empty((pairs, self.successors.shape[1]), np.float32)
        self.starts = np.empty(pairs, np.int32)  # A goal's first `start_count` rows are its starts.
        row = 0
        for index, scene_goals in enumerate(goals):
            row = self._fill(index, scene_goals, row)
        self._warn_of_unreachable_parts()

    def state(self, target: Target) -> int:
        return int(self.first_state[target.scene]) + target.state

    def pair(self, goal: np.ndarray, state: np.ndarray) -> np.ndarray:
        return self.first_row[goal] + state - self.first_state[self.scene_of[goal]]

    def _fill(self, scene: int, goals: np.ndarray, row: int) -> int:
        distances, policy = shortest_paths(self.scenes[scene].graph, goals)
        first = self.first_state[scene]
        rows = slice(row, row + distances.size)
        self.distances[rows] = distances.ravel()
        self.policy[rows] = policy.reshape(distances.size, -1)
        self.starts[rows] = first + np.argsort(distances <= 0, axis=1, kind="stable").ravel()
        self.first_row[first + goals] = row + distances.shape[1] * np.arange(len(goals))
        self.start_count[first + goals] = (distances > 0).sum(axis=1)
        return rows.stop

    def _warn_of_unreachable_parts(self) -> None:
        for index, scene in enumerate(self.scenes):
            own = [target for target in self.targets if target.scene == index]
            worst = min(own, key=lambda target: self.start_count[self.state(target)])
            if cut_off := len(scene) - 1 - self.start_count[self.state(worst)]:
                _log.warning(
                    "%s: %d of %d states have no path to target %d. No episode starts at a state "
                    "that has no path to its target.",
                    *(scene.path, cut_off, len(scene), worst.state),
                )
