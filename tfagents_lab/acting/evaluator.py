"""Scores, films and shows a policy in Gymnasium's own environments."""

import contextlib
import logging
import threading
from pathlib import Path

import numpy as np

from tfagents_lab.acting import info
from tfagents_lab.acting.policy import Player, Policy
from tfagents_lab.acting.rollouts import LENGTH, RETURN
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.worlds.world import WorldSettings
from tfagents_lab.envs.host import episodes, infos
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.envs.spaces import Arrays
from tfagents_lab.io import files
from tfagents_lab.runtime.contract import Evaluation, Scalars, Validation

_log = logging.getLogger(__name__)

_EPISODES_AT_ONCE = 20
_DECOYS = 100  # Episodes whose texts stand in for the true ones.
VALIDATION_STREAM, EVALUATION_STREAM = range(2)


class Evaluator:
    """Plays whole episodes in new environments, with the same seeds each time."""

    def __init__(self, tasks: Tasks, settings: WorldSettings, run: RunSettings) -> None:
        self._tasks = tasks
        self._seed = run.seed
        self._cap = settings.evaluation_cap
        self._warns_of_cap = not settings.evaluation_steps
        self._most_at_once = min(_EPISODES_AT_ONCE, run.workers * settings.envs_per_worker)
        self._names = infos.Names()
        self.cancelled = threading.Event()  # Ends a validation whose run has stopped.

    def validate(self, policy: Policy, count: int) -> Validation:
        played, totals = self._play(policy, count, VALIDATION_STREAM)
        means = played.mean(axis=2)
        tasks = tuple(f"{name}-val" for name in self._tasks.names)
        scalars = Scalars(tasks, (RETURN, LENGTH), means, np.ones(len(tasks)))
        return Validation(float(means[:, 0].mean()), [scalars, *info.scalars(totals, tasks)])

    def evaluate(self, policy: Policy, count: int) -> Evaluation:
        played, totals = self._play(policy, count, EVALUATION_STREAM)
        summary = _figures(played[:, 0], played[:, 1])
        tasks = {name: _figures(*played[row]) for row, name in enumerate(self._tasks.names)}
        for figure, (sums, counts) in zip(info.figures(totals), totals.values(), strict=True):
            summary[figure] = float(sums.sum() / counts.sum())
            for row in np.flatnonzero(counts):
                tasks[self._tasks.names[row]][figure] = float(sums[row] / counts[row])
        return Evaluation(summary | self._with_shuffled_texts(policy, count), tasks)

    def film(self, policy: Policy, folder: Path) -> None:
        for recipe in self._tasks.recipes:
            path = folder / f"{files.safe_name(recipe.task)}.gif"
            episodes.film(recipe, *self.seeded_player(policy, EVALUATION_STREAM), self._cap, path)
            _log.info("Saved %s", path)

    def show(self, policy: Policy, count: int) -> None:
        for recipe in self._tasks.recipes:
            played = episodes.show(
                recipe, *self.seeded_player(policy, EVALUATION_STREAM), count, self._cap
            )
            _log.info("%s: returns %s", recipe.task, ", ".join(f"{r:g}" for r in played.returns))

    def _with_shuffled_texts(self, policy: Policy, count: int) -> dict[str, float]:
        """Returns the scores of the same episodes, when each has the texts of some other one.

        A policy that loses nothing by that does not read them.
        """
        if not (leaves := self._tasks.observations.texts):
            return {}
        with contextlib.closing(self._tasks.open(np.zeros(1, int))) as batch:
            firsts = [batch.reset([seed]) for seed in range(_DECOYS)]
        decoys = {name: np.concatenate([each[name] for each in firsts]) for name in leaves}
        if not any((tokens != tokens[0]).any() for tokens in decoys.values()):
            return {}
        played, totals = self._play(policy, count, EVALUATION_STREAM, decoys)
        figures = _figures(played[:, 0], played[:, 1])
        if infos.SUCCESS_KEY in totals:
            sums, counts = totals[infos.SUCCESS_KEY]
            figures["success"] = float(sums.sum() / counts.sum())
        return {f"shuffled_{name}": value for name, value in figures.items()}

    def _play(
        self, policy: Policy, count: int, stream: int, decoys: Arrays | None = None
    ) -> tuple[np.ndarray, infos.Totals]:
        """Returns `[tasks, 2, count]` returns and lengths, and the totals of the last infos."""
        waves = -(-count // self._most_at_once)
        size = -(-count // waves)
        tasks = len(self._tasks.names)
        played = []
        totals: infos.Totals = {}
        for task in range(tasks):
            seed, player = self.seeded_player(policy, stream)
            with contextlib.closing(self._tasks.open(np.full(size, task))) as batch:
                seeds = list(range(seed, seed + size))
                actor = _misled(player, decoys, size) if decoys else player
                played.append(episodes.play(batch, seeds, actor, count, self._cap, self.goes_on))
            # Those that report their success come first, so that all others count as failures.
            for found in sorted(played[-1].numbers, key=lambda each: infos.SUCCESS_KEY not in each):
                self._names.add(totals, found, task, tasks)
        capped = any(self._cap in each.lengths for each in played)
        if capped and self._warns_of_cap:
            self._warns_of_cap = False
            _log.warning(
                "An episode was cut off after %d steps. See --evaluation_steps.", self._cap
            )
        return np.array([(each.returns, each.lengths) for each in played]), totals

    def goes_on(self) -> bool:
        return not self.cancelled.is_set()

    def seeded_player(self, policy: Policy, stream: int) -> tuple[int, Player]:
        """Returns the first episode's seed, and a player."""
        key = (self._seed, stream)
        seed = int(np.random.default_rng((*key, 1)).integers(2**30))
        return seed, Player(policy, key)


def _misled(player: Player, decoys: Arrays, size: int) -> episodes.Player:
    """Returns a player that is shown one row of the `decoys` throughout each episode."""
    random = np.random.default_rng(0)
    rows = np.zeros(size, int)

    def act(inputs: Arrays, first: np.ndarray) -> np.ndarray:
        rows[first] = random.integers(_DECOYS, size=first.sum())
        return player({**inputs, **{name: each[rows] for name, each in decoys.items()}}, first)

    return act


def _figures(returns: np.ndarray, lengths: np.ndarray) -> dict[str, float]:
    found = {"return": returns.mean(), "return_std": returns.std(), "length": lengths.mean()}
    return {name: float(value) for name, value in found.items()}
