"""Settings of the trainer that takes a user's own model, loss and data."""

import dataclasses
import re
from pathlib import Path
from typing import Any

from tfagents_lab.config import values
from tfagents_lab.config.imports import FROM_PYTHON, parse_function
from tfagents_lab.config.settings import setting, unused
from tfagents_lab.config.trainers.data import BatchSettings


def parse_source(text: str) -> Path | str:
    if text.lower().endswith(".npz"):
        return values.parse(Path, text)
    try:
        return parse_function(text)
    except ValueError:
        raise ValueError("expected an .npz file, or module:name") from None


def by_output(text: str) -> list[tuple[str, str]]:
    """Splits `a,b` or `price=a,kind=b` into pairs of an output's name, or "", and a value."""
    pairs = [item.rpartition("=")[::2] for item in values.split_list(text)]
    if len({bool(output) for output, _ in pairs}) > 1:
        raise ValueError("expected an output's name before every item, or before none")
    return [(output.strip(), value.strip()) for output, value in pairs]


def parse_names(text: str) -> str:
    for _, name in by_output(text):
        if not re.fullmatch(r"\w+|[\w.]+:[\w.]+", name):
            raise ValueError(
                "expected Keras's names or module:name, with commas. An object goes to api.train"
            )
    return text


def parse_weights(text: str) -> str:
    for _, weight in by_output(text) if text != FROM_PYTHON else ():
        values.parse_number(weight)
    return text


_OBJECT: dict[str, Any] = {"from_python": True, "at_evaluation": True}


@dataclasses.dataclass(frozen=True, kw_only=True)
class SupervisedSettings(BatchSettings):
    """Model, loss and data"""

    trainer: str = "supervised"
    model: str = setting(
        "",
        "Your module:function, which takes no arguments and returns a Keras model.",
        parse=parse_function,
        **_OBJECT,
    )
    loss: str = setting(
        "",
        "A Keras name such as mse, or module:name. For several outputs, a,b or OUTPUT=a,OUTPUT=b. "
        "If empty, the model's own.",
        parse=parse_names,
        **_OBJECT,
    )
    loss_weights: str = setting(
        "",
        "The weight of each output's loss, as 1,0.5 or OUTPUT=1,OUTPUT=0.5.",
        parse=parse_weights,
        **_OBJECT,
    )
    metrics: str = setting(
        "",
        "More figures to report, written like --loss.",
        parse=parse_names,
        may_change=True,
        **_OBJECT,
    )
    data: Path | str = setting(
        "",
        "An .npz file of x and y, or the module:name of arrays, an indexable source, a "
        "tf.data.Dataset or a function that returns one.",
        parse=parse_source,
        **_OBJECT,
    )
    validation_data: Path | str = setting(
        "", "The data that chooses the best checkpoint.", parse=parse_source, **_OBJECT
    )
    test_data: Path | str = setting(
        "", "The data that `evaluate` scores.", parse=parse_source, **_OBJECT
    )

    batch_size: int = 32
    batch_shards: int = unused(1)
    clip_norm: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        for part in ("validation", "test"):
            if getattr(self, f"{part}_data") and getattr(self, f"{part}_share"):
                self.refuse([f"{part}_share"], f"a run with --{part}_data")

    def default_steps(self, examples: int) -> int:
        return self.steps_for(examples, epochs=30, least=3_000, most=50_000)
