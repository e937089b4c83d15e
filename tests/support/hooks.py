"""A user's callbacks, and a trainer whose workers' environments have a level that can be raised."""

import dataclasses
import json
import os
import time

import tensorflow as tf

from tests.support.probe import Probe, ProbeSettings
from tfagents_lab.runtime.callback import Callback
from tfagents_lab.runtime.contract import Scalars, Validation, Worker
from tfagents_lab.runtime.storage.checkpoints import Checkpoints


@dataclasses.dataclass(frozen=True, kw_only=True)
class LevelsSettings(ProbeSettings):
    """Levels"""

    trainer: str = "tests.support.hooks:Levels"


class Levels(Probe):
    """Its own score peaks at `--best_at` updates, its success at 6, and its length dips at 14."""

    settings_class = LevelsSettings

    def make_worker(self, index):
        return _Worker(super().make_worker(index))

    def validate(self):
        time.sleep(20 * self.settings.pause)
        updates = int(self.updates.numpy())
        figures = {"Episode Success": -abs(updates - 6), "Episode Length": abs(updates - 14)}
        other = Scalars.of({"Episode Success": 10 * updates}, "student")
        return Validation(
            super().validate().score, [Scalars.of(figures, "val")], other_scalars=[other]
        )


class _Worker(Worker):
    """Logs its level, and the one that it had when its first episode began."""

    def __init__(self, inner):
        self._inner = inner
        self._level = 0
        self._collecting = False
        self.tasks = inner.tasks

    def call_environments(self, method, /, *args, **kwargs):
        assert not self._collecting
        getattr(self, method)(*args, **kwargs)

    def raise_level(self, by):
        self._level += by

    def initial_state(self, step):
        self._first_level = self._level
        return self._inner.initial_state(step)

    def collect(self, state, step):
        self._collecting = True
        result = self._inner.collect(
            {"drift": state["drift"] + tf.constant(0.1) * self._level}, step
        )
        self._collecting = False
        levels = {"Level": self._level, "First Level": self._first_level}
        scalars = [*result.scalars, Scalars.of(levels, self.tasks[0])]
        return dataclasses.replace(result, scalars=scalars)


class Climber(Callback):
    """Raises the level by 1 at each summary and by 100 at each validation, and ends at step 160."""

    def __init__(self):
        self.drifts = []

    def on_summary(self, run, scalars):
        self.drifts.append(round(scalars["Drift"], 6))
        run.call_environments("raise_level", by=1)
        run.log({"Summaries": len(self.drifts)})
        if run.step >= 160:
            run.stop()

    def on_validation(self, run, scalars):
        run.call_environments("raise_level", 100)

    def on_end(self, run, status):
        with (run.settings.run_dir / "ends.jsonl").open("a") as ends:
            print(json.dumps([os.getpid(), run.step, status, self.drifts]), file=ends)


def best_step(run_dir):
    return Checkpoints(run_dir / "checkpoints").best.step
