"""Object-goal navigation behind Gymnasium's interface, for running other libraries on it."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.config.worlds.object_navigation import ObjectNavigationSettings
from tfagents_lab.envs.object_navigation import benchmark
from tfagents_lab.envs.object_navigation.dataset import Dataset


class ObjectGoalNavigationEnv(gymnasium.Env):
    """Draws episodes as training does, from the scenes of `split`: train, val or test.

    Other keyword arguments are the flags of the scenes. `info` has the `scene`, the `state`, the
    `target`'s name, and the `expert`'s policy.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012 (Gymnasium's form)

    def __init__(self, render_mode: str | None = None, split: str = "train", **flags: Any) -> None:
        if "episode_steps" in flags:
            raise TypeError("Give gymnasium.make max_episode_steps in place of episode_steps.")
        if flags.get("episode_lists"):
            raise TypeError("This environment draws its episodes, so it takes no episode_lists.")
        if split not in (benchmark.TRAIN, benchmark.VALIDATION, benchmark.TEST):
            raise ValueError(f"split={split!r}: expected train, val or test.")
        settings = ObjectNavigationSettings(**flags)
        self.render_mode = render_mode
        self._strict = settings.strict_done
        self._split = Dataset(settings).split(split)
        self._atlas = atlas = self._split.atlas
        self._targets = [atlas.targets(room) for room in range(len(atlas.rooms))]
        self.action_space = spaces.Discrete(len(benchmark.ACTIONS))
        largest = np.finfo(np.float32).max
        shapes = self._split.files.shapes
        self.observation_space = spaces.Dict(
            {name: spaces.Box(-largest, largest, shape) for name, shape in shapes.items()},
            target=spaces.Discrete(len(atlas.classes)),
            previous_action=spaces.Discrete(benchmark.NO_ACTION + 1),
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        random = self.np_random
        self._goal = random.choice(self._targets[random.integers(len(self._targets))])
        self._state = random.choice(self._atlas.starts(self._goal))
        return self._observation(benchmark.NO_ACTION), self._info()

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        if action not in self.action_space:
            raise ValueError(f"The action {action!r} is not in {self.action_space}.")
        self._state, success, over = self._atlas.step(self._goal, self._state, action, self._strict)
        reward = benchmark.SUCCESS_REWARD if success else benchmark.STEP_REWARD
        return self._observation(action), reward, bool(over), False, self._info()

    def render(self) -> Any:
        """Returns the view. It needs the scene's images.hdf5."""
        room, state = self._atlas.locate(self._state)
        return self._split.files.frames(room, [state])[0]

    def _observation(self, action: int) -> dict[str, Any]:
        views = {name: rows[0] for name, rows in self._split.read(np.array([self._state])).items()}
        target = np.int64(self._goal % len(self._atlas.classes))
        return {**views, "target": target, "previous_action": np.int64(action)}

    def _info(self) -> dict[str, Any]:
        atlas = self._atlas
        room, state = atlas.locate(self._state)
        return {
            "scene": room.plan.name,
            "state": room.keys[state],
            "target": atlas.classes[self._goal % len(atlas.classes)],
            "expert": atlas.policy[atlas.offset[self._goal] + self._state].copy(),
        }
