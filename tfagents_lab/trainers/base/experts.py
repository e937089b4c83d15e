"""Chooses who labels observations: the world itself, a user's Python, or a trained run."""

from pathlib import Path
from typing import Any

from tfagents_lab.acting.experts import Expert, PolicyExpert
from tfagents_lab.acting.policy import Policy
from tfagents_lab.config import commands
from tfagents_lab.config.imports import user_function
from tfagents_lab.config.trainers.imitation import DaggerSettings
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import evaluation
from tfagents_lab.trainers.base.acting import WorldTrainer
from tfagents_lab.worlds.gym import GymWorld
from tfagents_lab.worlds.world import World


def choose(
    world: World,
    policy: Policy,
    settings: DaggerSettings,
    *,
    expert: Any,
    expert_function: Any,
    objects: dict[str, Any],
) -> Expert:
    """Returns the expert. The keywords are what was passed to the Python API, if anything."""
    if world.settings.has_expert:
        return world.make_expert(policy)
    if name := settings.expert_function:
        function = user_function("expert_function", name, expert_function)
        return world.function_expert(function, policy)
    if settings.expert_run:
        return PolicyExpert(_policy_of_run(settings.expert_run, world, objects))
    if not isinstance(world, GymWorld):
        raise InputError(f"--env={settings.env} needs --expert_run or --expert_function.")
    return world.live_expert(world.expert_maker(settings.expert, expert), policy)


def _policy_of_run(run_dir: Path, world: World, objects: dict[str, Any]) -> Policy:
    """Builds it for the learner's environment, so that other spaces are refused by name."""
    own = world.settings
    try:
        saved = commands.saved(run_dir)
        if not isinstance(saved, type(own)):
            raise InputError("It was not trained in this kind of world.")
        here: Any = saved.replaced(**{name: getattr(own, name) for name in own.env_flags})
        trainer = evaluation.load(here, evaluation.best_or_latest(here), **objects)[0]
        assert isinstance(trainer, WorldTrainer)
        if trainer.world.observations.vocabulary != world.observations.vocabulary:
            raise InputError("It has another vocabulary, or another --text_length.")
    except InputError as error:
        raise InputError(f"--expert_run={run_dir}: {error}") from None
    return trainer.policy
