"""The defaults that depend on the world, so that a command with only `--env` learns.

They are the settings of each world's shipped flag files. PPO's follow A3C's.
"""

from collections.abc import Mapping
from typing import Any

from tfagents_lab.config.worlds.grounding import GroundingWorldSettings
from tfagents_lab.config.worlds.gym import GymSettings
from tfagents_lab.config.worlds.navigation import NavigationWorldSettings
from tfagents_lab.config.worlds.object_navigation import ObjectNavigationWorldSettings
from tfagents_lab.config.worlds.team import TeamSettings
from tfagents_lab.config.worlds.world import WorldSettings

ByWorld = Mapping[type[WorldSettings], Mapping[str, Any]]

_ANNEALED = {"learning_rate_schedule": "linear", "clip_norm": 1}
_ADAM = _ANNEALED | {"optimizer": "adam", "workers": 2}
_ROOMS = _ADAM | {"envs_per_worker": 32, "rollout_steps": 8, "validation_episodes": 100}
_INSTRUCTIONS = _ADAM | {"learning_rate": 2e-3, "steps": 7e5, "validation_episodes": 100}
_SHORT_SIGHTED = {"discount": 0.95, "gae_lambda": 0.9, "entropy_weight": 0.02}

DAGGER: ByWorld = {
    GymSettings: _ANNEALED | {"updates_per_rollout": 4, "learning_rate": 2e-3, "rmsprop_start": 0},
    NavigationWorldSettings: _ANNEALED
    | {"steps": 6e6, "envs_per_worker": 256, "rollout_steps": 4, "episode_steps": 40}
    | {"learning_rate": 4e-3},
    ObjectNavigationWorldSettings: _ROOMS | {"learning_rate": 1e-3},
    GroundingWorldSettings: _INSTRUCTIONS
    | {"envs_per_worker": 12, "rollout_steps": 4, "aggregate_size": 4000},
}
CLONING: ByWorld = {GymSettings: {"normalize_observations": True}}
A3C: ByWorld = {
    NavigationWorldSettings: _ANNEALED
    | _SHORT_SIGHTED
    | {"steps": 1.2e7, "workers": 4, "envs_per_worker": 128, "rollout_steps": 8}
    | {"episode_steps": 200, "learning_rate": 3e-3, "epsilon": 1e-8},
    ObjectNavigationWorldSettings: _ROOMS | _SHORT_SIGHTED | {"steps": 4e6, "learning_rate": 5e-4},
    GroundingWorldSettings: _INSTRUCTIONS
    | _SHORT_SIGHTED
    | {"envs_per_worker": 16, "rollout_steps": 6, "discount": 0.92, "entropy_weight": 0.015},
}
_ROUNDS = {"optimizer": "adam", "epsilon": 1e-5, "update_epochs": 2, "minibatch_size": 256}
PPO: ByWorld = {world: {**defaults, **_ROUNDS} for world, defaults in A3C.items()} | {
    NavigationWorldSettings: {**A3C[NavigationWorldSettings], **_ROUNDS}
    | {"steps": 4e6, "minibatch_size": 1024}
}
DQN: ByWorld = {
    GymSettings: {"activation": "relu", "hidden": (128, 128), "double": True, "n_step": 5}
    | {"steps": 3e5, "batch_size": 64, "target_every": 100, "exploration_steps": 3e4}
    | {"learning_rate": 1e-3, "learning_rate_schedule": "linear"},
    NavigationWorldSettings: {"steps": 2e6, "envs_per_worker": 64, "episode_steps": 100}
    | {"discount": 0.95, "learn_every": 32, "batch_size": 256, "learning_rate": 2e-3}
    | {"double": True, "exploration_steps": 5e5, "learning_rate_schedule": "linear"},
}
CONTINUOUS: ByWorld = {GymSettings: {"activation": "relu", "hidden": (256, 256), "xla": True}}
DOP: ByWorld = {TeamSettings: {"normalize_observations": True}}
_FEED_FORWARD = {"normalize_observations": True, "agent_memory": False, "agent_units": 128}
QMIX: ByWorld = {TeamSettings: _FEED_FORWARD}
MAPPO: ByWorld = {TeamSettings: _FEED_FORWARD | {"flatten_pictures": False}}
