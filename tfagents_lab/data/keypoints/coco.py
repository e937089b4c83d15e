"""Keypoints in COCO's JSON layout, which CVAT, Roboflow and many data sets of animals use too."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.data.keypoints import poses
from tfagents_lab.data.reading import Reading, UnlabelledError
from tfagents_lab.data.records import Record
from tfagents_lab.errors import InputError

_MALFORMED = (KeyError, TypeError, ValueError, IndexError, OverflowError, AttributeError)


def read(path: Path, document: Mapping[str, Any], reading: Reading, labelled: bool) -> list[Record]:
    """Returns a record for each subject, with its joints, or if not `labelled`, its box alone."""
    try:
        pictures = {picture["id"]: picture for picture in document["images"]}
        kinds = {kind["id"]: kind for kind in document.get("categories", ())}
        entries = list(document.get("annotations", ()))
        crowding = Counter(entry.get("image_id") for entry in entries)
    except _MALFORMED as error:
        raise InputError(f"{path}: is not in COCO's layout: {poses.cause_of(error)}.") from None
    if labelled and not any(map(_has_keypoints, entries)):
        raise UnlabelledError(f"{path}: none of its annotations has labelled keypoints.")

    records = []
    folders = _image_folders(path)
    wanted = {
        row: entry
        for row, entry in enumerate(entries)
        if entry.get("iscrowd") in (None, 0, "0") and (_has_keypoints(entry) or not labelled)
    }
    for row, entry in wanted.items():
        record = Record(path, row)
        try:
            picture = _listed(pictures, entry, "image_id")
            pose = _pose(entry, _listed(kinds, entry, "category_id") if labelled else None)
            image = poses.locate(record, str(picture["file_name"]), folders)
        except InputError as error:
            reading.reject(error)
        except _MALFORMED as error:
            reading.reject(record.refuse(f"is not in COCO's layout: {poses.cause_of(error)}."))
        else:
            video = picture.get("video_id", picture.get("vid_id"))
            pose = pose._replace(
                among_others=crowding[entry["image_id"]] > 1,
                video=None if video is None else f"video {video} of {path}",
            )
            records.append(record._replace(label=pose, content=image))
    if left := len(entries) - len(wanted):
        reading.note("Passed over", f"{left:,} crowd(s) or subject(s) with no joint in {path.name}")
    return records


def _has_keypoints(entry: Mapping[str, Any]) -> bool:
    """Tells whether it has a labelled joint, or else numbers that `_pose` has to refuse."""
    numbers = entry.get("keypoints") or []
    return not isinstance(numbers, list) or bool(len(numbers) % 3 or any(numbers[2::3]))


def _listed(table: Mapping[Any, Any], entry: Mapping[str, Any], key: str) -> Any:
    if entry[key] not in table:
        raise ValueError(f"its {key} {entry[key]!r} is not listed")
    return table[entry[key]]


def _pose(entry: Mapping[str, Any], kind: Mapping[str, Any] | None) -> poses.Pose:
    if kind is None:
        return poses.Pose((), np.empty((0, 2)), _box(*map(float, entry["bbox"])))
    numbers = np.array(entry["keypoints"], float)
    joints = tuple(map(str, kind.get("keypoints") or range(len(numbers) // 3)))
    if numbers.shape != (3 * len(set(joints)),) or not np.isfinite(numbers).all():
        raise ValueError(f"expected x, y and visibility for each of {len(joints)} distinct joints")
    triples = numbers.reshape(-1, 3)
    points = np.where(triples[:, 2:] > 0, triples[:, :2], np.nan)  # 1 is hidden, but labelled.
    if box := entry.get("bbox"):
        return poses.Pose(joints, points, _box(*map(float, box)))
    corner = np.nanmin(points, axis=0)
    return poses.Pose(joints, points, _box(*corner, *(np.nanmax(points, axis=0) - corner + 1)))


def _box(left: float, top: float, width: float, height: float) -> tuple[float, float, float]:
    """A box counts from the first pixel's corner, and a pose from its centre."""
    return poses.square(left + width / 2 - 0.5, top + height / 2 - 0.5, max(width, height))


def _image_folders(path: Path) -> list[Path]:
    """Returns those that are named as the file ends, as `val2017/` is for `..._val2017.json`."""
    folder = path.absolute().parent
    part = path.stem.rpartition("_")[2]
    roots = [folder, folder / "images", folder.parent, folder.parent / "images"]
    return [root / part for root in roots if (root / part).is_dir()]
