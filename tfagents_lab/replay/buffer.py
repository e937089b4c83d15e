"""The steps of every worker's environments, with each frame stored once.

A record is one frame and the step that led to it. Links tie it to the records before and after it
in its episode, so frame stacks, n-step returns and whole episodes are put together when they are
drawn. An episode's first observation takes a record for each of its frames.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tfagents_lab.replay.priorities import Priorities
from tfagents_lab.replay.ring import Ring

NONE = -1  # In place of a serial number.


class Steps(NamedTuple):
    """One rollout, `[T, B, ...]`. An observation is a list of its leaves."""

    observation: Sequence[np.ndarray]
    action: np.ndarray
    reward: np.ndarray
    terminated: np.ndarray
    ended: np.ndarray
    next_observation: Sequence[np.ndarray]
    valid: np.ndarray
    under_way: np.ndarray  # [B] whether the first step goes on from the worker's last rollout.


@dataclasses.dataclass(frozen=True)
class Layout:
    """The shapes and types of what a buffer stores."""

    observation: Sequence[np.ndarray]  # Any one observation.
    action: np.ndarray
    stack: int  # Frames in an observation.
    stacked: Sequence[bool]  # For each leaf, whether its first axis runs over those, oldest first.

    @property
    def record(self) -> dict[str, np.ndarray]:
        leaves = enumerate(zip(self.observation, self.stacked, strict=True))
        return {
            **{f"frame{n}": leaf[-1, ...] if stacked else leaf for n, (leaf, stacked) in leaves},
            "action": self.action,
            "reward": np.zeros((), np.float32),
            **dict.fromkeys(("terminated", "ended"), np.zeros((), bool)),
            # `first` leads to the episode's first observation, and is NONE for that itself.
            **dict.fromkeys(("previous", "following", "first"), np.zeros((), np.int64)),
        }

    @property
    def record_bytes(self) -> int:
        return sum(column.nbytes for column in self.record.values())

    def most_records(self, steps: int) -> int:
        """Returns the most records that these steps can take, if each begins an episode."""
        return (self.stack + 1) * steps


class ReplayBuffer:
    """It holds the newest steps of `workers` workers, which have `batch` environments each.

    With a `priority_exponent`, it also has `priorities`, which draws then go by.
    """

    def __init__(
        self,
        capacity: int,
        layout: Layout,
        workers: int,
        batch: int,
        priority_exponent: float | None = None,
    ) -> None:
        self.ring = Ring(capacity, layout.record)
        self.priorities = Priorities(capacity, priority_exponent) if priority_exponent else None
        self.layout = layout
        self.added = 0  # Steps, those that it has since given up included.
        self._tails = np.full((workers, batch), NONE)  # Last records of the episodes under way.

    def add(self, worker: int, steps: Steps) -> None:
        ring = self.ring
        stack = self.layout.stack
        tails = self._tails[worker]
        safe = max(
            ring.begin, ring.end + self.layout.most_records(steps.valid.size) - ring.capacity
        )
        linked = steps.under_way & (self.frames(tails).min(axis=1) >= safe)
        opens = np.concatenate([~linked[None], (steps.ended | ~steps.valid)[:-1]])

        rows, times = np.nonzero(steps.valid.T)  # One environment after another.
        opens = opens[times, rows]
        ended = steps.ended[times, rows]
        sizes = 1 + stack * opens
        serials = ring.end + np.cumsum(sizes) - 1
        previous = np.where(opens | (times > 0), serials - 1, tails[rows])
        heads = np.maximum.accumulate(np.where(opens | (times == 0), np.arange(len(rows)), 0))
        first = np.where(opens, previous, ring.read("first", previous))[heads]
        opening = serials[opens, None] + np.arange(-stack, 0)

        ring.grow(count := int(sizes.sum()))
        if self.priorities:
            self.priorities.admit(np.arange(ring.end - count, ring.end))
        for name, (of_opening, of_steps) in {
            "action": (0, steps.action[times, rows]),
            "reward": (0, steps.reward[times, rows]),
            "terminated": (False, steps.terminated[times, rows]),
            "ended": (False, ended),
            "previous": (opening - 1, previous),
            "following": (NONE, NONE),
            "first": (NONE, first),
        }.items():
            ring.write(name, opening, of_opening)
            ring.write(name, serials, of_steps)
        ring.write("following", previous, serials)
        for n, stacked in enumerate(self.layout.stacked):
            seen = steps.observation[n][times[opens], rows[opens]]
            reached = steps.next_observation[n]
            ring.write(f"frame{n}", opening if stacked else opening[:, -1], seen)
            ring.write(
                f"frame{n}", serials, (reached[:, :, -1] if stacked else reached)[times, rows]
            )

        going_on = (times == len(steps.valid) - 1) & ~ended
        tails[:] = NONE
        tails[rows[going_on]] = serials[going_on]
        self.added += len(serials)

    def frames(self, serials: np.ndarray) -> np.ndarray:
        """Returns the `[..., stack]` records of the observations ending at these, oldest first."""
        chain = [serials]
        for _ in range(self.layout.stack - 1):
            chain.insert(0, self.ring.read("previous", chain[0]))
        return np.stack(chain, axis=-1)

    def observe(self, serials: np.ndarray) -> list[np.ndarray]:
        """Returns the observations that end at these records."""
        frames = self.frames(serials)
        return [
            self.ring.read(f"frame{n}", frames if stacked else serials)
            for n, stacked in enumerate(self.layout.stacked)
        ]

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"added": np.array(self.added), "tails": self._tails}
        priorities = self.priorities.arrays(self.ring) if self.priorities else {}
        return self.ring.arrays() | own | priorities

    def keep_tails(self, workers: Sequence[int]) -> None:
        """Forgets the episodes under way of all other workers, which add to other buffers."""
        self._tails[np.setdiff1d(np.arange(len(self._tails)), workers)] = NONE

    def load(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Takes over the `arrays` of another. If that fails, it stays as it was."""
        ring = Ring(self.ring.capacity, self.layout.record)
        ring.load(arrays)
        following = ring.read("following", serials := np.arange(ring.begin, ring.end))
        if not np.all((following == NONE) | ((serials < following) & (following < ring.end))):
            raise ValueError("its steps are out of order")  # A walk along them might never end.
        added = int(arrays["added"])
        tails = arrays["tails"]
        self.priorities = self.priorities and self.priorities.loaded(ring, arrays)
        self.ring = ring
        self.added = added
        if tails.shape == self._tails.shape:  # Or else the workers restart.
            self._tails[:] = tails
