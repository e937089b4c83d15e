"""The rooms of one split as one graph, with the expert's answer for every class in each."""

from collections.abc import Sequence

import numpy as np

from tfagents_lab.envs.navigation.paths import shortest_paths, successors
from tfagents_lab.envs.object_navigation import benchmark
from tfagents_lab.envs.object_navigation.benchmark import DONE
from tfagents_lab.envs.object_navigation.room import Room
from tfagents_lab.errors import InputError


class Atlas:
    """States are numbered through all rooms. A goal is a class in a room, and is numbered too.

    The row of a goal and a state in `lengths` and `policy` is `offset[goal] + state`.
    """

    def __init__(self, rooms: Sequence[Room], classes: Sequence[str]) -> None:
        self.rooms = rooms
        self.classes = classes
        sizes = [len(room) for room in rooms]
        self.first_state = np.cumsum([0, *sizes[:-1]])  # [rooms]
        self.room_of = np.repeat(np.arange(len(rooms)), sizes)  # [N]
        stay = [np.pad(room.graph, [(0, 0), (0, 1)], constant_values=-1) for room in rooms]
        moves = zip(stay, self.first_state, strict=True)
        self.successors = np.concatenate([successors(g) + first for g, first in moves])  # [N, A]

        # Goal `room * classes + class`. Those that no state sees share rows that say so.
        self.offset = np.repeat(-self.first_state, len(classes))
        lengths = [np.full(max(sizes), -1, np.int32)]
        policy = [np.zeros((max(sizes), len(benchmark.ACTIONS)), np.float32)]
        for index, room in enumerate(rooms):
            present = [name for name in classes if name in room.visible]
            for name, length, labels in zip(present, *_expert(room, present), strict=True):
                self.offset[self.goal(index, name)] += sum(map(len, lengths))
                lengths.append(length)
                policy.append(labels)
        self.lengths = np.concatenate(lengths)  # Of the shortest path, Done included; -1 for none.
        self.policy = np.concatenate(policy)  # The share of those paths that each action begins.

    def goal(self, room: int, name: str) -> int:
        return room * len(self.classes) + self.classes.index(name)

    def locate(self, state: int) -> tuple[Room, int]:
        """Returns a state's room, and its number there."""
        index = self.room_of[state]
        return self.rooms[index], int(state - self.first_state[index])

    def length(self, goal: np.ndarray, state: np.ndarray) -> np.ndarray:
        return self.lengths[self.offset[goal] + state]

    def starts(self, goal: int) -> np.ndarray:
        """Returns the states that look straight ahead and have a path to the goal."""
        room = goal // len(self.classes)
        level = self.first_state[room] + np.flatnonzero(self.rooms[room].poses[:, 3] == 0)
        return level[self.length(np.array(goal), level) > 0]

    def targets(self, index: int) -> list[int]:
        """Returns a room's goals that have a start, each once for every instance of its class."""
        room = self.rooms[index]
        names = self.classes
        if names == benchmark.SAVN_CLASSES:
            names = benchmark.SAVN_TARGETS[room.plan.room_type]
        counts = {self.goal(index, name): room.instances.get(name, 0) for name in names}
        goals = [g for g, count in counts.items() if len(self.starts(g)) for _ in range(count)]
        if not goals:
            raise InputError(
                f"{room.folder}: no target is visible from any state that an episode can reach. "
                f"The targets are {', '.join(names)}."
            )
        return goals

    def step(
        self, goal: np.ndarray, state: np.ndarray, action: np.ndarray, strict: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the next state, whether the episode has succeeded, and whether it is over."""
        done = action == DONE
        success = done & (self.length(goal, state) == 1)
        return self.successors[state, action], success, done if strict else success


def _expert(room: Room, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the shortest paths' lengths, `[classes, N]`, and policies, `[classes, N, A]`.

    Each class gets a state of its own, and an action that leads there from wherever it is visible.
    """
    size = len(room)
    ends = len(room) + np.arange(len(names))
    graph = np.full((size + len(names), DONE + len(names)), -1)
    graph[:size, :DONE] = room.graph
    for column, (name, end) in enumerate(zip(names, ends, strict=True), start=DONE):
        graph[:size, column] = np.where(room.visible[name], end, -1)
    lengths, policy = (each[:, :size] for each in shortest_paths(graph, ends))
    done = policy[..., DONE:].sum(axis=2, keepdims=True)
    return lengths, np.concatenate([policy[..., :DONE], done], axis=2)
