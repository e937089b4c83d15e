"""From the arguments of `sweep` to its settings, and the flags and ranges that it varies."""

import dataclasses
import math
import re
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfagents_lab.config import commands, flagfile, flags, values
from tfagents_lab.config.flagfile import Assignment
from tfagents_lab.config.settings import Settings, names, options, setting
from tfagents_lab.errors import InputError

MOST_RUNS = 10_000
_SET_BY_SWEEP = {"run_dir": "--sweep_dir", "seed": "--seeds", "cluster": "scripts/launch_local"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class SweepSettings(Settings):
    """Sweep"""

    sweep_dir: Path | None = setting(
        None, "It holds a folder for each run. If empty, runs/<flag file's stem>_sweep."
    )
    seeds: tuple[int, ...] = setting((0,), "Each setting runs once with each.", low=0, below=2**32)
    grid: str = setting("", "NAME=VALUE,VALUE,... Repeat it, and every combination runs.")
    search: str = setting(
        "", "NAME=LOW..HIGH, NAME=log:LOW..HIGH or NAME=VALUE,VALUE,... Repeat it for each flag."
    )
    trials: int = setting(20, "Settings that a search tries in all.", low=1, high=MOST_RUNS)
    parallel: int | None = setting(
        None, "Runs at a time, which share the cores. If empty, one per core.", low=1, high=1024
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.grid and self.search:
            raise InputError(
                "Give --grid or --search, not both. A search takes lists of values too."
            )
        if "trials" in self.given and not self.search:
            raise InputError("--trials is for a --search.")
        if not self.seeds or len(set(self.seeds)) < len(self.seeds):
            raise InputError("--seeds takes different numbers, such as 0,1,2.")


@dataclasses.dataclass(frozen=True)
class Range:
    low: float  # Both are integers for a flag that is.
    high: float
    log: bool


Axis = Range | tuple[str, ...]


@dataclasses.dataclass(frozen=True)
class Sweep:
    folder: Path
    settings: SweepSettings
    common: tuple[str, ...]  # The arguments of every `train`.
    axes: Mapping[str, Axis]

    @property
    def searching(self) -> bool:
        return bool(self.settings.search)

    def arguments(self, point: Mapping[str, str]) -> list[str]:
        return _arguments(self.common, point)


def parse(arguments: Sequence[str]) -> Sweep:
    """Takes the sweep's own flags from those typed. All others, and flag files, go to `train`."""
    typed = flagfile.split_arguments(arguments)
    if flags.wants_help(typed):
        raise commands.HelpRequest(flags.describe(options(SweepSettings)))
    own = [each for each in typed if each.name in names(SweepSettings)]
    others = [each for each in typed if each.name not in names(SweepSettings)]
    varied = [each for each in own if each.name in ("grid", "search")]
    settings = SweepSettings(**flags.parse(options(SweepSettings), own))
    _refuse_flags_of_runs([each.name for each in others] + [_flag_of(each) for each in varied])

    common = tuple(f"--{e.name}" + ("" if e.value is None else f"={e.value}") for e in others)
    axes = _axes(varied, settings)
    firsts = {name: axis[0] for name, axis in axes.items() if isinstance(axis, tuple)}
    first = commands.for_train(_arguments(common, firsts))
    axes = {name: _checked(name, axes[name], common, firsts) for name in sorted(axes)}
    if settings.search and first.validate_every == 0:
        raise InputError("A search goes by validation scores. Remove --validate_every=0.")
    folder = settings.sweep_dir or Path(f"{first.run_dir}_sweep")
    return Sweep(folder, settings, common, axes)


def _refuse_flags_of_runs(given: Sequence[str]) -> None:
    """Raises for a flag of `train` that the sweep itself decides."""
    for name in set(given) & _SET_BY_SWEEP.keys():
        raise InputError(f"A sweep takes no --{name}. Use {_SET_BY_SWEEP[name]}.")
    if "resume" in given:
        raise InputError("A sweep takes no --resume. The same command resumes it.")


def _axes(varied: Sequence[Assignment], settings: SweepSettings) -> dict[str, Axis]:
    """Returns the values or range of each flag that varies."""
    axes: dict[str, Axis] = {}
    for each in varied:
        if _flag_of(each) in axes:
            raise InputError(f"--{each.name}={_flag_of(each)} is given twice.")
        axes[_flag_of(each)] = _axis(each)
    points = math.prod(len(axis) for axis in axes.values() if isinstance(axis, tuple))
    if (settings.trials if settings.search else points) * len(settings.seeds) > MOST_RUNS:
        raise InputError(f"A sweep has at most {MOST_RUNS:,} runs.")
    return axes


def _arguments(common: Sequence[str], point: Mapping[str, str]) -> list[str]:
    """Returns one run's arguments. A flag file that varies goes under all that was typed."""
    own = {name: f"--{name}={text}" for name, text in point.items()}
    return [*([own.pop("flagfile")] if "flagfile" in own else []), *common, *own.values()]


def _checked(name: str, axis: Axis, common: Sequence[str], firsts: Mapping[str, str]) -> Axis:
    """Returns each value as a run would save it, so that 0.90 and 0.9 are one setting."""

    def settings(text: object) -> Settings:
        return commands.for_train(_arguments(common, {**firsts, name: str(text)}))

    if isinstance(axis, Range):
        known = options(type(commands.for_train(_arguments(common, firsts))))
        if any(o.name == name and int in (o.kind, *typing.get_args(o.kind)) for o in known):
            axis = Range(math.ceil(axis.low), math.floor(axis.high), axis.log)
        if axis.low > axis.high:
            raise InputError(f"--search={name}: no whole number is in that range.")
        settings(axis.low), settings(axis.high)
        return axis
    saved = [settings(text).as_text().get(name, text) for text in axis]
    if len(set(saved)) < len(saved):
        raise InputError(
            f"A value of {name} is given twice. Put one that holds commas in double quotes, as in "
            """--grid='hidden="64,64",128'."""
        )
    return tuple(saved)


def _flag_of(given: Assignment) -> str:
    return (given.value or "").partition("=")[0].strip().removeprefix("--")


def _axis(given: Assignment) -> Axis:
    text = (given.value or "").partition("=")[2].strip()
    try:
        if ends := re.fullmatch(r"(log:)?([-+\d._e]*\d)\.\.([-+\d._e]+)", text):
            low, high = map(values.parse_number, ends.groups()[1:])
            if given.name == "grid":
                raise ValueError("a range needs --search")
            if low >= high or (ends[1] and low <= 0):
                raise ValueError("expected LOW below HIGH, and on a log scale above 0")
            return Range(low, high, bool(ends[1]))
        if not (choices := tuple(values.split_list(text, keep_empty=True))):
            raise ValueError("expected a flag's name, = and its values, such as discount=0.9,0.99")
    except ValueError as error:
        raise InputError(f"--{given.name}={given.value}: {error}.") from None
    return choices
