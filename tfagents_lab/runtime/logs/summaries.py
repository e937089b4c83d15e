"""Writes a run's scalars per task to TensorBoard and `metrics.csv`, and its images and graph."""

import csv
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from tfagents_lab.io import files, sheets
from tfagents_lab.runtime.contract import GLOBAL
from tfagents_lab.runtime.logs import events, hparams, rollback
from tfagents_lab.runtime.storage.folder import RunFolder


class Summaries:
    """Opens at `step`: whatever a dead run logged after it is removed, so no curve doubles back."""

    def __init__(self, folder: RunFolder, step: int) -> None:
        self._folder = folder
        self._first_step = step + 1
        self._writers: dict[str, events.EventWriter] = {}
        rollback.cut_table(folder.metrics, step)
        rollback.cut_events(folder.summaries, step)

    def add_scalars(
        self, step: int, seconds: float, means: Mapping[str, Mapping[str, float]]
    ) -> None:
        """Writes one point of each curve. `means` is by task, and then by name."""
        for task, values in means.items():
            self._writer(task).scalars(step, values)
        path = self._folder.metrics
        with files.writing(path), path.open("a", encoding="utf-8", newline="") as table:
            csv.writer(table, lineterminator="\n").writerows(
                (step, f"{seconds:.3f}", sheets.cell(task), sheets.cell(name), f"{value:.7g}")
                for task, values in means.items()
                for name, value in values.items()
            )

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
