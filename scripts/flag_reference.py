"""Writes docs/reference/flag-reference.md: `python -m scripts.flag_reference`."""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from tfagents_lab.config import values
from tfagents_lab.config.record import PlaceSettings, RecordSettings, RunRecordSettings
from tfagents_lab.config.run import (
    EvaluateSettings,
    ExportSettings,
    PredictSettings,
    ReportSettings,
)
from tfagents_lab.config.settings import Option, options
from tfagents_lab.config.sweep import SweepSettings
from tfagents_lab.config.trainers.acting import ActingSettings
from tfagents_lab.config.trainers.registry import BUILT_IN
from tfagents_lab.config.worlds import registry as worlds
from tfagents_lab.errors import InputError

PATH = Path(__file__).parents[1] / "docs" / "reference" / "flag-reference.md"
_INTRODUCTION = """# Flag reference

`python -m scripts.flag_reference` writes this page from the settings classes. [Flags](flags.md) has
the syntax. With `--trainer` or `--run_dir`, `--help` lists just the flags that apply.
The defaults of the trainers that act are those for a Gymnasium environment, and
[some differ in the built-in worlds](#defaults-in-the-built-in-worlds)."""
_COMMANDS = {"evaluate": EvaluateSettings, "predict": PredictSettings, "export": ExportSettings}
_COMMANDS |= {"sweep": SweepSettings, "report": ReportSettings, "record": RecordSettings}
_COMMANDS |= {"record --poses": PlaceSettings, "record --run_dir": RunRecordSettings}


def page() -> str:
    trainers = {name: settings for name, (settings, _) in BUILT_IN.items()}
    lines = [_INTRODUCTION, "", "## `train`", *_sections(trainers), *_defaults_by_world(trainers)]
    for command, settings in _COMMANDS.items():
        rows = {option.name: {command: option} for option in options(settings)}
        lines += ["", f"## `{command}`", *_table(rows, 1)]
    return "\n".join(lines) + "\n"


def _sections(trainers: Mapping[str, type]) -> Iterator[str]:
    sections: dict[str, dict[str, dict[str, Option]]] = defaultdict(lambda: defaultdict(dict))
    for trainer, settings in trainers.items():
        wholes = _with_each_world(settings).values()
        for option in (option for whole in wholes for option in options(whole)):
            sections[option.section][option.name].setdefault(trainer, option)
    for section, rows in sections.items():
        users = list(dict.fromkeys(trainer for row in rows.values() for trainer in row))
        whose = "every trainer" if len(users) == len(trainers) else ", ".join(users)
        yield from ("", f"### {section}", "", f"For {whose}.", *_table(rows, len(users)))


def _defaults_by_world(trainers: Mapping[str, type]) -> Iterator[str]:
    """Yields a table of the defaults that are not those which the sections above give."""
    yield from ("", "### Defaults in the built-in worlds", "")
    yield from ("| `--env` | `--trainer` | Defaults |", "|---|---|---|")
    for trainer, settings in trainers.items():
        listed: dict[tuple[str, str], object] = {}
        for env, whole in _with_each_world(settings).items():
            others = [
                f"`--{option.name}={values.to_text(option.default)}`"
                for option in options(whole)
                if listed.setdefault((option.section, option.name), option.default)
                != option.default
            ]
            if others:
                yield f"| `{env}` | `{trainer}` | {' '.join(others)} |"


def _with_each_world(settings: type) -> dict[str, type]:
    """Returns a trainer's settings in each built-in world that it takes, Gymnasium's first."""
    if not issubclass(settings, ActingSettings):
        return {"": settings}
    wholes: dict[str, type] = {}
    for env in worlds.BUILT_IN:
        with contextlib.suppress(InputError):  # A team's trainer has no other world.
            wholes[env] = settings.composed({"env": env})
    return wholes


def _table(rows: Mapping[str, Mapping[str, Option]], users: int) -> Iterator[str]:
    yield from ("", "| Flag | Default | Meaning |", "|---|---|---|")
    for name, by_user in rows.items():
        defaults = defaultdict(list)
        for user, option in by_user.items():
            text = "" if name == "trainer" else values.to_text(option.default)
            defaults[f"`{text}`" if text else "empty"].append(user)
        cells = [f"{text} ({', '.join(whose)})" for text, whose in defaults.items()]
        if len(by_user) == users:  # The commonest needs no names.
            commonest = max(defaults, key=lambda text: len(defaults[text]))
            cells = [commonest, *(cell for cell in cells if not cell.startswith(commonest))]
        meaning = option.spec.help.replace("<", "&lt;").replace("|", "&#124;")
        if option.spec.choices:
            meaning += f" From {', '.join(option.spec.choices)}."
        yield f"| `--{name}` | {'; '.join(cells)} | {meaning} |"


if __name__ == "__main__":
    PATH.write_text(page(), encoding="utf-8")
