"""Defines a settings class's flags with absl, and parses assignments into their values."""

import dataclasses
import logging
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from absl import flags

from tfagents_lab.config import suggestions, values
from tfagents_lab.config.flagfile import Assignment
from tfagents_lab.config.settings import Option

_log = logging.getLogger(__name__)

_MOST_USED = {"trainer", "env", "data", "run_dir", "steps", "epochs", "seed", "learning_rate"}
_HELP_FLAGS = {"h", "help", "helpfull", "helpshort"}


def parse(
    options: Collection[Option],
    assignments: Iterable[Assignment],
    trainers_with: Callable[[str], Collection[str]] = lambda name: (),
) -> dict[str, Any]:
    """Returns the value of each flag that is assigned. Of several assignments, the last wins."""
    defined = _define(options)
    cancelled_by = {option.spec.instead_of: option.name for option in options}
    latest: dict[str, Assignment] = {}
    result: dict[str, Any] = {}
    for assignment in assignments:
        name = _apply(defined, assignment, trainers_with)
        result.pop(cancelled_by.get(name, ""), None)
        if name in result and result[name] != defined[name].value:
            _warn_of_override(name, latest[name], assignment, isinstance(result[name], tuple))
        latest[name], result[name] = assignment, defined[name].value
    return result


def wants_help(assignments: Iterable[Assignment]) -> bool:
    return any(assignment.name in _HELP_FLAGS for assignment in assignments)


def describe(options: Sequence[Option]) -> str:
    """Returns the flags with their defaults and help, by section, with the most used ones first."""
    lines = []
    options = [
        dataclasses.replace(each, section="Most used") if each.name in _MOST_USED else each
        for each in sorted(options, key=lambda each: each.name not in _MOST_USED)
    ]
    for section in dict.fromkeys(option.section for option in options):
        lines += ["", f"{section}:"]
        for option in (option for option in options if option.section == section):
            text = option.spec.help
            if option.spec.choices:
                text += f" One of {', '.join(option.spec.choices)}."
            lines.append(f"  --{option.name}={values.to_text(option.default)}")
            lines += textwrap.wrap(text, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)


class _Parser(flags.ArgumentParser):
    def __init__(self, option: Option) -> None:
        self._option = option

    def parse(self, argument: str) -> Any:
        return self._option.read(argument)


def _define(options: Iterable[Option]) -> flags.FlagValues:
    """Flags of our own, apart from absl's global ones, so that a stray flag is an error."""
    defined = flags.FlagValues()
    for option in options:
        flag = flags.Flag(
            _Parser(option),
            flags.ArgumentSerializer(),
            option.name,
            default=None,  # Defaults are the settings class's to fill in.
            help_string=option.spec.help,
            boolean=option.kind is bool,
        )
        flags.DEFINE_flag(flag, defined, module_name=__name__)
    return defined


def _apply(
    defined: flags.FlagValues,
    assignment: Assignment,
    trainers_with: Callable[[str], Collection[str]],
) -> str:
    """Has absl parse one assignment, and returns the name of the flag that it set."""
    typed, value = assignment.name, assignment.value
    name = typed if typed in defined else typed.removeprefix("no")
    if name not in defined or (name != typed and not defined[name].boolean):
        known = [*defined, "flagfile"]
        raise assignment.refuse(suggestions.unknown_flag(typed, known, trainers_with(typed)))
    if defined[name].boolean and (assignment.spaced or (name != typed and value is not None)):
        raise assignment.refuse(
            f"--{typed} takes no value in this form. Write --{name}=true, --{name}=false, "
            f"--{name} or --no{name}."
        )
    if value is None and not defined[name].boolean:
        raise assignment.refuse(f"the value of --{name} is missing. Write --{name}=VALUE.")
    try:
        defined(["", f"--{typed}" if value is None else f"--{typed}={value}"])
    except flags.IllegalFlagValueError as error:
        reason = error.__cause__ or error.__context__
        raise assignment.refuse(f"--{name}={(value or '')[:200]}: {reason}.") from None
    return name


def _warn_of_override(name: str, earlier: Assignment, later: Assignment, is_list: bool) -> None:
    """Overrides are how flag files are used, except within one file and over what was typed."""
    if later.file and earlier.file is None:
        _log.warning(
            "%s overrides the --%s that you typed. Put yours after --flagfile.", later.place, name
        )
    elif is_list and not later.file and not earlier.file:
        _log.warning("Only the last --%s counts. To give several, join them with commas.", name)
    elif later.file and earlier.file == later.file:
        _log.warning("%s overrides the --%s of line %d.", later.place, name, earlier.line)
