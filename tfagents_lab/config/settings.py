"""The base of every settings class: one declaration gives a flag, its help and its bounds."""

import dataclasses
import typing
from collections.abc import Callable, Collection, Sequence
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
    parse: Callable[[str], Any] | None = None  # In place of the annotated type's own parser.
    at_evaluation: bool = False  # Whether `evaluate` takes the flag too.
    instead_of: str = ""  # Another flag, which cancels this one if it comes later.

    def check(self, value: Any) -> None:
        if isinstance(value, tuple):
            for item in value:
                self.check(item)
        if value is None or isinstance(value, tuple):
            return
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


def setting(default: T, help: str, **spec: Any) -> T:
    """Declares a field of a `Settings` class. `spec` holds the other fields of `Spec`."""
    return dataclasses.field(default=default, metadata={"spec": Spec(help, **spec)})


def unused(value: T) -> T:
    """Fixes an inherited field that would do nothing, so that it is no flag."""
    return dataclasses.field(default=value, init=False)


@dataclasses.dataclass(frozen=True)
class Option:
    """All that is known of one field of a settings class."""

    name: str
    kind: Any
    default: Any
    spec: Spec
    section: str  # The docstring of the class that declared it.

    def read(self, text: str) -> Any:
        value = self.spec.parse(text) if self.spec.parse else values.parse(self.kind, text)
        self.spec.check(value)
        return value


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """Checked, immutable settings. Any value may also be given as its flag's text.

    A subclass changes a default, and keeps the help and bounds, with a plain `name: type = value`.
    """

    def __post_init__(self) -> None:
        for option in options(type(self)):
            # Through text, so that Python callers get exactly what `flags.cfg` would give back.
            text = values.to_text(getattr(self, option.name))
            try:
                object.__setattr__(self, option.name, option.read(text))
            except ValueError as error:
                raise InputError(f"--{option.name}={text}: {error}") from None

    def refuse(self, foreign: Collection[str], context: str) -> None:
        """Raises if any of these settings, which would do nothing there, is not at its default."""
        for option in options(type(self)):
            if option.name in foreign and getattr(self, option.name) != option.default:
                raise InputError(f"--{option.name} does not apply to {context}. Remove it.")

    def as_text(self) -> dict[str, str]:
        """Every setting as its flag's value, with paths that work from any working directory."""
        return {
            name: values.to_text(values.map_paths(Path.absolute, getattr(self, name)))
            for name in names(type(self))
        }


def names(settings_class: type[Settings]) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(settings_class) if field.init)


def options(settings_class: type) -> tuple[Option, ...]:
    kinds = typing.get_type_hints(settings_class)
    declared: dict[str, tuple[Spec, str]] = {}
    for base in reversed(settings_class.__mro__):
        for name in vars(base).get("__annotations__", ()):
            field = getattr(base, "__dataclass_fields__", {}).get(name)
            if field and ("spec" in field.metadata or name not in declared):
                section = (base.__doc__ or "").partition("\n")[0]
                declared[name] = field.metadata.get("spec", Spec("")), section
    return tuple(
        Option(field.name, kinds[field.name], field.default, *declared[field.name])
        for field in dataclasses.fields(settings_class)
        if field.init
    )
