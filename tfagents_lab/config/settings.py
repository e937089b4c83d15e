"""The base of every settings class: one declaration gives a flag, its help and its bounds."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from tfagents_lab.config import suggestions, values
from tfagents_lab.errors import InputError

T = TypeVar("T")
Part = TypeVar("Part", bound="Settings")
Flags = Mapping[str, Any]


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
    may_change: bool = False  # Whether a run is still the same experiment with another value.
    formerly: str | None = None  # The value, as text, of runs that were saved before the flag was.
    from_python: bool = False  # Whether the Python API takes an object in place of its name.
    needs: str = ""  # Of a world's flag: the trait of a trainer without which it does nothing.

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
    """Declares a field of a settings class, and thereby a flag.

    Args:
        default: Its value unless the user gives another.
        help: Its text under `--help`.
        spec: Other fields of `Spec`, such as the bounds `low` and `high`, or `choices`.
    """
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


class _Assembled(type):
    """Keyword arguments count as typed flags."""

    def __call__(cls: Any, **flags: Any) -> Any:
        return cls.assemble(flags)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings(metaclass=_Assembled):
    """Checked, immutable settings. Any value may also be given as its flag's text.

    A subclass changes a default, and keeps the help and bounds, with a plain `name: type = value`.
    In its `__post_init__`, it derives defaults from other flags, and refuses flags that do nothing.
    """

    if typing.TYPE_CHECKING:  # These are no flags.
        _typed: typing.ClassVar[set[str]]
        _included: typing.ClassVar[set[str]]
        _saved: typing.ClassVar[set[str]]
        _defaults: typing.ClassVar[dict[str, Any]]

    @classmethod
    def assemble(
        cls, typed: Flags, included: Flags | None = None, saved: Flags | None = None
    ) -> Self:
        """Makes settings from three layers of values, of which the first has the last word.

        `typed` are from the command line, the user's own flag files or Python. `included` are from
        shipped or nested flag files, and `saved` from the `flags.cfg` of a run that goes on.
        """
        typed, included, saved = dict(typed), dict(included or {}), dict(saved or {})
        whole = cls.composed(saved | included | typed)
        own = {option.name: option for option in options(whole)}
        for option in own.values():
            if saved and option.spec.formerly is not None:
                saved.setdefault(option.name, option.spec.formerly)
            if saved and option.spec.instead_of in typed | included:
                saved[option.name] = option.default
        for layer in (typed, included, saved):
            for name in layer.keys() - own.keys():
                value = layer.pop(name)
                if name not in (others := whole.other_flags()):
                    raise InputError(suggestions.unknown_flag(name, own))
                if layer is typed and values.to_text(value) not in others[name].defaults:
                    choice = others[name].ruled_out_by
                    chosen = (saved | included | typed).get(choice, own[choice].default)
                    raise InputError(
                        _does_not_apply(name, f"--{choice}={chosen}" if chosen else "this world")
                    )

        settings = object.__new__(whole)
        vars(settings).update(
            _typed=set(typed),
            _included=included.keys() - typed.keys(),
            _saved=set(saved),
            _defaults={},
        )
        whole.__init__(settings, **saved | included | typed)
        return settings

    @classmethod
    def composed(cls, flags: Flags) -> type[Self]:
        """Returns the class that has the flags of all the parts that these values choose."""
        return cls

    @classmethod
    def other_flags(cls) -> Mapping[str, "OtherFlag"]:
        """Returns the flags that the class lacks, but that another choice of parts would have."""
        return {}

    def __post_init__(self) -> None:
        for option in options(type(self)):
            self._set(option, getattr(self, option.name))

    @property
    def given(self) -> set[str]:
        """The names of the flags that the user gave, as opposed to defaults and saved ones."""
        return self._typed | self._included

    def derive(self, **defaults: Any) -> None:
        """Sets those of these flags that exist, and that are neither given nor saved."""
        for option in options(type(self)):
            if option.name in defaults.keys() - self.given - self._saved:
                self._set(option, defaults[option.name])

    def refuse(self, idle: Collection[str], context: str) -> None:
        """Raises if one of these flags, which do nothing in this context, is typed.

        A flag at its default does no harm, and one from an included file is dropped.
        """
        for option in (option for option in options(type(self)) if option.name in idle):
            if option.name in self._included:
                self._included.remove(option.name)
                self._set(option, option.default)
            elif option.name in self._typed and getattr(self, option.name) != option.default:
                raise InputError(_does_not_apply(option.name, context))

    def replaced(self, **changes: Any) -> Self:
        """Returns a copy with other values, which count as typed."""
        return self._rebuilt(self._values(self._saved), changes)

    def over(self, saved: Flags) -> Self:
        """Returns the flags that the user gave, over those that a run saved."""
        return self._rebuilt(saved, {})

    def with_defaults(self, **defaults: Any) -> Self:
        """Returns a copy with these values, which do not count as the user's."""
        copied = self.replaced()
        copied._defaults.update(defaults)
        copied.derive(**defaults)
        return copied

    def part(self, settings_class: type[Part]) -> Part:
        """Returns only the settings of one of its base classes, for the part that they describe."""
        part = object.__new__(settings_class)
        own = {field.name for field in dataclasses.fields(settings_class)}
        vars(part).update(self._values(own))
        vars(part).update(
            _typed=self._typed & own,
            _included=self._included & own,
            _saved=self._saved & own,
            _defaults={},
        )
        return part

    def as_text(self) -> dict[str, str]:
        """Returns every setting as its flag's text, with paths that work from any directory."""
        return {
            name: values.to_text(values.map_paths(Path.absolute, getattr(self, name)))
            for name in names(type(self))
        }

    def _rebuilt(self, saved: Flags, changes: Flags) -> Self:
        typed = self._values(self._typed) | dict(changes)
        rebuilt = self.assemble(typed, self._values(self._included), saved)
        rebuilt._defaults.update(self._defaults)
        rebuilt.derive(**self._defaults)
        return rebuilt

    def _values(self, chosen: Collection[str]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in chosen}

    def _set(self, option: Option, value: Any) -> None:
        if callable(value) and option.spec.from_python:
            raise InputError(f"Settings hold names. Pass {option.name}= to api.train, beside them.")
        # Through text, so that Python callers get exactly what `flags.cfg` would give back.
        text = values.to_text(value)
        try:
            object.__setattr__(self, option.name, option.read(text))
        except ValueError as error:
            raise InputError(f"--{option.name}={text}: {error}") from None


class OtherFlag(typing.NamedTuple):
    """A flag of a part that was not chosen."""

    option: Option
    defaults: Collection[str]  # As text. Several parts may have a flag of one name.
    ruled_out_by: str  # The name of the flag that makes the choice.


def _does_not_apply(name: str, context: str) -> str:
    return f"--{name} does not apply to {context}. It would do nothing, so remove it."


def names(settings_class: type[Settings]) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(settings_class) if field.init)


@functools.cache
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
