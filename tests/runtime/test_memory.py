"""Settings that are each in range, and together too large, under a real limit on memory."""

import contextlib
import os
import resource
from pathlib import Path

import keras
import numpy as np
import pytest

from tests.support import processes, runs
from tfagents_lab import api
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import loading, memory

GYM = ("--env=CartPole-v1", "--steps=1")


@contextlib.contextmanager
def room_of(gigabytes):
    before = resource.getrlimit(resource.RLIMIT_AS)
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    resource.setrlimit(resource.RLIMIT_AS, (mapped + int(gigabytes * 1e9), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def test_the_command_exits_with_2_and_leaves_no_folder(run_dir):
    result = processes.run(
        "train",
        "--trainer=ppo",
        *GYM,
        "--hidden=16384,16384,16384,16384",
        f"--run_dir={run_dir}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (5 * 10**9, 5 * 10**9)),
    )
    assert result.returncode == 2 and not run_dir.exists(), result.stderr
    assert "of this process's 5.0 GB. Give a smaller network" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--trainer=dqn", "--hidden=" + "4096," * 11 + "4096"), "network's weights need"),
        (("--trainer=a3c", "--hidden=1024,1024", "--workers=999", "--deterministic"), "gradients"),
        (("--trainer=a3c", "--envs_per_worker=4096", "--rollout_steps=4096"), "--rollout_steps"),
        (("--trainer=ppo", "--envs_per_worker=4096", "--rollout_steps=65536"), "--rollout_steps"),
        (("--trainer=dqn", "--hidden=16384", "--batch_size=65536"), "Lower --batch_size"),
    ],
)
def test_what_cannot_fit_is_refused_with_its_cause(flags, message, run_dir):
    with room_of(1), pytest.raises(InputError, match=message):
        runs.train(run_dir, *GYM, *flags)
    assert not run_dir.exists()


def test_a_postponed_initializer_gives_the_same_weights_and_target_network(monkeypatch):
    def variables():
        trainer = loading.build(api.DQNSettings(env="CartPole-v1", hidden=(8, 8)))
        return {each.path: keras.ops.convert_to_numpy(each) for each in trainer.variables()}

    at_once = variables()
    monkeypatch.setattr(memory, "_SLOW_TO_FACTORISE", 0)
    assert not runs.differing(variables(), at_once)
    assert np.any(at_once["target/network_actor_hidden_1_kernel"])
