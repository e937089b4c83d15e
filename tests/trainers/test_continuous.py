"""SAC and TD3."""

import ctypes.util
import os

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from tests.support import policies, processes, runs
from tests.support.worlds import env
from tfagents_lab import api
from tfagents_lab.acting.experts import PolicyExpert
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError
from tfagents_lab.replay.sampling import Transitions
from tfagents_lab.runtime import evaluation, loading
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.streams import Draws

SMALL = ("--hidden=32,32", "--batch_size=64", "--noxla", "--validate_every=0", "--replay_size=5000")
SMALL += ("--warmup_steps=200", "--learn_every=2", "--learning_rate=5e-3", "--target_rate=0.1")
SMALL += ("--checkpoint_every=1e9", "--summary_every=500", "--deterministic")
BOTH = pytest.mark.parametrize("trainer", ["--trainer=sac", "--trainer=td3"])
SEED = tf.constant([3, 4], tf.int64)


@BOTH
def test_it_learns_and_acts_alike_in_python_in_an_export_and_as_an_expert(trainer, tmp_path):
    task = env("Match"), "--env_kwargs=done=box,seen=far", "--normalize_observations"
    runs.train(run := tmp_path / "run", trainer, *SMALL, *task, "--steps=2500", "--discount=0")
    assert runs.evaluate(run, "--episodes=20")["summary"]["return"] > 3.4
    cues = 5000 + np.eye(3, dtype=np.float32)
    actions = list(map(api.load(run).act, cues))
    expert, *_ = evaluation.load(commands.saved(run), "latest")
    served = expert.served()({"observation": cues})["action"]
    np.testing.assert_allclose(served, actions, atol=1e-4)
    advice, _ = PolicyExpert(expert.policy).advise({"observation": cues}, ())
    np.testing.assert_allclose(12 + 2 * advice[0], actions, atol=1e-4)


@pytest.mark.parametrize(("ending", "bootstraps"), [("truncated", True), ("terminated", False)])
def test_delayed_rewards_are_credited_and_only_a_time_limit_bootstraps(
    ending, bootstraps, tmp_path
):
    task = env("Push"), f"--env_kwargs=ending={ending}", "--discount=0.5", "--actor_every=1"
    runs.train(tmp_path, "--trainer=td3", *SMALL, *task, "--steps=2000")
    trainer, *_ = evaluation.load(commands.saved(tmp_path), "latest")
    value = float(np.mean(trainer.values({"observation": tf.ones([1, 1])}, tf.ones([1, 1]))))
    assert runs.evaluate(tmp_path, "--episodes=1")["summary"]["return"] > 1.9
    # From that state, 1 a step for ever, or else an end after half of the steps.
    assert value == pytest.approx(2 if bootstraps else 4 / 3, abs=0.15)


def dense(weights, inputs):
    """The built-in networks' ReLU layers, from a list of their kernels and biases."""
    for kernel, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
        inputs = np.maximum(inputs @ kernel + bias, 0)
    return inputs @ weights[-2] + weights[-1]


def twin_values(weights, observation, action):
    inputs = np.hstack([observation, action])
    return np.stack([dense(each, inputs)[:, 0] for each in (weights[:6], weights[6:])])


