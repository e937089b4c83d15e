"""What a starting run says of its data."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence

from tfagents_lab.data.reading import listed
from tfagents_lab.data.records import Record
from tfagents_lab.data.splits import Splits

_log = logging.getLogger(__name__)


def log(topics: Mapping[str, str], splits: Splits, unlabelled: int, steps: float | None) -> None:
    """Logs the topics, the classes, the sizes of the parts and the budget, and warns of gaps."""
    parts = {"training": splits.train, "validation": splits.validation, "test": splits.test}
    counts = {name: _class_counts(records) for name, records in parts.items()}
    lines = dict(topics)
    if counts["training"]:
        lines.setdefault("Classes", _classes(counts))
    lines["Examples"] = ", ".join(f"{len(records):,} {name}" for name, records in parts.items())
    if unlabelled := unlabelled + len(splits.spare):
        lines["Examples"] += f", {unlabelled:,} unlabelled"
    if any(record.group is not None for record in splits.train):
        sizes = {name: len({each.group for each in part} - {None}) for name, part in parts.items()}
        lines.setdefault("Groups", ", ".join(f"{size:,} {name}" for name, size in sizes.items()))
    if steps:
        epochs = round(steps / len(splits.train), 2)
        lines["Budget"] = f"{epochs:,g} epochs, which are {round(steps):,} steps"
    for topic, text in lines.items():
        _log.info("%-12s %s", f"{topic}:", text)
    _warn_of_gaps(splits, counts)


def warn_of_known(count: int) -> None:
    if count:
        _log.warning(
            "%s held-out example(s) are left out, as the weights have learnt from them.",
            f"{count:,}",
        )


def _class_counts(records: Sequence[Record]) -> Counter[str]:
    return Counter(record.label for record in records if isinstance(record.label, str))


def _classes(counts: Mapping[str, Counter[str]]) -> str:
    totals = sum(counts.values(), Counter[str]())
    names = [f"{name[:50]} ({count:,})" for name, count in totals.most_common()]
    return f"{len(names):,}: {listed(names, most=100)}"


def _warn_of_gaps(splits: Splits, counts: Mapping[str, Counter[str]]) -> None:
    for part, records in {"validation": splits.validation, "test": splits.test}.items():
        drawn = part in splits.held_out
        if drawn and not records:
            _log.warning("There are too few examples or groups to hold out any %s data.", part)
        elif records and (absent := sorted(counts["training"].keys() - counts[part].keys())):
            cause = ", as they have too few examples or groups" if drawn else ""
            _log.warning("The %s data lacks these classes%s: %s.", part, cause, listed(absent))
    if splits.leaked:
        _log.warning(
            "%s training example(s) are left out, as their group or a copy is held out.",
            f"{splits.leaked:,}",
        )
    warn_of_known(splits.known)
    tested = {record.group for record in splits.test} - {None}
    if shared := sum(record.group in tested for record in splits.validation):
        _log.warning("%s validation example(s) share a group with the test data.", f"{shared:,}")
