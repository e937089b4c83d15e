"""The report: one HTML page with all its pictures inside, and no script."""

import base64
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.metrics.intervals import mean_and_margin
from tfagents_lab.runtime.logs.curves import VALIDATION
from tfagents_lab.studies import charts
from tfagents_lab.studies import groups as grouping
from tfagents_lab.studies.groups import Group, Run, Table
from tfagents_lab.studies.tasks import Task

_log = logging.getLogger(__name__)

_OPEN_CHARTS = 4  # Of each task. The others are folded away.
_VIDEO_BYTES = 30_000_000
# Every release's reports begin so, which tells them from users' own pages.
_OPENING = (
    b'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>Runs</title><style>\n'
    b"body { font: 15px/1.4 system-ui"
)
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; max-width: 90em; margin: 1em auto; padding: 0 1em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2em .8em; border-bottom: 1px solid #ddd; text-align: left }
th { white-space: nowrap }
h2 { border-top: 2px solid #333; margin-top: 1.5em; padding-top: .4em }
.wide { overflow-x: auto }
.key { position: sticky; top: 0; background: #fffe; max-height: 20vh; overflow: auto }
.key span { display: inline-block; margin-right: 1.5em }
.tiles { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 36em), 1fr)) }
figure { margin: .5em } figcaption { font-weight: 600 } img { max-width: 100% }
"""


def write(paths: Sequence[Path], out: Path) -> None:
    """Writes the report on these runs. It takes the place of an earlier report, and of no other."""
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise InputError(f"--out={out}: expected the name of an .html file.")
    if out.exists() and not _is_report(out):
        raise InputError(f"{out} is not a report, and would be overwritten. Choose another --out.")
    tasks = grouping.read(paths)
    groups = [group for each in tasks.values() for group in each]
    head = _tag("head", _tag("meta", charset="utf-8"), _tag("title", "Runs"), _tag("style", _STYLE))
    head.append(_tag("meta", name="viewport", content="width=device-width"))
    page = tostring(_tag("html", head, _tag("body", *_body(tasks)), lang="en"), method="html")
    files.replace_bytes(out, b"<!doctype html>\n" + page)
    count = sum(len(group.runs) for group in groups)
    _log.info("%s compares %d run(s) in %d group(s).", out, count, len(groups))


def _is_report(path: Path) -> bool:
    with files.writing(path), path.open("rb") as file:
        return file.read(len(_OPENING)) == _OPENING


def _body(tasks: Mapping[Task, Sequence[Group]]) -> Iterator[Element]:
    yield _tag("h1", "Runs")
    yield _tag(
        "p",
        "Each task has a section. Runs that differ in their seed alone form a group, and lines and "
        "figures are a group's means. Bands and ± are 95% confidence intervals, over the stretch "
        "that all its runs cover.",
    )
    rows = ([task.name, *_overview(each)] for task, groups in tasks.items() for each in groups)
    yield _table(["Task", "Group", "Runs", "Status", "Steps", "Seconds", "Best validation"], rows)
    video_bytes = _VIDEO_BYTES // sum(map(len, tasks.values()))
    for task, groups in tasks.items():
        yield _tag("section", *_section(task, groups, video_bytes))


def _section(task: Task, groups: Sequence[Group], video_bytes: int) -> Iterator[Element]:
    runs = [run for group in groups for run in group.runs]
    yield _tag("h2", task.name)
    yield _tag("p", f"The validation score is {task.score}. Higher is better.")
    if names := grouping.differing_flags(runs):
        yield _tag("h3", "Flags that differ")
        rows = ([run.name, *(run.flags.get(name, "") for name in names)] for run in runs)
        yield _table(["Run", *(f"--{name}" for name in names)], rows)

    keys = [
        _tag("span", f"━ {group.label}", style=f"color: {charts.colour(number)}")
        for number, group in enumerate(groups)
    ]
    figures = [
        _figure(f"{title}: {task.score}" if title == VALIDATION else title, "svg+xml", svg)
        for title, svg in charts.all_charts(groups)
    ]
    yield from (_tag("h3", "Curves"), _tag("div", *keys, class_="key"))
    yield _tiles(figures[:_OPEN_CHARTS])
    if more := figures[_OPEN_CHARTS:]:
        yield _tag("details", _tag("summary", f"{len(more)} more curves"), _tiles(more))

    for group in groups:
        yield from _results(group)
    if videos := list(_videos(groups, video_bytes)):
        yield from (_tag("h3", "Videos and samples"), _tiles(videos))


def _overview(group: Group) -> list[str]:
    logged = [[p for t in run.curves.values() for c in t.values() for p in c] for run in group.runs]
    ends = [max(points) for points in logged if points]
    validated = (run.curves.get(VALIDATION, {}).values() for run in group.runs)
    best = [max(point.value for point in points) for tasks in validated for points in tasks]
    statuses = {str(run.folder.read_record().get("status", "unknown")) for run in group.runs}
    means = [f"{np.mean([end[axis] for end in ends]):,.0f}" if ends else "" for axis in (0, 1)]
    return [group.label, str(len(group.runs)), ", ".join(sorted(statuses)), *means, _cell(best)]


def _results(group: Group) -> Iterator[Element]:
    tables = [run.evaluation for run in group.runs if run.evaluation]
    steps = "; ".join(
        f"{run.name} at step {run.evaluated_step:,} of {run.folder.read_record().get('step', 0):,}"
        for run in group.runs
        if run.evaluation
    )
    tables = tables or list(map(_last_values, group.runs))
    yield _tag("h3", f"Results of {group.label}")
    yield _tag("p", f"As evaluated: {steps}." if steps else "The last values in training.")
    tasks = list(dict.fromkeys(task for table in tables for task in table))
    for some in ([task for task in tasks if not task], [task for task in tasks if task]):
        rows = {task: [table[task] for table in tables if task in table] for task in some}
        if metrics := list(dict.fromkeys(m for each in rows.values() for r in each for m in r)):
            cells = (
                [task or "overall", *(_cell([r[m] for r in each if m in r]) for m in metrics)]
                for task, each in rows.items()
            )
            yield _table(["Task", *metrics], cells)


def _last_values(run: Run) -> Table:
    table: Table = {}
    for name, tasks in run.curves.items():
        for task, points in tasks.items():
            if task != "global":
                table.setdefault(task, {})[name] = points[-1].value
    return dict(sorted(table.items()))


def _videos(groups: Sequence[Group], most_bytes: int) -> Iterator[Element]:
    """Yields the videos of each group's first run with any, up to `most_bytes` for a group."""
    for group in groups:
        run = next((run for run in group.runs if run.folder.videos.is_dir()), group.runs[0])
        samples = sorted(run.folder.samples.glob("*.png"), key=lambda p: (len(p.name), p.name))
        room = most_bytes
        for path in [*sorted(run.folder.videos.glob("*.gif")), *samples[-1:]]:
            if (size := path.stat().st_size) > room:
                _log.warning("%s is left out, to keep the page small.", path)
                continue
            room -= size
            yield _figure(f"{run.name}: {path.stem}", path.suffix[1:], path.read_bytes())


def _cell(values: Sequence[float]) -> str:
    if not values:
        return ""
    mean, margin = mean_and_margin(np.array(values))
    return f"{mean:.4g}" + f" ± {margin:.3g}" * (len(values) > 1)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Element:
    lines = [_tag("tr", *(_tag("td", cell) for cell in row)) for row in rows]
    heading = _tag("tr", *(_tag("th", cell) for cell in header))
    return _tag("div", _tag("table", heading, *lines), class_="wide")


def _figure(title: str, kind: str, content: bytes) -> Element:
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return _tag("figure", _tag("figcaption", title), _tag("img", src=source, alt=title))


def _tiles(figures: Sequence[Element]) -> Element:
    return _tag("div", *figures, class_="tiles")


def _tag(tag: str, /, *content: Element | str, **attributes: str) -> Element:
    """Makes an element. Its text is escaped when the page is written, so names stay text."""
    element = Element(tag, {name.rstrip("_"): value for name, value in attributes.items()})
    element.text = "".join(each for each in content if isinstance(each, str))
    element.extend([each for each in content if not isinstance(each, str)])
    return element
