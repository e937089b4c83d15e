"""Adds up scalars over a window of steps, and gives their means."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from tfagents_lab.runtime.contract import Scalars


class Window:
    """Adds up scalars that have the same tasks and names, which is quick enough for each update."""

    def __init__(self) -> None:
        self._totals: dict[tuple[tuple[str, ...], tuple[str, ...]], list[np.ndarray]] = {}

    def add(self, batches: Iterable[Scalars]) -> None:
        for batch in batches:
            if totals := self._totals.get((batch.tasks, batch.names)):
                totals[0] += batch.sums
                totals[1] += batch.counts
            else:
                totals = [np.array(batch.sums, float), np.array(batch.counts, float)]
                self._totals[batch.tasks, batch.names] = totals

    def take(self) -> list[Scalars]:
        """Returns the totals, and forgets them."""
        totals = self._totals
        self._totals = {}
        return [Scalars(*labels, *values) for labels, values in totals.items()]


class Totals:
    """Keeps a sum and a count for each task and name."""

    def __init__(self, batches: Iterable[Scalars] = ()) -> None:
        self.pairs: dict[tuple[str, str], tuple[float, float]] = {}
        self.add(batches)

    def add(self, batches: Iterable[Scalars]) -> None:
        for batch in batches:
            sums = np.asarray(batch.sums, float).tolist()
            counts = np.asarray(batch.counts, float).tolist()
            for row in np.flatnonzero(counts):
                for name, value in zip(batch.names, sums[row], strict=True):
                    total, count = self.pairs.get((batch.tasks[row], name), (0.0, 0.0))
                    self.pairs[batch.tasks[row], name] = (total + value, count + counts[row])

    def by_task(self) -> dict[str, dict[str, float]]:
        """Returns the means by task, and then by name."""
        means: dict[str, dict[str, float]] = defaultdict(dict)
        for (task, name), (total, count) in self.pairs.items():
            means[task][name] = total / count
        return dict(means)

    def pooled(self) -> dict[str, float]:
        """Returns each name's mean over all tasks."""
        sums: dict[str, float] = defaultdict(float)
        counts: dict[str, float] = defaultdict(float)
        for (_, name), (total, count) in self.pairs.items():
            sums[name] += total
            counts[name] += count
        return {name: sums[name] / counts[name] for name in sums}
