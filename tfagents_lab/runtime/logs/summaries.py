"""Means of scalars over a window of steps, written per task to TensorBoard and `metrics.csv`."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
import tensorflow as tf

from tfagents_lab.io import files, sheets
from tfagents_lab.runtime.contract import GLOBAL, Scalars
from tfagents_lab.runtime.logs import events, hparams, rollback
from tfagents_lab.runtime.storage.folder import RunFolder


class Window:
    """Adds up scalars that have the same tasks and names."""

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
        totals, self._totals = self._totals, {}
        return [Scalars(*labels, *values) for labels, values in totals.items()]


class Summaries:
    """Opens at `step`: whatever a dead run logged after it is removed, so no curve doubles back."""

    def __init__(self, folder: RunFolder, step: int) -> None:
        self._folder = folder
        self._first_step = step + 1
        self._writers: dict[str, events.EventWriter] = {}
        self._window = Window()
        rollback.cut_table(folder.metrics, step)
        rollback.cut_events(folder.summaries, step)

    def add(self, batches: Iterable[Scalars]) -> None:
        self._window.add(batches)

    def flush(self, step: int, seconds: float) -> dict[str, float]:
        """Writes the window's means and opens a new one. Returns each name's mean over tasks."""
        totals: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(2))
        for batch in self._window.take():
            sums, counts = np.asarray(batch.sums), np.asarray(batch.counts)
            for row in np.flatnonzero(counts):
                for name, total in zip(batch.names, sums[row], strict=True):
                    totals[batch.tasks[row], name] += (total, counts[row])
        means: dict[str, dict[str, float]] = defaultdict(dict)
        pooled: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
        for (task, name), pair in totals.items():
            means[task][name] = pair[0] / pair[1]
            pooled[name] += pair

        for task, values in means.items():
            self._writer(task).scalars(step, values)
        path = self._folder.metrics
        with files.writing(path), path.open("a", encoding="utf-8", newline="") as table:
            csv.writer(table, lineterminator="\n").writerows(
                (step, f"{seconds:.3f}", sheets.cell(task), sheets.cell(name), f"{value:.7g}")
                for task, values in means.items()
                for name, value in values.items()
            )
        return {name: total / count for name, (total, count) in pooled.items()}

    def add_images(
        self, step: int, images: Mapping[str, np.ndarray], as_files: bool = False
    ) -> None:
        for name, pixels in images.items():
            png = tf.io.encode_png(pixels).numpy()
            self._writer(GLOBAL).image(step, name, png, *pixels.shape[:2])
            if as_files:
                path = self._folder.samples / f"{files.safe_name(name.lower())}-{step}.png"
                files.replace_bytes(path, png)

    def add_graph(self, graph: tf.Graph) -> None:
        self._writer(GLOBAL).graph(graph.as_graph_def().SerializeToString())

    def add_flags(self, flags: Mapping[str, str]) -> None:
        self._writer(GLOBAL).summary(hparams.of_run(flags))

    def _writer(self, task: str) -> events.EventWriter:
        if task not in self._writers:
            folder = self._folder.summaries / ("" if task == GLOBAL else files.safe_name(task))
            self._writers[task] = events.EventWriter(folder, self._first_step)
        return self._writers[task]
