"""How far a run has come, in steps and episodes, and when things are due."""

import math
from typing import NamedTuple


class Count(NamedTuple):
    steps: int = 0
    episodes: int = 0


class Budget(NamedTuple):
    """A run's length, which is `--episodes` or `--epochs` if that is given, and else `--steps`."""

    total: int
    unit: str  # The field of `Count` that it limits.
    flag: str  # The one to raise, for a longer run.

    def used(self, count: Count) -> int:
        return getattr(count, self.unit)

    def spent(self, count: Count) -> bool:
        return self.used(count) >= self.total

    def last_step(self, count: Count) -> float:
        """Returns the step at which the budget ends, at the mean length of episodes so far."""
        if self.unit == "steps":
            return self.total
        return count.steps * self.total / count.episodes if count.episodes else math.inf

    def due(self, before: Count, now: Count, every: Count | None, parts: int) -> bool:
        """Returns whether a multiple of `every` has just been passed, or the end of the budget.

        Of `every`, 0 is never. None splits the budget into `parts`.
        """
        if every is None:
            every = Count(**{self.unit: math.ceil(self.total / parts)})
        passed = (n // gap > b // gap for b, n, gap in zip(before, now, every, strict=True) if gap)
        return any(every) and (any(passed) or self.spent(now))
