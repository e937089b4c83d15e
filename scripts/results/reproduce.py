"""Trains and scores a row of the results page, or any shipped flag file.

scripts/reproduce ROW [--name=value ...]   Further flags, such as --data=PATH, go to `train`.
scripts/reproduce ROW --record             Also puts the result on the page.
scripts/reproduce --page                   Only writes the page and its pictures again.

The runs go to runs/reproduce, or to $RUNS.
"""

import dataclasses
import os
import resource
import subprocess
import sys
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path

from scripts.results import page, rows
from scripts.results.rows import Record, Row
from tfagents_lab.config import flagfile

_RUNS = Path(os.environ.get("RUNS", "runs/reproduce"))
_PLACES = ("--data=", "--scenes=")  # The flags that say only where the input lies.


def reproduce(row: Row, flags: Sequence[str]) -> Record:
    machine, cores = rows.this_machine()
    record = Record(
        settings=rows.settings_digest(row), machine=machine, cores=cores, seconds=0, runs=[]
    )
    for seed in row.seeds:
        seconds = _train(row, seed, flags)
        record["seconds"] = round(max(seconds, record["seconds"] or 0))
        _command("evaluate", f"--run_dir={_folder(row, seed)}", *row.evaluate)
        record["runs"].append(rows.run_of(row, seed, _folder(row, seed)))
    return record


def write_page() -> None:
    from scripts.results import pictures  # It needs Matplotlib.

    page.PATH.write_text(page.text(), encoding="utf-8")
    pictures.draw_all()


def _train(row: Row, seed: int, flags: Sequence[str]) -> float:
    """Trains the rows that it needs first. Returns the seconds of its own run."""
    for needed in map(rows.by_name().__getitem__, row.needs):
        _train(needed, needed.seeds[0], [flag for flag in flags if flag.startswith(_PLACES)])
    if row.before and not Path(_filled(row.before[-1]).removeprefix("--out=")).exists():
        _command("record", *row.before)
    start = _clock()
    _command("train", *row.flags, f"--seed={seed}", *flags, f"--run_dir={_folder(row, seed)}")
    return _clock() - start


def _clock() -> float:
    """Counts the commands' CPU time on one core, which other work disturbs less, or wall time."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime if rows.this_machine()[1] == 1 else time.monotonic()


def _folder(row: Row, seed: int) -> Path:
    return _RUNS / (row.name if seed == row.seeds[0] else f"{row.name},seed={seed}")


def _filled(flag: str) -> str:
    return flag.replace("{runs}", str(_RUNS))


def _command(name: str, *flags: str) -> None:
    command = [sys.executable, "-m", f"tfagents_lab.{name}", *map(_filled, flags)]
    if code := subprocess.run(command, check=False).returncode:
        sys.exit(code)


def _refuse(message: str) -> None:
    print(message, file=sys.stderr)
    sys.exit(2)


def main(arguments: Sequence[str]) -> None:
    if list(arguments) == ["--page"]:
        write_page()
        return
    listed = rows.by_name()
    known = {
        name: Row(name, "", {}, [f"--flagfile={name}"]) for name in flagfile.shipped()
    } | listed
    if not arguments or arguments[0] not in known:
        names = textwrap.fill(" ".join(sorted(known)), 100, break_on_hyphens=False)
        _refuse(f"{__doc__}\nThe rows are:\n{names}")
    row = known[arguments[0]]
    flags = [flag for flag in arguments[1:] if flag != "--record"]
    if any(flag.startswith("--seed") for flag in flags):
        row = dataclasses.replace(row, seeds=row.seeds[:1])
    if recording := "--record" in arguments:
        if row.name not in listed or not all(flag.startswith(_PLACES) for flag in flags):
            _refuse("--record takes a row of rows.toml, and no flags but --data and --scenes.")
        if used := [path for seed in row.seeds if (path := _folder(row, seed)).exists()]:
            _refuse(f"{used[0]} exists, and a resumed run's time would be too short. Set RUNS.")
    record = reproduce(row, flags)
    print(f"\n{row.name}: {page.scores(row, record)}")
    if recording:
        rows.save(row.name, record)
        write_page()


if __name__ == "__main__":
    main(sys.argv[1:])
