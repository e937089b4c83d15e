"""Makes the text of the results page from the rows and their records."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from scripts.results import rows
from scripts.results.rows import Record, Row

PATH = Path(__file__).parents[2] / "docs" / "reference" / "results.md"


def text() -> str:
    records = rows.records()
    machines = sorted({record["machine"] for record in records.values()})
    letters = {machine: chr(ord("A") + number) for number, machine in enumerate(machines)}
    lines = [rows.introduction(), "| Machine | Processor |", "|---|---|"]
    lines += [f"| {letter} | {machine} |" for machine, letter in letters.items()]
    for section in rows.sections():
        lines += ["", f"## {section.title}", "", section.text.strip(), ""]
        lines += _table(section.rows, records, letters)
        lines += ["", section.notes.strip()] if section.notes else []
    return "\n".join(lines) + "\n"


def scores(row: Row, record: Record) -> str:
    """Returns the mean of each metric, and each seed's value of the first."""
    parts: list[str] = []
    for name, label in (
        row.metrics or {name: name for name in record["runs"][0]["scores"]}
    ).items():
        values = [run["scores"][name] for run in record["runs"] if name in run["scores"]]
        if values:
            each = f" ({'; '.join(map(_number, values))})" if len(values) > 1 and not parts else ""
            parts.append(f"{label} {_number(statistics.fmean(values))}{each}")
    return ", ".join(parts)


def _table(
    some: Sequence[Row], records: dict[str, Record], letters: dict[str, str]
) -> Iterator[str]:
    compares = any(row.beside for row in some)
    header = ["Row", "Task", "Score", *["For comparison"] * compares, "Seeds", "Time", "Machine"]
    yield from (_line(header), "|" + "---|" * len(header))
    for row in some:
        flags = " ".join(flag for flag in row.flags if not flag.startswith("--flagfile="))
        name = f"`{row.name}`" + f"<br>`{flags.replace('{runs}/', '')}`" * bool(flags)
        score, run = "Unmeasured", ["", "", ""]
        if record := records.get(row.name):
            score = scores(row, record)
            seeds = ", ".join(str(each["seed"]) for each in record["runs"])
            run = [seeds, _time(record), letters[record["machine"]]]
        yield _line([name, row.task, score, *[row.beside] * compares, *run])


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _number(value: float) -> str:
    size = abs(value)
    return f"{value:,.{3 if size < 1.5 else 1 if size < 100 else 0}f}"


def _time(record: Record) -> str:
    if (seconds := record["seconds"]) is None:
        return "Not recorded"
    length = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
    return f"{length} on {record['cores']} core" + "s" * (record["cores"] > 1)
