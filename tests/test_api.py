import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.support import processes, runs, worlds
from tfagents_lab import api


def settings(run_dir, **flags):
    fast = {"learning_rate": 5e-3, "rmsprop_decay": 0.9, "steps": 10_000, "deterministic": True}
    return api.A3CSettings(run_dir=run_dir, **fast | flags)


def play(agent, env, seed):
    (observation, _), total, ended = env.reset(seed=seed), 0, False
    agent.reset()
    while not ended:
        observation, reward, *flags, _ = env.step(agent.act(observation))
        total, ended = total + reward, any(flags)
    return total


def test_a_factory_and_an_encoder_train_load_and_act(tmp_path):
    functions = {"env": lambda: worlds.Recall(), "encoder": worlds.encoder}
    chosen = settings(tmp_path, lstm_units=16, vectorization="subprocess", validate_every=0)
    assert api.train(chosen, **functions).finished
    assert api.evaluate(tmp_path, episodes=5, **functions)["summary"]["return"] == 4

    random.seed(7), np.random.seed(7)
    agent = api.load(tmp_path, **functions)
    assert random.random() == random.Random(7).random()  # Loading reseeds nothing of the caller's.
    assert np.random.random() == np.random.RandomState(7).random()
    assert [play(agent, worlds.Recall(), seed) for seed in range(5)] == [4] * 5
    with pytest.raises(api.InputError, match="Expected one observation of Box"):
        agent.act(np.zeros((2, 3)))
    with pytest.raises(api.InputError, match="NaN or infinite observation"):
        agent.act([0, np.nan, 0])
    with pytest.raises(api.InputError, match="pass it again as env="):
        runs.evaluate(tmp_path)


def test_a_navigation_policy_acts_in_the_gymnasium_world(scenes, tmp_path):
    world = {"scenes": [scenes], "targets": "hall:1,kitchen:3", "history": 1}
    small = {"whiten": 24, "envs_per_worker": 32, "steps": 6e4, "rmsprop_decay": 0.9}
    api.train(
        api.read_settings("navigation_dagger", run_dir=tmp_path, diffidence=0, **world, **small)
    )
    agent = api.load(tmp_path, checkpoint="best")
    env = agent.make_env()
    assert min(play(agent, env, seed) for seed in range(10)) > 9.7


SHARED = worlds.Match()


def altered(seen="vector", **attributes):
    env = worlds.Match(seen)
    vars(env).update(attributes)
    return env


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: SHARED, "a new environment at each call"),
        (lambda: altered(reset=lambda seed: np.zeros(3)), r"returns \(observation, info\)"),
        (lambda: altered(step=lambda _: (np.zeros(3), 0, False, {})), "terminated, truncated"),
        (lambda: altered("image", _show=lambda _: np.zeros((3, 6, 6))), r"shape \(3, 6, 6\)"),
        (lambda: altered("discrete", _show=lambda _: 0), "holds 0, outside the range"),
    ],
)
def test_a_faulty_environment_is_refused_with_its_fault(factory, message, tmp_path):
    with pytest.raises((api.InputError, api.RunError), match=message):
        api.train(settings(tmp_path), env=factory)
    assert not runs.saved_steps(tmp_path)


def test_a_background_run_stops_saved_and_leaves_signals_alone(tmp_path):
    handler = signal.getsignal(signal.SIGINT)
    training = api.start(settings(tmp_path, steps=10**9, summary_every=100), env=worlds.Match)
    while training.running and not runs.logged_step(tmp_path):
        time.sleep(0.05)
    with pytest.raises(TimeoutError):
        training.wait(timeout=0.01)
    outcome = training.stop()
    assert not outcome.finished and runs.saved_steps(tmp_path) == [outcome.step]
    assert signal.getsignal(signal.SIGINT) is handler
    with pytest.raises(api.InputError, match="must be a function"):
        api.start(settings(tmp_path), env=worlds.Match()).wait()


def test_a_background_run_is_saved_when_python_exits(tmp_path):
    program = f"""
import time, tensorflow as tf
tf.constant(1) + 1  # As in a notebook, TensorFlow is already set up.
from tests.support import runs, worlds
from tfagents_lab import api
settings = api.A3CSettings(run_dir={str(tmp_path)!r}, steps=10**9, summary_every=100)
training = api.start(settings, env=worlds.Match)
while training.running and not runs.logged_step(settings.run_dir):
    time.sleep(0.05)
"""
    subprocess.run(
        [sys.executable, "-c", program], env=processes.environment(), timeout=60, check=True
    )
    assert runs.record(tmp_path)["status"] == "interrupted" and runs.saved_steps(tmp_path)
