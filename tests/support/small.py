"""Any shipped flag file, shrunk to a small network on small data."""

import functools

import numpy as np

from tests.support import datasets, taught
from tests.support.rooms import write_room
from tests.support.scenes import write_dump
from tfagents_lab.config import commands

# Each applies wherever the file's trainer has the flag.
QUICK = {"workers": 2, "warmup_steps": 50, "validation_episodes": 2}
SCENES = {"whiten": 24, "width": 48, "envs_per_worker": 32, "train_on_all_targets": False}
SCENES |= {"targets": "hall:1,kitchen:3", "validation_targets": "", "episode_steps": 40}
SCENES |= {"validation_targets_per_scene": 0, "test_targets_per_scene": 0}
SCENES |= {"validation_scene_count": 0, "test_scene_count": 0}
ROOMS = {"envs_per_worker": 16, "rollout_steps": 4, "episode_steps": 10, "evaluation_steps": 12}
ROOMS |= {"width": 16, "lstm_units": 16}
GROUNDING = {"image_size": "18,32", "filters": 16, "kernels": 4, "strides": 2, "gru_units": 8}
GROUNDING |= {"width": 32, "lstm_units": 8, "workers": 1, "envs_per_worker": 4}
DATA = {"labelled_examples": "", "pretrained_learning_rate": "", "epochs": "", "op_threads": 1}
TAUGHT = {"env": "tests.support.worlds:Match-v0", "env_kwargs": "done=box"}
SHORT = {"rollout_steps": 8, "evaluation_steps": 5, "xla": False}  # For a run that need not learn.


class Small:
    """It writes each data set below `folder`, when that is first needed."""

    def __init__(self, folder):
        self._folder, self._data = folder, {}

    @functools.cached_property
    def scenes(self):
        (folder := self._folder / "scenes").mkdir()
        write_dump(folder / "hall.h5", width=3, depth=3)
        write_dump(folder / "kitchen.h5", width=4, depth=3, seed=1)
        return folder

    @functools.cached_property
    def rooms(self):
        return self._rooms("rooms", shown=False)

    @functools.cached_property
    def rooms_to_see(self):
        """For an agent without detections."""
        return self._rooms("rooms_to_see", shown=True)

    def _rooms(self, name, shown):
        (folder := self._folder / name).mkdir()
        for number in (1, 21, 22, 201, 221, 222):
            write_room(folder / f"FloorPlan{number}", shown=shown)
        return folder

    @functools.cached_property
    def demonstrations(self):
        np.savez(path := self._folder / "demonstrations.npz", **taught.recorded(done="box"))
        return path

    def toy_flags(self, trainer):
        write, sizes = datasets.TOYS[trainer]
        if trainer not in self._data:
            (self._folder / trainer).mkdir()
            self._data[trainer] = write(self._folder / trainer / "data")
        return [f"--{k}={v}" for k, v in (sizes | {"data": self._data[trainer]}).items()]

    def flags(self, name, **overrides):
        settings = commands.for_train([f"--flagfile={name}"])
        env, toy, world = getattr(settings, "env", None), [], {}
        if getattr(settings, "data", None):
            toy, world = self.toy_flags(settings.trainer), DATA
            if getattr(settings, "reward", None) == "l2":
                toy = [flag for flag in toy if not flag.startswith("--discriminator")]
        elif env == "navigation":
            world = SCENES | {"scenes": self.scenes}
        elif env == "object_navigation":
            rooms = self.rooms_to_see if settings.detector == "none" else self.rooms
            world = ROOMS | {"scenes": rooms}
        elif env == "grounding":
            world = GROUNDING
        elif settings.trainer == "bc":
            world = TAUGHT | {"demonstrations": self.demonstrations, "epochs": ""}
        elif getattr(settings, "expert_run", None):
            world = TAUGHT | {
                "expert_run": "",
                "expert_function": "tests.support.worlds:box_expert",
            }
            world |= {"updates_per_rollout": 4}
        chosen = (QUICK | world | overrides).items()
        own = [f"--{k}={v}" for k, v in chosen if k in settings.as_text()]
        return [f"--flagfile={name}", *toy, *own]
