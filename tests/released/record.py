"""Records a tiny run and export of every trainer and world: python -m tests.released.record FOLDER

Run it once at a release that brings a new format, and commit what it writes. It works in /stored,
which the runs' flags then name, and which `test_stored_runs.py` replaces with its own folder.
"""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.support import datasets, runs
from tests.support.small import Small
from tfagents_lab import api

ROOT = Path("/stored")
EPISODES = 3
ENCODER = "tests.released.encoders:with_dropout_and_batch_norm"

ACTING = {"rollout_steps": 4, "envs_per_worker": 2, "workers": 2, "steps": 32, "xla": False}
GYM = ACTING | {"hidden": 8, "evaluation_steps": 30}
SCENES = ACTING | {"width": 8, "whiten": 8, "validation_targets": "hall:9"}
SCENES |= {"test_targets": "kitchen:21", "evaluation_steps": 30}
ROOMS = ACTING | {"width": 4, "lstm_units": 4}
GROUNDING = ACTING | {"workers": 1, "steps": 16, "width": 8, "evaluation_steps": 4}
REPLAY = {"warmup_steps": 8, "replay_size": 200, "batch_size": 4, "learn_every": 8}
DATA = {"steps": 64, "workers": 1}
# By name: the flag file, and the flags over its small form.
CASES = {
    "a3c_gym": ("cartpole_a3c", GYM | {"vectorization": "tensor", "normalize_rewards": True}),
    "ppo_gym_memory": ("cartpole_memory_ppo", GYM | {"lstm_units": 4, "minibatch_size": 8}),
    "ppo_gym_box": ("pendulum_ppo", GYM | {"vectorization": "inline", "minibatch_size": 8}),
    "dqn_gym": ("lunarlander_dqn", GYM | REPLAY | {"dueling": True}),
    "dqn_encoder": ("cartpole_dqn", GYM | REPLAY | {"encoder": ENCODER}),
    "dqn_navigation": ("", SCENES | REPLAY | {"trainer": "dqn", "env": "navigation"}),
    "dop_team": ("spread_dop", ACTING | REPLAY | {"agent_units": 4, "critic_units": 4}),
    "dagger_navigation": ("navigation_dagger", SCENES | {"aggregate_size": 32}),
    "dagger_metric": ("navigation_unseen", SCENES | {"aggregate_size": 32}),
    "a3c_navigation": ("navigation_a3c", SCENES),
    "dagger_grounding": ("grounding_dagger", GROUNDING | {"aggregate_size": 8}),
    "a3c_object_graph": ("object_navigation_graph", ROOMS),
    "dagger_object_transformer": ("object_navigation_pretrain", ROOMS | {"aggregate_size": 32}),
    "classifier": ("fashion_mean_teacher", DATA | {"unlabelled_batch_size": 4, "optimizer": "sgd"}),
    "segmenter": ("nuclei_segmenter", DATA),
    "segmenter_volumes": ("nuclei_segmenter", DATA | {"patch_size": "8,8,8", "window_size": ""}),
    "pose": ("mouse_pose", DATA | {"steps": 8, "width": 8}),
    "text": ("banking_text", DATA | {"width": 8, "embedding_size": 8}),
    "gan": ("fashion_gan", DATA),
    "spiral_toy": ("toy_spiral", {"steps": 48, "batch_size": 4, "width": 4, "reward": "wgangp"}),
    "spiral_mypaint": ("mnist_spiral", {"steps": 128}),
}


def flags_of(name, small):
    flagfile, own = CASES[name]
    own = own | {"deterministic": True, "summary_every": 8, "keep_checkpoints": 1}
    own |= {"validate_every": own["steps"] // 2, "checkpoint_every": own["steps"] // 2}
    if name == "dop_team":
        own |= {"env_kwargs": "max_cycles=3", "recent_episodes": 2, "recent_batch_size": 2}
    if name == "segmenter_volumes":
        own |= {"data": datasets.masked_volumes(ROOT / "data" / "volumes")}
    if flagfile:
        return small.flags(flagfile, **own)
    own |= {"scenes": small.scenes, "targets": "hall:1,kitchen:3", "validation_episodes": 2}
    return [f"--{flag}={value}" for flag, value in own.items()]


def example_inputs(folder):
    random, inputs = np.random.default_rng(0), {}
    for name, spec in json.loads((folder / "export.json").read_text())["inputs"].items():
        high = {"uint8": 256, "int32": 2, "bool": 2}.get(spec["dtype"], 1)
        shape = [2, *(side or 16 for side in spec["shape"][1:])]
        low = int(name == "tokens" or spec["dtype"] == "bool")
        inputs[name] = random.uniform(low, high, shape).astype(spec["dtype"])
    return inputs


def record(name, small):
    run_dir = ROOT / name
    step = runs.train(run_dir, *flags_of(name, small)).step
    on_data = CASES[name][0].startswith(("fashion", "nuclei", "mouse", "banking"))
    request = {"checkpoint": step} | ({} if on_data else {"episodes": EPISODES})
    expected = {"request": request, "report": api.evaluate(run_dir, **request)}
    expected["best"] = api.evaluate(run_dir, **request | {"checkpoint": "best"})["step"]
    inputs = example_inputs(folder := api.export(run_dir, checkpoint=step))
    served = tf.saved_model.load(str(folder / "saved_model"))
    (ROOT / "expected").mkdir(exist_ok=True)
    np.savez(ROOT / "expected" / f"{name}_inputs", **inputs)
    np.savez(
        ROOT / "expected" / f"{name}_outputs", **served.signatures["serving_default"](**inputs)
    )
    (ROOT / "expected" / f"{name}.json").write_text(json.dumps(expected, indent=2) + "\n")


def archive(path, *names):
    with tarfile.open(path, "w:xz") as file:
        for name in names:
            file.add(ROOT / name, name)


if __name__ == "__main__":
    out = Path(sys.argv[1])
    (ROOT / "data").mkdir(parents=True)
    small = Small(ROOT / "data")
    for case in CASES:
        record(case, small)
        archive(out / f"{case}.tar.xz", case)
    archive(out / "common.tar.xz", "data", "expected")
    shutil.rmtree(ROOT)
