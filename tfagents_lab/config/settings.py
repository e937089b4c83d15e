"""The base of every settings class: one declaration gives a flag, its help and its bounds."""

import dataclasses
import math
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from tfagents_lab.config import values
from tfagents_lab.errors import InputError

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Spec:
    """What a setting means and which values it may take."""

    help: str
    low: float | None = None
    above: float | None = None
    high: float | None = None
    below: float | None = None
    choices: Sequence[str] = ()

    def check(self, value: Any) -> None:
        if value is None:
            return
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError("expected a finite number")
        if self.choices and value not in self.choices:
            raise ValueError(f"expected one of {', '.join(self.choices)}")
        if self.low is not None and value < self.low:
            raise ValueError(f"expected at least {self.low}")
        if self.above is not None and value <= self.above:
            raise ValueError(f"expected more than {self.above}")
        if self.high is not None and value > self.high:
            raise ValueError(f"expected at most {self.high}")
        if self.below is not None and value >= self.below:
            raise ValueError(f"expected less than {self.below}")


def setting(default: T, help: str, **bounds: Any) -> T:
    """Declares a field of a `Settings` class. `bounds` are the other fields of `Spec`."""
    return dataclasses.field(default=default, metadata={"spec": Spec(help, **bounds)})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Checked, immutable settings. Any value may also be given as its flag's text."""

    def __post_init__(self) -> None:
        kinds = typing.get_type_hints(type(self))
        for field in dataclasses.fields(self):
            # Through text, so that Python callers get exactly what `flags.cfg` would give back.
            text = values.to_text(getattr(self, field.name))
            try:
                value = values.parse(kinds[field.name], text)
                field.metadata["spec"].check(value)
            except ValueError as error:
                raise InputError(f"--{field.name}={text}: {error}") from None
            object.__setattr__(self, field.name, value)

    def as_text(self) -> dict[str, str]:
        """Every setting as its flag's value, with paths that work from any working directory."""
        return {
            field.name: values.to_text(values.map_paths(Path.absolute, getattr(self, field.name)))
            for field in dataclasses.fields(self)
        }