class OneUpdate:
    """An update at a rate of 0, with learnt and target weights that are all unlike."""

    def __init__(self, *flags):
        random = np.random.default_rng(0)
        flags += "--env=LunarLanderContinuous-v3", "--discount=0.9", "--actor_every=1"
        self.trainer = trainer = loading.build(commands.for_train([*SMALL, *flags]))
        groups = trainer.network.weights, trainer.critics.weights, trainer.target.variables[:-1]
        for weight in (weight for group in groups for weight in group):
            weight.assign(0.15 * random.normal(size=weight.shape))
        self.actor, self.critics, self.target = ([w.numpy() for w in each] for each in groups)
        self.before, self.after = random.normal(size=(2, 4, 8)).astype(np.float32)
        self.action = random.uniform(-1, 1, (4, 2)).astype(np.float32)
        self.importance = np.float32([1, 0.5, 0.2, 0.7])
        rewards = np.float32([[1, 2], [3, 99], [5, 6], [7, 99]])
        filled, terminated = rewards != 99, np.array([False, False, True, True])
        self.sums, self.discounts = np.array([2.8, 3, 10.4, 7]), np.array([0.81, 0.9, 0, 0])
        seen = ({"observation": each} for each in (self.before, self.after))
        batch = Transitions(next(seen), self.action, rewards, filled, terminated, next(seen))
        self.arguments = tf.nest.map_structure(tf.constant, (batch, self.importance))

    def run(self, rate=0.0):
        return Compiled(self.trainer.learn_from)(*self.arguments, tf.constant(rate), SEED)

    def noise(self, *shape):
        return tf.math.ndtri(Draws(SEED).uniform(shape)).numpy()

    def check(self, following, actor_loss):
        figures, sizes = self.run()
        targets = self.sums + self.discounts * following
        errors = twin_values(self.critics, self.before, self.action) - targets
        assert float(figures["Loss"]) == pytest.approx(
            np.mean(self.importance * errors**2), rel=1e-4
        )
        np.testing.assert_allclose(sizes, np.abs(errors).mean(axis=0), rtol=1e-4)
        assert float(figures["Actor Loss"]) == pytest.approx(actor_loss, abs=1e-4)


def test_sacs_losses_are_those_of_the_paper():
    case = OneUpdate("--trainer=sac", "--entropy_weight=0.3")

    def sample(observation, noise):
        mean, log_std = np.split(dense(case.actor, observation), 2, axis=1)
        action = np.tanh(mean + np.exp(log_std) * noise)
        density = np.exp(-(noise**2) / 2 - log_std) / np.sqrt(2 * np.pi) / (1 - action**2)
        return action, np.log(density).sum(axis=1)

    def soft_value(weights, observation, noise):
        action, log_density = sample(observation, noise)
        return twin_values(weights, observation, action).min(axis=0) - 0.3 * log_density

    later, now = case.noise(2, 4, 2)
    following = soft_value(case.target, case.after, later)
    case.check(following, -soft_value(case.critics, case.before, now).mean())


def test_td3s_losses_are_those_of_the_paper():
    case = OneUpdate("--trainer=td3", "--target_noise=2", "--target_noise_clip=1.1")
    noise = np.clip(2 * case.noise(4, 2), -1.1, 1.1)
    action = np.clip(np.tanh(dense(case.target[:6], case.after)) + noise, -1, 1)
    own = np.tanh(dense(case.actor, case.before))
    following = twin_values(case.target[6:], case.after, action).min(axis=0)
    case.check(following, -twin_values(case.critics, case.before, own)[0].mean())


@pytest.mark.parametrize(("target", "sign"), [(5, 1), (-5, -1)])
def test_the_entropys_weight_rises_only_while_it_is_below_its_target(target, sign):
    case = OneUpdate("--trainer=sac", f"--target_entropy={target}")
    case.run(rate=0.1)
    assert case.trainer.log_alpha.numpy() == pytest.approx(0.1 * sign, abs=1e-3)


def test_a_given_entropy_weight_counts_over_a_loaded_one(tmp_path):
    flags = "--trainer=sac", *SMALL, env("Push"), "--steps=224", "--summary_every=1"
    runs.train(first := tmp_path / "first", *flags)
    for name, more in {"learnt": (), "fixed": ("--nolearn_entropy_weight",)}.items():
        runs.train(tmp_path / name, *flags, f"--init_from={first}", "--entropy_weight=0.05", *more)
        (row,) = runs.rows(tmp_path / name, "Entropy Weight")
        assert float(row["value"]) == pytest.approx(0.05, rel=1e-6 if more else 0.05)


def test_pictures_go_without_xla():
    for seen, wanted in (("vector", True), ("image", False)):
        flags = "--trainer=td3", env("Match"), f"--env_kwargs=done=box,seen={seen}", "--hidden=4"
        assert loading.build(commands.for_train(flags)).uses_xla == wanted


