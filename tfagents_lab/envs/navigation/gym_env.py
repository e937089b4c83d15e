"""Target-driven navigation behind Gymnasium's interface, for running other libraries on it."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.config.worlds.navigation import NavigationSettings
from tfagents_lab.envs.navigation import rewards
from tfagents_lab.envs.navigation.atlas import Atlas
from tfagents_lab.envs.navigation.recorder import scenes_of
from tfagents_lab.envs.navigation.scene import ACTIONS, NO_MOVE
from tfagents_lab.envs.navigation.targets import choose_targets


class TargetNavigationEnv(gymnasium.Env):
    """Each episode draws one training target. Keyword arguments are the navigation flags.

    `info` has the `state` and `goal`, numbered through all scenes, and the `expert`'s policy.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012 (Gymnasium's form)

    def __init__(
        self,
        render_mode: str | None = None,
        settings: NavigationSettings | None = None,
        **flags: Any,
    ) -> None:
        if "episode_steps" in flags:
            raise TypeError("Give gymnasium.make max_episode_steps in place of episode_steps.")
        settings = settings or NavigationSettings(**flags)
        scenes = scenes_of(settings)
        targets = choose_targets(scenes, settings)
        self.render_mode = render_mode
        self._history = settings.history
        self._shared = settings.is_shared
        self._atlas = atlas = Atlas(scenes, targets, settings.train_on_all_targets)
        self._goals = np.flatnonzero(atlas.trainable)
        self._features = np.concatenate([scene.features for scene in scenes])
        low = self._features.min()
        high = self._features.max()
        size = self._features.shape[2]
        self.action_space = spaces.Discrete(len(ACTIONS))
        name, values = ("move", NO_MOVE + 1) if self._shared else ("scene", len(scenes))
        parts: dict[str, gymnasium.Space] = {
            "views": spaces.Box(low, high, (settings.history, size)),
            "target": spaces.Box(low, high, (size,)),
            name: spaces.Discrete(values),
        }
        self.observation_space = spaces.Dict(list(parts.items()))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        atlas = self._atlas
        self._goal = goal = self.np_random.choice(self._goals)
        self._state = atlas.starts[
            atlas.first_row[goal] + self.np_random.integers(atlas.start_count[goal])
        ]
        self._views, self._target = [self._look(self._state)] * self._history, self._look(goal)
        self._move = NO_MOVE
        return self._observation(), self._info()

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        before = self._state
        self._state = self._atlas.successors[self._state, action]
        self._views = [*self._views[1:], self._look(self._state)]
        self._move = action + len(ACTIONS) * (self._state == before)
        arrived = bool(self._state == self._goal)
        reward = rewards.COLLISION if self._state == before else rewards.STEP
        return (
            self._observation(),
            rewards.GOAL if arrived else reward,
            arrived,
            False,
            self._info(),
        )

    def render(self) -> Any:
        """Returns the view beside the target."""
        scene = self._atlas.scene_of[self._goal]
        states = np.array([self._state, self._goal]) - self._atlas.first_state[scene]
        return np.hstack(self._atlas.scenes[scene].frames(states.tolist()))

    def _look(self, state: int) -> np.ndarray:
        return self._features[state, self.np_random.integers(self._features.shape[1])]

    def _observation(self) -> dict[str, Any]:
        seen = {"views": np.stack(self._views), "target": self._target.copy()}
        if self._shared:
            return seen | {"move": np.int64(self._move)}
        return seen | {"scene": np.int64(self._atlas.scene_of[self._goal])}

    def _info(self) -> dict[str, Any]:
        expert = self._atlas.policy[self._atlas.pair(self._goal, self._state)].copy()
        return {"state": int(self._state), "goal": int(self._goal), "expert": expert}
