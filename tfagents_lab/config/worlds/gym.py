"""Settings of Gymnasium environments, and of the network that is chosen from their spaces."""

import ast
import contextlib
import dataclasses
import json
import re
from typing import Any, ClassVar

from tfagents_lab.config.imports import parse_function
from tfagents_lab.config.settings import setting
from tfagents_lab.config.worlds.world import (
    DISTRIBUTION,
    HiddenLayerSettings,
    MemorySettings,
    WorldSettings,
)


def parse_keywords(text: str) -> dict[str, Any]:
    """Reads `map_name=8x8,is_slippery=false`, or a dictionary in JSON's or Python's notation."""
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


def parse_layers(text: str) -> list[list[int]]:
    """Reads `16:4:2,32:4:2,256` into the sizes of each convolution, and those of a dense layer."""
    number = "[1-9][0-9]{0,3}"
    if not re.fullmatch(f"(({number}:{number}:{number},){{1,16}}{number})?", text.replace(" ", "")):
        raise ValueError("expected convolutions and then units, such as 16:4:2,32:4:2,256")
    return [list(map(int, layer.split(":"))) for layer in text.split(",") if text]


def _checked_layers(text: str) -> str:
    parse_layers(text)
    return text


def _checked_keywords(text: str) -> str:
    parse_keywords(text)
    return text


@dataclasses.dataclass(frozen=True, kw_only=True)
class EnvSettings(WorldSettings):
    """Gymnasium environments"""

    env_kwargs: str = setting(
        "", "Arguments of the environment, as gravity=5,name=a or as JSON.", parse=_checked_keywords
    )
    vectorization: str = setting(
        "auto",
        "How a worker steps its environments: in this process, in a subprocess of its own, by "
        "their native vector version, or as tensors. auto is tensor for an api.TensorEnv, native "
        "for Atari, and else inline.",
        choices=("auto", "inline", "subprocess", "native", "tensor"),
        may_change=True,
    )
    validation_env: str = setting(
        "",
        "The environments of validation and evaluation, named as in --env. If empty, those of "
        "--env.",
        from_python=True,
        at_evaluation=True,
        may_change=True,
    )
    validation_env_kwargs: str = setting(
        "",
        "Their arguments. Without --validation_env, these are laid over --env_kwargs.",
        parse=_checked_keywords,
        at_evaluation=True,
        may_change=True,
    )
    stop_at_return: float | None = setting(
        None, "Finish as soon as a validation's mean return reaches this.", may_change=True
    )
    normalize_observations: bool = setting(
        False, "Standardise vectors, and pictures without bounds, by their running moments."
    )
    initial_log_std: float = setting(
        0.0,
        "The first log deviation of Box actions, in units of half of their range.",
        low=-20,
        high=5,
        needs=DISTRIBUTION,
    )
    preprocessing_version: int = setting(
        3,
        "How spaces and Atari's arguments are read. 2 takes MiniGrid's codes for pixels, and no "
        "MultiDiscrete for a grid. 1, as in runs of the first release, also scales only pictures "
        "in bytes, and ignores an action's lone bound.",
        low=1,
        high=3,
        formerly="1",
    )


@dataclasses.dataclass(frozen=True, kw_only=True)
class GymSettings(HiddenLayerSettings, MemorySettings, EnvSettings):
    """Gymnasium environments"""

    suits_xla: ClassVar = True
    network_flags: ClassVar = (
        *("encoder", "image_layers", "fusion"),
        *("hidden", "activation", "lstm_units"),
    )
    env_flags: ClassVar = (
        *("env", "env_kwargs", "vectorization", "validation_env", "validation_env_kwargs"),
        *("preprocessing_version", "keep_wrapper_statistics"),
        *("action_mask", "frame_stack", "frame_size", "fire_on_reset", "end_on_life_loss"),
    )

    action_mask: bool = setting(
        False, 'Take only the actions that info["action_mask"] or env.action_masks() allows.'
    )
    frame_stack: int | None = setting(
        None,
        "Observations that the network sees at once. If empty, 4 in Atari and else 1.",
        low=1,
        high=64,
    )
    frame_size: int = setting(84, "In Atari: the side of a frame, in pixels.", low=8, high=160)
    fire_on_reset: bool = setting(False, "In Atari: press FIRE to start each game.")
    end_on_life_loss: bool = setting(
        False, "In Atari: each life is an episode of training. Scores are still of whole games."
    )
    keep_wrapper_statistics: bool = setting(
        False,
        "Leave wrappers such as NormalizeObservation to keep statistics of their own, which no "
        "checkpoint, validation or export shares.",
        formerly="true",
    )
    encoder: str = setting(
        "",
        "module:function, from the observation space to a Keras layer. If empty, one is chosen.",
        parse=parse_function,
        from_python=True,
    )
    image_layers: str = setting(
        "",
        "The encoder of pictures: FILTERS:KERNEL:STRIDE for each convolution, and then the units "
        "of a dense layer. If empty, 32:8:4,64:4:2,64:3:1,512, or less for small pictures.",
        parse=_checked_layers,
    )
    normalize_pixels: bool = setting(
        False,
        "Standardise each pixel of a picture by its own running moments, so that what moves "
        "stands out from a still background.",
    )
    text_length: int | None = setting(
        None,
        "The most words and marks in an observation's text. If empty, twice the most that are seen "
        "at the start.",
        low=1,
        high=1024,
    )
    fusion: str = setting(
        "gated",
        "A text gates the channels of pictures and grids, or is only joined to their features.",
        choices=("gated", "concatenation"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.encoder:
            self.refuse(["image_layers", "fusion"], "an --encoder of your own")
        if not self.hidden:
            self.refuse(["activation"], "a network without --hidden layers")

    @property
    def has_large_convolutions(self) -> bool:
        return bool(re.search("ALE/|NoFrameskip", self.env)) and not self.encoder
