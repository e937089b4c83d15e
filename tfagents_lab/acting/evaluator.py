"""Scores, films and shows a policy in Gymnasium's own environments."""

import contextlib
import logging
import threading
from pathlib import Path

import numpy as np

from tfagents_lab.acting.policy import Player, Policy
from tfagents_lab.acting.rollouts import LENGTH, RETURN
from tfagents_lab.config.trainers.acting import ActingSettings
from tfagents_lab.envs.host import episodes
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.io import files
from tfagents_lab.runtime.contract import Evaluation, Scalars, Validation

_log = logging.getLogger(__name__)

_EPISODES_AT_ONCE = 20
VALIDATION_STREAM, EVALUATION_STREAM = range(2)


class Evaluator:
    def __init__(self, settings: ActingSettings, tasks: Tasks, policy: Policy) -> None:
        self._settings, self._tasks, self._policy = settings, tasks, policy
        self._cap, self._warned = settings.evaluation_cap, False
        self.cancelled = threading.Event()  # Ends a validation whose run has stopped.

    def validate(self, count: int) -> Validation:
        means = self._play(count, VALIDATION_STREAM).mean(axis=2)
        tasks = tuple(f"{name}-val" for name in self._tasks.names)
        scalars = Scalars(tasks, (RETURN, LENGTH), means, np.ones(len(tasks)))
        return Validation(float(means[:, 0].mean()), [scalars])

    def evaluate(self, count: int) -> Evaluation:
        played = self._play(count, EVALUATION_STREAM)
        tasks = zip(self._tasks.names, played, strict=True)
        summary = _figures(played[:, 0], played[:, 1])
        return Evaluation(summary, {name: _figures(*each) for name, each in tasks})

    def film(self, folder: Path) -> None:
        for recipe in self._tasks.recipes:
            path = folder / f"{files.safe_name(recipe.task)}.gif"
            episodes.film(recipe, *self.seeded_player(EVALUATION_STREAM), self._cap, path)
            _log.info("Saved %s", path)

    def show(self, count: int) -> None:
        for recipe in self._tasks.recipes:
            played = episodes.show(recipe, *self.seeded_player(EVALUATION_STREAM), count, self._cap)
            _log.info("%s: returns %s", recipe.task, ", ".join(f"{r:g}" for r in played.returns))

    def _play(self, count: int, stream: int) -> np.ndarray:
        """`[tasks, 2, count]` returns and lengths, in new environments with the same seeds."""
        in_training = self._settings.workers * self._settings.envs_per_worker
        waves = -(-count // min(_EPISODES_AT_ONCE, in_training))
        size, played = -(-count // waves), []
        for task in range(len(self._tasks.names)):
            seed, player = self.seeded_player(stream)
            with contextlib.closing(self._tasks.open(np.full(size, task))) as batch:
                seeds = list(range(seed, seed + size))
                played.append(episodes.play(batch, seeds, player, count, self._cap, self.goes_on))
        capped = any(self._cap in each.lengths for each in played)
        if capped and not (self._warned or self._settings.evaluation_steps):
            self._warned = True
            _log.warning(
                "An episode was cut off after %d steps. See --evaluation_steps.", self._cap
            )
        return np.array(played)

    def goes_on(self) -> bool:
        return not self.cancelled.is_set()

    def seeded_player(self, stream: int) -> tuple[int, Player]:
        """The first episode's seed, and a player."""
        key = (self._settings.seed, stream)
        seed = int(np.random.default_rng((*key, 1)).integers(2**30))
        return seed, Player(self._policy, self._settings.temperature, key)


def _figures(returns: np.ndarray, lengths: np.ndarray) -> dict[str, float]:
    found = {"return": returns.mean(), "return_std": returns.std(), "length": lengths.mean()}
    return {name: float(value) for name, value in found.items()}
