"""Draws steps and whole episodes from a replay buffer."""

from typing import Any, NamedTuple

import numpy as np

from tfagents_lab.replay.buffer import NONE, ReplayBuffer


class Paths(NamedTuple):
    """Steps, each with up to n - 1 that follow it in its episode, as `[..., n]` records."""

    serials: np.ndarray  # A shorter path repeats its last.
    filled: np.ndarray


class Transitions(NamedTuple):
    """What happened along some `Paths`. Leaves begin with `[...]`."""

    observation: Any
    action: Any
    rewards: Any  # [..., n]
    filled: Any  # [..., n] which of those steps there are.
    terminated: Any  # By the last of them.
    next_observation: Any  # After the last of them.


class Episodes(NamedTuple):
    """Episodes as `[T, B, ...]`. One that is shorter than the longest repeats its last step."""

    observation: Any  # [T + 1, B, ...]
    action: Any
    reward: Any
    terminated: Any
    filled: Any  # False in the padding.


def steps(replay: ReplayBuffer, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Draws, with replacement, from the steps whose frames are all still held."""
    ring = replay.ring
    priorities = replay.priorities
    chosen = np.zeros(0, np.int64)
    count = int(np.prod(shape))
    while len(chosen) < count:
        size = (missing := count - len(chosen)) + missing // 8 + 8
        if priorities:
            drawn = priorities.draw(ring, size, random)
        else:
            drawn = random.integers(ring.begin, ring.end, size)
        held = replay.frames(ring.read("previous", drawn)).min(axis=1) >= ring.begin
        usable = held & (ring.read("first", drawn) != NONE)
        if priorities:
            priorities.retire(drawn[~usable])
        chosen = np.append(chosen, drawn[usable])
    return chosen[:count].reshape(shape)


def paths(replay: ReplayBuffer, firsts: np.ndarray, n: int) -> Paths:
    path = [firsts]
    filled = [np.ones(firsts.shape, bool)]
    for _ in range(n - 1):
        _extend(replay, path, filled)
    return Paths(np.stack(path, axis=-1), np.stack(filled, axis=-1))


def transitions(replay: ReplayBuffer, along: Paths) -> Transitions:
    ring = replay.ring
    first = along.serials[..., 0]
    last = along.serials[..., -1]
    return Transitions(
        replay.observe(ring.read("previous", first)),
        ring.read("action", first),
        ring.read("reward", along.serials),
        along.filled,
        ring.read("terminated", last),
        replay.observe(last),
    )


def among(
    replay: ReplayBuffer, serials: np.ndarray, count: int, random: np.random.Generator
) -> np.ndarray:
    """Draws, with replacement, from these records, such as `whole_episodes`."""
    if not replay.priorities:
        return random.choice(serials, count)
    priorities = replay.priorities.of(serials)
    return random.choice(serials, count, p=priorities / priorities.sum())


def whole_episodes(replay: ReplayBuffer) -> np.ndarray:
    """Returns the episodes that are held from start to end, in the order of their ends."""
    firsts = replay.ring.read("first", replay.ring.find("ended"))
    return firsts[replay.frames(firsts).min(axis=1) >= replay.ring.begin]


def episodes(replay: ReplayBuffer, chosen: np.ndarray) -> Episodes:
    """Returns the steps of some of `whole_episodes`."""
    path = [chosen]
    filled = [np.ones(len(chosen), bool)]
    while filled[-1].any():
        _extend(replay, path, filled)
    records = np.stack(path[:-1])
    steps = (replay.ring.read(name, records[1:]) for name in ("action", "reward", "terminated"))
    action, reward, terminated = steps
    return Episodes(replay.observe(records), action, reward, terminated, np.stack(filled[1:-1]))


def _extend(replay: ReplayBuffer, path: list[np.ndarray], filled: list[np.ndarray]) -> None:
    """Appends the records that follow the last of `path`, or those again where none does."""
    following = replay.ring.read("following", path[-1])
    filled.append(following != NONE)
    path.append(np.where(filled[-1], following, path[-1]))
