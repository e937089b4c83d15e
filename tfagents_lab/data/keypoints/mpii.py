"""MPII's people as lists in JSON, and their head boxes, as HRNet and MMPose hand them out."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.data.keypoints import poses
from tfagents_lab.data.reading import Reading, UnlabelledError
from tfagents_lab.data.records import TEST, TRAIN, Parts, Record
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import extras

JOINTS = (
    *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
    *("pelvis", "thorax", "upper_neck", "head_top"),
    *("right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist"),
)
NO_HEADS = (
    "PCKh needs head boxes, which only MPII's validation set has: gt_valid.mat beside valid.json, "
    "or mpii_gt_val.mat beside mpii_val.json."
)
_LABELS = {"joints", "joint_self"}


def read(path: Path, people: list[Any], reading: Reading, labelled: bool) -> Parts:
    """Returns a record for each person, with their joints, or if not `labelled`, just a box."""
    if labelled and all(isinstance(each, dict) and not each.keys() & _LABELS for each in people):
        raise UnlabelledError(f"{path}: nobody in it has joints, as MPII's train.json gives them.")
    parts: Parts = {TRAIN: []}
    for row, (person, head) in enumerate(zip(people, _heads(path, people, reading), strict=True)):
        record = Record(path, row)
        try:
            name, pose = _person(person, labelled)
            image = poses.locate(record, name)
        except InputError as error:
            reading.reject(error)
        except (KeyError, TypeError, ValueError, IndexError, OverflowError) as error:
            cause = poses.cause_of(error)
            reading.reject(record.refuse(f"is not a person in MPII's layout: {cause}."))
        else:
            record = record._replace(label=pose._replace(head=head), content=image)
            parts.setdefault(TEST if person.get("isValidation") else TRAIN, []).append(record)
    return parts


def _person(person: dict[str, Any], labelled: bool) -> tuple[str, poses.Pose]:
    keys = ("image", "center", "scale")
    if "img_paths" in person:
        keys = ("img_paths", "objpos", "scale_provided")
    name, centre, scale = (person[key] for key in keys)
    x, y = map(float, centre)
    # Pixels count from 1. The box is moved down, as is usual, to hold the feet.
    box = poses.square(x - 1, y - 1 + 15 * float(scale), 200 * float(scale))
    points = _points(person) - 1 if labelled else np.empty((0, 2))
    joints = JOINTS if len(points) == len(JOINTS) else tuple(map(str, range(len(points))))
    return str(name), poses.Pose(joints, points, box, among_others=True)


def _points(person: dict[str, Any]) -> np.ndarray:
    if "joint_self" in person:
        points = np.array(person["joint_self"], float)[:, :2]
        present = points.min(axis=1) > 0  # Its third number says only whether it is hidden.
    else:
        points = np.array(person["joints"], float)
        present = np.array(person["joints_vis"], float) > 0
    if points.shape != (*present.shape, 2):
        raise ValueError("expected an x and a y for each joint")
    return np.where(present[:, None], points, np.nan)


def _heads(path: Path, people: list[Any], reading: Reading) -> list[float]:
    """Returns 0.6 of each head box's diagonal, from the .mat file that is named after the JSON."""
    prefix, bar, part = path.stem.rpartition("_")
    names = (f"gt_{path.stem}.mat", f"{prefix}{bar}gt_{part}.mat")
    if not (beside := next(filter(Path.exists, map(path.with_name, names)), None)):
        return [math.nan] * len(people)
    reader = extras.require("scipy.io", "pose")
    reading.use(beside)
    try:
        boxes = reader.loadmat(beside, variable_names=["headboxes_src"])["headboxes_src"]
        corners = np.atleast_3d(np.asarray(boxes, float))
        if corners.shape != (2, 2, len(people)):
            raise ValueError(f"its shape is {corners.shape}")
    except Exception as error:  # Its errors share no base class.
        raise InputError(
            f"{beside}: has no headboxes_src of the {len(people):,} people in {path.name}: {error}"
        ) from None
    return (0.6 * np.linalg.norm(corners[1] - corners[0], axis=0)).tolist()
