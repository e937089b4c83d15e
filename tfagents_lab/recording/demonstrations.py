"""Plays episodes with a trained run or an expert, and writes them as a Minari data set."""

import contextlib
import copy
import functools
import itertools
import logging
import re
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium
import numpy as np

from tfagents_lab.acting.experts import checked_actions
from tfagents_lab.acting.policy import Player
from tfagents_lab.config.imports import user_function
from tfagents_lab.config.record import DataSetSettings, ExpertRecordSettings, RunRecordSettings
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.worlds import registry
from tfagents_lab.config.worlds.gym import GymSettings
from tfagents_lab.demonstrations import minari_sets
from tfagents_lab.demonstrations.minari_sets import Episode
from tfagents_lab.envs.host import advice, conformance
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing.generators import seed_global_generators
from tfagents_lab.runtime import evaluation
from tfagents_lab.runtime.signals import Stop
from tfagents_lab.trainers.base.acting import WorldTrainer
from tfagents_lab.worlds.gym import GymWorld
from tfagents_lab.worlds.world import World

_log = logging.getLogger(__name__)

# Training, validation and evaluation draw their seeds below this, so none meets these episodes.
_FIRST_SEED = 2**30 + 2**20
_MOST_FAILURES = 100  # In a row.

# From an observation, and whether it is an episode's first, to an action, or None for a failure.
_Actor = Callable[[Any, bool], Any]


def from_run(settings: RunSettings, request: RunRecordSettings, stop: Stop) -> None:
    with evaluation.placement(settings).entered():
        trainer, step, _ = evaluation.load(settings, request.checkpoint)
        if not isinstance(trainer, WorldTrainer) or not isinstance(trainer.world, GymWorld):
            raise InputError("record takes a run with one agent in a Gymnasium environment.")
        world = trainer.world
        player = Player(trainer.scored_policy, settings.seed)

        def act(observation: Any, first: bool) -> Any:
            return world.action_of(player(world.inputs_of(observation, None), np.array([first])))

        author = f"{settings.trainer}, at step {step}"
        _record(request, world, world.make_env(None), act, settings.seed, author, stop)


def from_expert(settings: ExpertRecordSettings, stop: Stop) -> None:
    if registry.name_of(settings.env) != registry.GYMNASIUM:
        raise InputError(f"--env={settings.env} is no Gymnasium environment.")
    world = GymWorld(settings.part(GymSettings), RunSettings(seed=settings.seed))
    if len(world.tasks.names) > 1:
        raise InputError("A data set is of one environment, so give only one --env.")
    maker: advice.Maker
    if name := settings.expert_function:
        maker = functools.partial(advice.Stateless, user_function("expert_function", name, None))
    else:
        maker = world.expert_maker(settings.expert)
    env = advice.Advised(world.make_env(None), maker)

    def act(observation: Any, first: bool) -> Any:
        action = env.advice()
        if action is None:
            return None
        return world.action_of(checked_actions(world.actions, [action]))  # Clipped to its space.

    author = settings.expert or settings.expert_function or "the environment's own expert"
    _record(settings, world, env, act, settings.seed, author, stop)


def _record(
    request: DataSetSettings,
    world: World,
    env: gymnasium.Env,
    act: _Actor,
    seed: int,
    author: str,
    stop: Stop,
) -> None:
    """If a signal or an error ends the recording, the whole episodes so far are kept."""
    folder = request.out or minari_sets.place_of(request.dataset_id)
    if folder.exists():
        raise InputError(f"{folder} exists. Choose another --out or --dataset_id, or delete it.")
    name = re.sub(r"[^-\w]", "_", folder.name)
    dataset_id = request.dataset_id or (name if re.search("-v[0-9]+$", name) else f"{name}-v0")
    returns: list[float] = []
    failures = 0
    errors: list[Exception] = []

    def kept(episodes: Iterator[Episode | None]) -> Iterator[Episode]:
        nonlocal failures
        try:
            while len(returns) < request.episodes:
                if episode := next(episodes):
                    returns.append(sum(episode.rewards))
                    yield episode
                else:
                    failures += 1
        except StopIteration:
            if not returns:
                errors.append(InputError("No episode was finished."))
        except Exception as error:
            errors.append(error)

    with contextlib.closing(env):
        stop.saving = True
        episodes = kept(_play(env, act, seed, world.settings.evaluation_cap, stop))
        if first := next(episodes, None):
            episodes = itertools.chain([first], episodes)
            minari_sets.write(folder, dataset_id, env, episodes, algorithm_name=author)
            _log.info(
                "Recorded %s: %s episodes, with a mean return of %g",
                *(folder, f"{len(returns):,}", np.mean(returns)),
            )
    if failures and returns:
        _log.warning("The expert failed in %s more, so their cases are missing.", f"{failures:,}")
    if errors:
        raise errors[0]


def _play(
    env: gymnasium.Env, act: _Actor, seed: int, cap: int, stop: Stop
) -> Iterator[Episode | None]:
    """Yields episodes until it is stopped, and None for each in which an expert fails."""
    first = _FIRST_SEED + int(np.random.default_rng(seed).integers(2**29))
    seed_global_generators([first])
    failures = 0
    for episode_seed in itertools.count(first):
        # Copies, as an environment or an expert may write to the same array at every step.
        observations = [copy.deepcopy(conformance.reset("The environment", env, episode_seed))]
        actions: list[Any] = []
        rewards: list[float] = []
        terminated = truncated = failed = False
        while not (terminated or truncated or failed or len(actions) == cap):
            if stop.signal:
                return
            if not (failed := (action := act(observations[-1], not actions)) is None):
                actions.append(copy.deepcopy(action))
                observation, reward, terminated, truncated, info = env.step(action)
                observations.append(copy.deepcopy(observation))
                rewards.append(float(conformance.rewards("The environment", [reward])[0]))
                failed = info.get(advice.FAILED_KEY, False)
        if (failures := (failures + 1) * failed) == _MOST_FAILURES:
            raise InputError(f"The expert has failed in {failures} episodes in a row.")
        episode = Episode(episode_seed, observations, actions, rewards, bool(terminated))
        yield None if failed else episode
