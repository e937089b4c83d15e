"""Makes run folders, and reads them back with TensorFlow's and TensorBoard's own readers."""

import csv
import json

import numpy as np
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tfagents_lab.config import commands
from tfagents_lab.runtime import evaluation, training


def record(run_dir):
    path = run_dir / "run.json"
    return json.loads(path.read_text()) if path.exists() else {"step": 0}


def saved_steps(run_dir):
    indices = (run_dir / "checkpoints").glob("*.index")
    return sorted(int(path.stem.removeprefix("checkpoint-")) for path in indices)


def tensors(run_dir, step=None):
    """All of a checkpoint but what depends on the clock or on validation."""
    step = step or saved_steps(run_dir)[-1]
    reader = tf.train.load_checkpoint(str(run_dir / "checkpoints" / f"checkpoint-{step}"))
    names = reader.get_variable_to_shape_map()
    kept = (name for name in names if name.startswith(("variables/", "workers/", "step/")))
    return {name.partition("/.ATTRIBUTES")[0]: reader.get_tensor(name) for name in kept}


def replay(run_dir, step=None):
    """The arrays of the replay buffer, if the checkpoint has one."""
    step = step or saved_steps(run_dir)[-1]
    path = run_dir / "checkpoints" / f"checkpoint-{step}.replay.npz"
    return dict(np.load(path)) if path.exists() else {}


def differing(first, second):
    assert first.keys() == second.keys()
    return [name for name in first if np.array(first[name]).tobytes() != second[name].tobytes()]


def rows(run_dir, name=None):
    path = run_dir / "metrics.csv"
    lines = path.read_text().splitlines() if path.exists() else []
    return [row for row in csv.DictReader(lines) if name in (None, row["name"])]


def logged_step(run_dir):
    return max((int(row["step"]) for row in rows(run_dir) if row["value"]), default=0)


def board(run_dir, task=""):
    """Without purging, so that it shows every point that is on disk."""
    folder = str(run_dir / "summaries" / task)
    return EventAccumulator(folder, {"scalars": 0}, purge_orphaned_data=False).Reload()


def train(run_dir, *flags):
    return training.train(commands.for_train([*flags, f"--run_dir={run_dir}"]))


def evaluate(run_dir, *flags):
    return evaluation.evaluate(*commands.for_evaluate([f"--run_dir={run_dir}", *flags]))
