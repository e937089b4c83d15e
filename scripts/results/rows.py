"""The rows of the results page, which `rows.toml` describes, and their records."""

import dataclasses
import hashlib
import json
import os
import platform
import re
import tomllib
from pathlib import Path
from typing import Any, TypedDict

from tfagents_lab.config import commands
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.settings import names
from tfagents_lab.config.trainers.registry import BUILT_IN
from tfagents_lab.runtime.logs import curves

_ROWS = Path(__file__).with_name("rows.toml")
_PLACES = {"data", "data_hint", "run_dir"}
RECORDS = Path(__file__).with_name("records.json")


@dataclasses.dataclass(frozen=True)
class Row:
    """In `flags`, `evaluate` and `before`, `{runs}` stands for the folder of all rows' runs."""

    name: str
    task: str
    metrics: dict[str, str]  # The label of each key of `evaluation.json` that is shown.
    flags: list[str]
    evaluate: list[str] = dataclasses.field(default_factory=list)
    needs: list[str] = dataclasses.field(default_factory=list)  # Rows whose first run it reads.
    # `record`'s flags, with --out last.
    before: list[str] = dataclasses.field(default_factory=list)
    seeds: list[int] = dataclasses.field(default_factory=lambda: [0])
    beside: str = ""  # A figure to compare with.


@dataclasses.dataclass(frozen=True)
class Section:
    title: str
    text: str
    notes: str
    rows: list[Row]


class Run(TypedDict):
    seed: int
    scores: dict[str, float]
    curve: list[tuple[int, float]]  # The validation score by step.


class Record(TypedDict):
    settings: str  # What `settings_digest` gave when the row ran.
    machine: str
    cores: int
    seconds: float | None  # Of the longest run.
    runs: list[Run]


def introduction() -> str:
    return _description()["introduction"]


def sections() -> list[Section]:
    """Returns them in order. A row has its section's metrics and seeds, unless it has its own."""
    found = []
    for entry in _description()["section"]:
        shared = {key: entry[key] for key in ("metrics", "seeds") if key in entry}
        rows = [_row(name, shared | fields) for name, fields in entry["rows"].items()]
        found.append(Section(entry["title"], entry["text"], entry.get("notes", ""), rows))
    return found


def by_name() -> dict[str, Row]:
    return {row.name: row for section in sections() for row in section.rows}


def records() -> dict[str, Record]:
    return json.loads(RECORDS.read_text(encoding="utf-8"))


def save(name: str, record: Record) -> None:
    """Replaces one row's record. The file has a line for each row, so that its history reads."""
    every = sorted((records() | {name: record}).items())
    lines = (f"{json.dumps(each)}: {json.dumps(content)}" for each, content in every)
    RECORDS.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def settings_of(row: Row) -> RunSettings:
    """Returns the row's settings. One without a flag file is given a stand-in for its data."""
    trainer = BUILT_IN.get(row.flags[0].removeprefix("--trainer="))
    on_data = trainer is not None and "data" in names(trainer[0])
    return commands.for_train([*row.flags, *["--data=data"] * on_data])


def settings_digest(row: Row) -> str:
    """Returns what changes with the row's flags or its flag file's, to show a stale record."""
    settings = settings_of(row)
    given = sorted((name, str(getattr(settings, name))) for name in settings.given - _PLACES)
    return hashlib.sha256(repr(given).encode()).hexdigest()[:8]


def run_of(row: Row, seed: int, folder: Path) -> Run:
    """Reads an evaluated run."""
    summary = json.loads((folder / "evaluation.json").read_text(encoding="utf-8"))["summary"]
    tasks = curves.read(folder / "metrics.csv").get(curves.VALIDATION, {})
    curve = [(int(step), round(value, 4)) for each in tasks.values() for step, _, value in each]
    scores = {name: round(summary[name], 5) for name in row.metrics or summary if name in summary}
    return Run(seed=seed, scores=scores, curve=curve)


def this_machine() -> tuple[str, int]:
    """Returns the processor's name, and the cores that this process may use."""
    about = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    model = re.search(r"model name\s*: (.*)", about)
    name = re.sub(r"\((R|TM)\)| Processor| CPU", "", model[1]) if model else platform.machine()
    return name + ", AVX-512" * ("avx512f" in about), len(os.sched_getaffinity(0))


def _description() -> dict[str, Any]:
    return tomllib.loads(_ROWS.read_text(encoding="utf-8"))


def _row(name: str, fields: dict[str, Any]) -> Row:
    """A row's flag file is its name up to any hyphen, unless its flags name a trainer."""
    flags = fields.pop("flags", "").split()
    if not any(flag.startswith("--trainer=") for flag in flags):
        flags.insert(0, f"--flagfile={name.partition('-')[0]}")
    lists = {key: fields.pop(key).split() for key in ("evaluate", "before") if key in fields}
    return Row(name=name, flags=flags, **lists, **fields)
