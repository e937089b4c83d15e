"""Groups of poses that are too alike for some to be trained on and others held out."""

import re
from collections import defaultdict
from collections.abc import Sequence

from tfagents_lab.data.keypoints.poses import group_name
from tfagents_lab.data.reading import Reading
from tfagents_lab.data.records import Record


def by_image(records: Sequence[Record]) -> list[Record]:
    """Puts the subjects of one image in one group."""
    return [record._replace(group=group_name(record.content)) for record in records]


def by_video(records: Sequence[Record]) -> list[Record]:
    """Puts the frames of one video in one group, and else the subjects of one image."""
    return [each._replace(group=each.label.video or each.group) for each in by_image(records)]


def for_drawing(
    records: Sequence[Record], shares: Sequence[float], reading: Reading
) -> list[Record]:
    """Groups training data so that parts of these shares can be drawn, however few its videos."""
    records = by_video(records)
    groups = defaultdict(list)
    for record in records:
        groups[record.group].append(record)
    if not shares:
        return records if len(groups) > 1 else by_image(records)
    if not records or not all(record.label.video for record in records):
        reading.note("Split", "the subjects of one image stay together")
        return records
    if len(groups) > len(shares):
        reading.note("Split", f"by whole videos, of which there are {len(groups):,}")
        return records
    if len(groups) == 1:
        reading.note(
            "Split",
            "there is only one video to train on, so stretches of its consecutive frames are held "
            "out. Scores on them say nothing of other videos.",
        )
        return _stretches(records, min(shares))
    # Of groups that are too large for a share the smallest are drawn, which are these halves.
    reading.note("Split", "of the two videos, the shorter is held out, in halves")
    shorter, longer = sorted(groups.values(), key=len)
    return [*longer, *_stretches(shorter, share=0.5)]


def _stretches(records: Sequence[Record], share: float) -> list[Record]:
    """Cuts one video into groups of consecutive frames, each about this share of it."""
    frames = dict.fromkeys(record.content for record in sorted(records, key=_time))
    count = min(len(frames), max(2, round(1 / max(share, 1e-9))))
    numbers = {frame: index * count // len(frames) for index, frame in enumerate(frames)}
    return [each._replace(group=f"{each.group}, {numbers[each.content]}") for each in records]


def _time(record: Record) -> list[str | int]:
    """Orders frames by the numbers in their names, so that 9 comes before 10."""
    pieces = re.split(r"(\d+)", record.content.name)
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
