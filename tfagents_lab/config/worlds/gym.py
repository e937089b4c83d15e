"""Settings of Gymnasium environments, and of the network that is chosen from their spaces."""

import ast
import contextlib
import dataclasses
import json
import re
from collections.abc import Callable
from typing import Any

from tfagents_lab.config import imports
from tfagents_lab.config.settings import Settings, setting
from tfagents_lab.errors import InputError

FROM_PYTHON = "python"  # Stands in the flags for a function that was passed to `api.train`.


def parse_keywords(text: str) -> dict[str, Any]:
    """`map_name=8x8,is_slippery=false`, or a dictionary in JSON's or Python's notation."""
    if text.startswith("{"):
        keywords = _literal(text)
        if not isinstance(keywords, dict) or not all(isinstance(key, str) for key in keywords):
            raise ValueError('expected a dictionary such as {"gravity": 5}')
        return keywords
    pairs = [item.partition("=") for item in re.split(r",(?=\s*\w+\s*=)", text) if item]
    spaced = re.search(r"=[^,'\"]*[^,\s]\s+\w+=", text)  # `a=1 b=2` would set `a` alone.
    if spaced or not all(name.strip().isidentifier() and equals for name, equals, _ in pairs):
        raise ValueError("expected names and values, as map_name=8x8,is_slippery=false")
    return {name.strip(): _literal(value.strip(" ,")) for name, _, value in pairs}


def _literal(text: str) -> Any:
    for read in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return read(text)
    if text.startswith(("[", "(", "{", '"', "'")):
        raise ValueError(f"cannot read {text[:50]}: check its brackets and quotes")
    return text


def _checked_keywords(text: str) -> str:
    parse_keywords(text)
    return text


def user_function(flag: str, name: str, given: Any) -> Callable[..., Any]:
    """The function that a flag names, or the one that was `given` to the Python API."""
    if name == FROM_PYTHON:
        if given is None:
            raise InputError(
                f"This run's {flag} is a function that was passed to tfagents_lab.api.train. Use "
                f"the Python API, and pass it again as {flag}=."
            )
        return given
    function = imports.resolve(flag, name)
    if not callable(function):
        raise InputError(f"--{flag}={name} is not a function.")
    return function


def parse_function(text: str) -> str:
    if text not in ("", FROM_PYTHON) and not re.fullmatch(r"[\w.]+:[\w.]+", text):
        raise ValueError("expected module:function")
    return text


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnvSettings(Settings):
    """Gymnasium environments"""

    env_kwargs: str = setting(
        "", "Arguments of the environment, as gravity=5,name=a or as JSON.", parse=_checked_keywords
    )
    vectorization: str = setting(
        "auto",
        "How a worker steps its environments: in this process, in a subprocess of its own, by "
        "their native vector version, or as tensors. auto is native for Atari, else inline.",
        choices=("auto", "inline", "subprocess", "native", "tensor"),
    )
    stop_at_return: float | None = setting(
        None, "Finish as soon as a validation's mean return reaches this."
    )
    normalize_observations: bool = setting(
        False, "Standardise all observations but images and categories by their running moments."
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class GymSettings(EnvSettings):
    """Gymnasium environments"""

    action_mask: bool = setting(
        False, 'Take only the actions that info["action_mask"] or env.action_masks() allows.'
    )
    frame_stack: int | None = setting(
        None,
        "Observations that the network sees at once. If empty, 4 in Atari and else 1.",
        low=1,
        high=64,
    )
    fire_on_reset: bool = setting(False, "In Atari: press FIRE to start each game.")
    end_on_life_loss: bool = setting(
        False, "In Atari: each life is an episode of training. Scores are still of whole games."
    )
    encoder: str = setting(
        "",
        "module:function, from the observation space to a Keras layer. If empty, one is chosen.",
        parse=parse_function,
    )
    hidden: tuple[int, ...] = setting(
        (64, 64),
        "Units in the layers after the encoder, for actor and critic each.",
        low=1,
        high=2**14,
    )
    activation: str = setting("tanh", "Of those layers.", choices=("tanh", "relu"))


@dataclasses.dataclass(frozen=True, kw_only=True)
class MemorySettings(Settings):
    """Policy"""

    lstm_units: int = setting(
        0, "Units in the LSTMs before the hidden layers; 0 is feed-forward.", low=0, high=2**14
    )
