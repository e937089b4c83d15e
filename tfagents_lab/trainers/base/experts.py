"""Chooses who labels observations: the world itself, a user's function, or a trained run."""

from pathlib import Path
from typing import Any

from tfagents_lab.acting.experts import Expert, FunctionExpert, PolicyExpert
from tfagents_lab.acting.policy import Policy
from tfagents_lab.config import commands
from tfagents_lab.config.imports import user_function
from tfagents_lab.config.worlds.world import WorldSettings
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import evaluation
from tfagents_lab.trainers.base.acting import WorldTrainer
from tfagents_lab.worlds.world import World


def choose(
    world: World,
    policy: Policy,
    function_name: str,
    run_dir: Path | None,
    *,
    expert_function: Any = None,
    objects: dict[str, Any],
) -> Expert:
    """Returns the expert. `expert_function` and `objects` were passed to the Python API."""
    if world.settings.has_expert:
        return world.make_expert(policy)
    if function_name:
        function = user_function("expert_function", function_name, expert_function)
        return FunctionExpert(function, world.observations, world.actions, policy.distribution)
    if run_dir:
        return PolicyExpert(_policy_of_run(run_dir, world.settings, objects))
    raise InputError(
        f"--env={world.settings.env} has no expert, so DAgger needs --expert_run or "
        "--expert_function."
    )


def _policy_of_run(run_dir: Path, world: WorldSettings, objects: dict[str, Any]) -> Policy:
    """Builds it for the learner's environment, so that other spaces are refused by name."""
    try:
        saved = commands.saved(run_dir)
        if not isinstance(saved, type(world)):
            raise InputError("It was not trained in this kind of world.")
        here: Any = saved.replaced(**{name: getattr(world, name) for name in world.env_flags})
        trainer = evaluation.load(here, evaluation.best_or_latest(here), **objects)[0]
    except InputError as error:
        raise InputError(f"--expert_run={run_dir}: {error}") from None
    assert isinstance(trainer, WorldTrainer)
    return trainer.policy
