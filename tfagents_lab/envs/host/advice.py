"""An expert that lives beside one environment, so that it may read it and keep a state."""

import logging
import traceback
from collections import Counter
from collections.abc import Callable
from typing import Any

import gymnasium

from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

INFO_KEY = "expert_action"
FAILED_KEY = "expert_failed"
_HOPELESS = 30  # Failures of one call that has never worked.

# From an environment that has just been reset to its expert for that episode, which has
# `act(observation)`, and perhaps `observe(action)`.
Maker = Callable[[gymnasium.Env], Any]


class Attempts:
    """Lets an expert's calls fail, unless one of them does nothing else, which is a bug."""

    has_warned = False  # In this process.

    def __init__(self) -> None:
        self._worked: set[str] = set()
        self._failures = Counter[str]()

    def make(self, what: str, call: Callable[[], Any]) -> Any:
        """Returns the call's result, or None if it raised. A result of None is a failure too."""
        try:
            if (result := call()) is not None:
                self._worked.add(what)
                return result
            cause = "it returned None"
        except InputError:
            raise
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{error!r}, at line {place.lineno} of {place.filename}"
        self._failures[what] += 1
        if what not in self._worked and self._failures[what] >= _HOPELESS:
            raise InputError(f"The expert has failed at {what} all {_HOPELESS} times: {cause}")
        if not Attempts.has_warned:
            Attempts.has_warned = True
            _log.warning("The expert failed at %s, and the run goes on without it: %s", what, cause)
        return None


class Stateless:
    """Gives a function of one observation the form of an expert."""

    def __init__(self, function: Callable[[Any], Any], env: gymnasium.Env) -> None:
        self.act = function


class FromInfo:
    """Stands for the expert of an environment that gives its advice as `info["expert_action"]`."""

    def __init__(self, env: gymnasium.Env) -> None:
        """`Advised` reads the `info` itself."""


class Advised(gymnasium.Wrapper):
    """Makes an expert after each reset, and tells it each action that is taken.

    If the expert fails, the episode is cut short, and its last `info` says so.
    """

    def __init__(self, env: gymnasium.Env, make_expert: Maker) -> None:
        super().__init__(env)
        self._make_expert = make_expert
        self._attempts = Attempts()

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._observation, self._info = self.env.reset(**options)
        self._expert = self._attempts.make("being made", lambda: self._make_expert(self.env))
        return self._observation, self._info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._observation, reward, terminated, truncated, self._info = self.env.step(action)
        if not (terminated or truncated) and hasattr(self._expert, "observe"):
            self._expert = self._attempts.make("observe(action)", lambda: self._told(action))
        failed = self._expert is None
        info = self._info
        if terminated or truncated or failed:
            info = {**info, FAILED_KEY: failed}
        return self._observation, reward, terminated, truncated or failed, info

    def advice(self) -> Any:
        """Returns the expert's action for the latest observation, or None if it has failed."""
        if self._expert is None:
            return None
        if isinstance(self._expert, FromInfo):
            action = self._attempts.make(f'info["{INFO_KEY}"]', lambda: self._info[INFO_KEY])
        else:
            action = self._attempts.make(
                "act(observation)", lambda: self._expert.act(self._observation)
            )
        if action is None:
            self._expert = None
        return action

    def _told(self, action: Any) -> Any:
        self._expert.observe(action)
        return self._expert