def test_td3s_actor_and_targets_move_at_every_second_update(tmp_path):
    runs.train(tmp_path, "--trainer=td3", *SMALL, env("Push"), "--steps=288", "--learn_every=8")
    saved = {name.removeprefix("variables/"): x for name, x in runs.tensors(tmp_path).items()}
    counts = [saved[name] for name in ("critic_optimizer/iteration", "optimizer/iteration")]
    assert (*counts, saved["target/waited"]) == (11, 5, 1)
    twins = [saved[f"critics/critic_{n}/tower/hidden_0/kernel"] for n in range(2)]
    assert not np.allclose(*twins, atol=0.1)


@pytest.mark.parametrize(
    "flags",
    [
        ("--trainer=sac", "--prioritized_replay", "--n_step=3", "--overlap"),
        pytest.param(("--trainer=td3", "--workers=2", "--xla"), marks=pytest.mark.slow),
    ],
)
def test_a_resume_changes_no_bit(flags, tmp_path):
    flags = *SMALL, "--env=Pendulum-v1", "--vectorization=tensor", "--replay_size=500", *flags
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    constant = "--importance_exponent=1" if "--prioritized_replay" in flags else "--n_step=1"
    runs.train(whole, *flags, constant, "--steps=768", "--threads=1")
    for steps in (384, 768):
        runs.train(broken, *flags, constant, f"--steps={steps}", "--threads=2")
    assert not runs.differing(runs.tensors(whole), runs.tensors(broken))
    assert not runs.differing(runs.replay(whole), runs.replay(broken))


@pytest.mark.parametrize("trainer", ["sac", pytest.param("td3", marks=pytest.mark.slow)])
def test_a_users_policy_and_critics_learn_in_training_mode(trainer, tmp_path):
    objects = {"policy": policies.regularised, "critic": policies.critic}
    flags = [flag for flag in SMALL if "hidden" not in flag]
    flags += f"--trainer={trainer}", env("Push"), "--steps=1500", "--discount=0.5"
    api.train(commands.for_train([*flags, f"--run_dir={tmp_path}"]), **objects)
    assert api.evaluate(tmp_path, episodes=1, **objects)["summary"]["return"] > 1.2
    saved = runs.tensors(tmp_path)
    for scope in ("network", "critics/critic_0", "critics/critic_1"):
        assert saved[f"variables/{scope}/norm/moving_mean"].any()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--env=CartPole-v1",), "needs a Box of actions.*--trainer=dqn"),
        ((env("Push"), "--env_kwargs=bound=1e999"), "squashes actions into their bounds"),
        ((env("Push"), "--policy=tests.support.policies:gru"), "no recurrent --policy"),
        (
            (env("Push"), "--critic=tests.support.policies:two_values"),
            r"one value for each row.*\[3, 2\]",
        ),
        ((env("Push"), "--critic=tests.support.worlds:encoder"), "call critic.*failed"),
        ((env("Push"), "--critic=tests.support.policies:Blind"), "no gradient for its action"),
        ((env("Push"), "--policy=tests.support.policies:squashing"), "ends in tanh"),
        ((env("Push"), "--hindsight"), "needs a Dict observation"),
        ((env("Push"), "--priority_exponent=1"), "does not apply"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_folder(flags, message, tmp_path):
    with pytest.raises(InputError, match=message):
        runs.train(tmp_path / "run", "--trainer=sac", *flags)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("backend", ["", pytest.param("glfw", marks=pytest.mark.slow)])
def test_mujoco_films_without_a_display_or_says_what_to_install(backend, tmp_path, monkeypatch):
    runs.train(tmp_path, "--flagfile=fetch_reach_sac", *SMALL, "--steps=256")
    for name in {"DISPLAY", "WAYLAND_DISPLAY", "MUJOCO_GL"} & os.environ.keys():
        monkeypatch.delenv(name)
    if backend:
        monkeypatch.setenv("MUJOCO_GL", backend)
    flags = f"--run_dir={tmp_path}", "--video", "--episodes=1", "--evaluation_steps=3"
    result = processes.run("evaluate", *flags)
    assert "Traceback" not in result.stderr
    if backend or not ctypes.util.find_library("EGL_mesa"):
        assert result.returncode == 2 and "apt-get install libegl1" in result.stderr
    else:
        video = next(tmp_path.rglob("*.gif"))
        assert np.std(Image.open(video).convert("L")) > 10
