"""Settings of the optimizer, with the same names and meanings in every trainer."""

import dataclasses

from tfagents_lab.config import schedule, values
from tfagents_lab.config.schedule import Schedule
from tfagents_lab.config.settings import Settings, setting
from tfagents_lab.errors import InputError

_LOG_UNIFORM = "log_uniform,low=1e-4,high=1e-2,fraction=0.5"
# The flags of each update rule.
_RULES = {
    "rmsprop": (
        *("rmsprop_decay", "rmsprop_start", "rmsprop_debias", "rmsprop_form"),
        *("momentum", "epsilon"),
    ),
    "adam": ("beta1", "beta2", "epsilon"),
    "amsgrad": ("beta1", "beta2", "epsilon"),
    "sgd": ("momentum",),
}


def parse_rate(text: str) -> float:
    """Parses a number, or the point `fraction` of the way from `low` to `high` on a log scale."""
    form, arguments = values.split_form(text)
    if form != "log_uniform":
        return values.parse_number(text)
    if set(arguments) != {"low", "high", "fraction"}:
        raise ValueError(f"expected the form {_LOG_UNIFORM}")
    low, high, fraction = (values.parse_number(arguments[k]) for k in ("low", "high", "fraction"))
    if not (0 < low <= high and 0 <= fraction <= 1):
        raise ValueError("expected 0 < low <= high, and a fraction from 0 to 1")
    return low ** (1 - fraction) * high**fraction


@dataclasses.dataclass(frozen=True, kw_only=True)
class OptimizerSettings(Settings):
    """Optimizer"""

    optimizer: str = setting("rmsprop", "The update rule.", choices=tuple(_RULES))
    learning_rate: float = setting(
        7e-4, f"The rate before its schedule: a number, or {_LOG_UNIFORM}.", low=0, parse=parse_rate
    )
    learning_rate_schedule: Schedule = setting(Schedule(), schedule.HELP)
    pretrained_learning_rate: float | None = setting(
        None, "The rate, before the schedule, of the weights that a run started from.", low=0
    )
    train_only: tuple[str, ...] = setting(
        (), "Freeze every weight whose name begins with none of these, such as network/actor/head."
    )
    clip_norm: float = setting(40.0, "Longer gradients are scaled to this norm; 0 is off.", low=0)
    clip_by: str = setting(
        "global", "Clip all gradients by their joint norm, or each.", choices=("global", "tensor")
    )
    rmsprop_decay: float = setting(0.99, "Decay of RMSProp's mean square.", low=0, below=1)
    rmsprop_start: float = setting(
        1.0, "Where that mean square starts: at 1 in TensorFlow 1, and at 0 in PyTorch.", low=0
    )
    rmsprop_debias: bool = setting(
        False,
        "Correct the mean square for its start, as Adam does, so no step is damped or swollen.",
    )
    rmsprop_form: str = setting(
        "tensorflow",
        "PyTorch's adds epsilon outside the root, applies the rate after the momentum, and starts "
        "the mean square at 0. The averaged form takes Adam's place at Adam's learning rate.",
        choices=("tensorflow", "pytorch", "averaged"),
    )
    momentum: float = setting(0.0, "Momentum of rmsprop and sgd.", low=0, below=1)
    beta1: float = setting(0.9, "Decay of Adam's mean.", low=0, below=1)
    beta2: float = setting(0.999, "Decay of Adam's mean square.", low=0, below=1)
    epsilon: float = setting(
        1e-8, "Added inside RMSProp's square root, and outside Adam's.", low=1e-30
    )
    weight_decay: float = setting(
        0.0, "Each update shrinks weights, not biases, by this times the learning rate.", low=0
    )
    l2_decay: float = setting(
        0.0,
        "Add this times each weight, biases too, to its clipped gradient, as the weight_decay of "
        "PyTorch's SGD, RMSprop and Adam does.",
        low=0,
    )
    precision: str = setting(
        "float32",
        "Of the networks' products and convolutions.",
        choices=("float32", "mixed_bfloat16", "mixed_float16"),
        at_evaluation=True,
        may_change=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        idle = {name for names in _RULES.values() for name in names} - {*_RULES[self.optimizer]}
        takes = ", ".join(f"--{name}" for name in _RULES[self.optimizer])
        self.refuse(idle, f"--optimizer={self.optimizer}, which takes {takes}")
        if self.rmsprop_form == "pytorch":
            self.derive(rmsprop_start=0)
        if self.rmsprop_form == "averaged":  # Adam's own values, with epsilon inside the root.
            self.derive(rmsprop_debias=True, rmsprop_decay=0.999, momentum=0.9, epsilon=1e-16)
            if not self.rmsprop_debias:
                raise InputError(
                    "--rmsprop_form=averaged needs --rmsprop_debias. Over a run's saved flags, "
                    "also give --momentum=0.9 --rmsprop_decay=0.999 --epsilon=1e-16."
                )
        if self.rmsprop_debias:
            self.refuse(["rmsprop_start"], "--rmsprop_debias")
        if not self.clip_norm:
            self.refuse(["clip_by"], "--clip_norm=0")
