"""What MiniGrid and BabyAI leave unsaid: that their images are codes, and what a success is."""

import logging
import sys
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from tfagents_lab.envs.host.infos import SUCCESS_KEY

_log = logging.getLogger(__name__)

_LEVELS = "minigrid.envs.babyai.core.roomgrid_level"
_STATES = 4  # A door has three, and in a view of the whole grid, the agent has four headings.
_MOST_SUBGOALS = 10_000  # Looks at the bot's plan in one step.


def is_minigrid(env: gymnasium.Env) -> bool:
    module = sys.modules.get("minigrid.minigrid_env")
    return bool(module and isinstance(env.unwrapped, module.MiniGridEnv))


def is_babyai(env: gymnasium.Env) -> bool:
    module = sys.modules.get(_LEVELS)
    return bool(module and isinstance(env.unwrapped, module.RoomGridLevel))


class Declared(gymnasium.Wrapper):
    """Declares the view as a grid of codes, and reports success. No observation is changed."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.observation_space = self._with_codes(env.observation_space)
        if is_babyai(env):  # It prints each level that it rejects, which is several a second.
            vars(sys.modules[_LEVELS])["print"] = lambda *words: _log.debug("%s", words)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            info = {SUCCESS_KEY: bool(terminated and float(reward) > 0), **info}
        return observation, reward, terminated, truncated, info

    def _with_codes(self, space: gymnasium.Space) -> gymnasium.Space:
        if isinstance(space, spaces.Dict):
            return spaces.Dict({key: self._with_codes(part) for key, part in space.items()})
        side = self.env.get_wrapper_attr("agent_view_size")
        grid: Any = self.env.unwrapped
        views = (side, side, 3), (grid.width, grid.height, 3)  # Rendered pictures are larger.
        if not isinstance(space, spaces.Box) or space.dtype != np.uint8:
            return space
        if space.shape[-3:] not in views:
            return space
        constants = sys.modules["minigrid.core.constants"]
        tables = constants.OBJECT_TO_IDX, constants.COLOR_TO_IDX
        sizes = [*(max(table.values()) + 1 for table in tables), _STATES]
        return spaces.MultiDiscrete(np.broadcast_to(sizes, space.shape), np.uint8)


class Bot:
    """BabyAI's own expert for one episode. It must plan at every step, asked or not."""

    def __init__(self, env: gymnasium.Env) -> None:
        from minigrid.utils.baby_ai_bot import BabyAIBot

        self._bot = BabyAIBot(env)
        self._bot.stack = self._plan = _Plan(self._bot.stack)
        self.observe(None)

    def act(self, observation: Any) -> int:
        return self._advice

    def observe(self, action: int | None) -> None:
        self._plan.looks = 0
        self._advice = int(self._bot.replan(action))


class _Plan(list):
    """The bot's stack of subgoals. In some levels it would replan for ever, so this ends that."""

    looks = 0

    def __bool__(self) -> bool:
        self.looks += 1
        if self.looks > _MOST_SUBGOALS:
            raise RuntimeError("BabyAI's bot finds no plan.")
        return len(self) > 0
