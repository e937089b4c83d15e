"""A3C and PPO, on tasks whose best returns and true values are known."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import runs
from tests.support.worlds import env
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.errors import RunError
from tfagents_lab.runtime import loading
from tfagents_lab.runtime.compiled import Compiled

QUIET = ("--deterministic", "--validate_every=0", "--checkpoint_every=1e9", "--summary_every=1000")
A3C = ("--trainer=a3c", *QUIET, "--steps=8e3", "--learning_rate=5e-3", "--rmsprop_decay=0.9")
PPO = ("--trainer=ppo", *QUIET, "--steps=6e3", "--learning_rate=1e-3", "--rollout_steps=32")
both = pytest.mark.parametrize("trainer", [A3C, PPO], ids=["a3c", "ppo"])


def learnt(run_dir, *flags):
    runs.train(run_dir, *flags)
    return runs.evaluate(run_dir, "--episodes=20")["summary"]["return"]


@pytest.mark.parametrize(
    ("trainer", "seen", "done"),
    [
        *((A3C, "vector", "box"), (A3C, "discrete", "multi"), (A3C, "image", "discrete")),
        *((PPO, "vector", "box"), (PPO, "nested", "binary"), (PPO, "scalar", "discrete")),
    ],
)
def test_it_learns_in_every_kind_of_space(trainer, seen, done, tmp_path):
    flags = env("Match"), f"--env_kwargs=seen={seen},done={done}", "--discount=0"
    assert learnt(tmp_path, *trainer, *flags, *["--initial_log_std=-1"] * (done == "box")) > 3.4


@both
def test_memory_recalls_what_is_no_longer_seen(trainer, tmp_path):
    assert learnt(tmp_path, *trainer, env("Recall"), "--lstm_units=16", "--rollout_steps=6") > 3.8


@pytest.mark.parametrize(("trainer", "by"), [(A3C, "info"), (PPO, "method")])
def test_no_masked_action_is_ever_taken(trainer, by, tmp_path):
    flags = env("Masked"), f"--env_kwargs=by={by}", "--action_mask", "--entropy_weight=0.01"
    flags += ("--encoder=tests.support.worlds:encoder",)
    assert learnt(tmp_path, *trainer, *flags) == 4
    assert api.load(tmp_path).act([1, 0, 0], action_mask=[0, 1, 0]) == 6


@both
def test_normalisers_are_saved_and_evaluation_leaves_them_alone(trainer, tmp_path):
    flags = "--env_kwargs=seen=far,pay=1000", "--normalize_observations", "--normalize_rewards"
    assert learnt(tmp_path, *trainer, env("Match"), *flags) == 4000
    saved = runs.tensors(tmp_path)
    (mean,) = (value for name, value in saved.items() if name.endswith("observation/mean"))
    np.testing.assert_allclose(mean, 5000.333, atol=0.05)
    assert saved["variables/reward_moments/count"] == saved["step"]
    assert float(runs.rows(tmp_path, "Episode Return")[-1]["value"]) > 3000  # As it was paid.


@pytest.mark.parametrize(
    ("trainer", "name", "ending", "values"),
    [
        (A3C, "CountNextStep", "truncated", [2, 2, 2]),
        (PPO, "CountSameStep", "truncated", [2, 2, 2]),
        (A3C, "CountDisabled", "terminated", [1.75, 1.5, 1]),
        (PPO, "CountNextStep", "both", [1.75, 1.5, 1]),
    ],
)
def test_only_a_time_limit_bootstraps(trainer, name, ending, values, tmp_path):
    flags = env(name), f"--env_kwargs=ending={ending}", "--vectorization=native", "--discount=0.5"
    runs.train(tmp_path, *trainer, *flags, "--learning_rate_schedule=linear")
    outputs = api.load(tmp_path).network({"observation": np.float32([[0], [1], [2]])})
    np.testing.assert_allclose(outputs["value"], values, atol=0.1)
    assert {row["value"] for row in runs.rows(tmp_path, "Episode Length")} == {"3"}


@pytest.mark.parametrize(
    "flags",
    [
        (env("Recall"), "--normalize_observations"),
        (env("CountNextStep"), "--vectorization=native"),
        ("--env=CartPole-v1", "--vectorization=tensor"),
    ],
)
def test_acting_and_training_give_the_same_outputs_across_episode_ends(flags):
    trainer = loading.build(
        commands.for_train([*PPO, "--lstm_units=8", "--rollout_steps=23", *flags])
    )

    @Compiled
    def compare(state, seed):
        after, rollout, _, _ = trainer.gather(state, seed, keep_outputs=True)
        replayed = trainer.unroll(rollout.observation, state.memory, rollout.forget)
        return after, rollout.ended, rollout.extras.outputs, replayed

    worker = trainer.make_worker(0)
    state = worker.initial_state(0)
    state = getattr(worker, "_whole", state)
    for step in range(2):  # The second begins in the middle of episodes.
        state, ended, acted, replayed = compare(state, tf.constant([0, step], tf.int64))
        assert ended.numpy()[:-1].any()
        for name in ("logits", "value"):
            np.testing.assert_allclose(replayed[name], acted[name], atol=1e-6)
    worker.close()


@both
@pytest.mark.slow
def test_a_resumed_run_in_a_tensor_environment_changes_no_bit(trainer, tmp_path):
    flags = (
        *trainer,
        "--env=Pendulum-v1",
        "--vectorization=tensor",
        "--lstm_units=4",
        "--workers=2",
    )
    flags += ("--normalize_observations", "--normalize_rewards")
    runs.train(tmp_path / "whole", *flags, "--steps=3000", "--threads=1")
    for steps in (1000, 3000):
        runs.train(tmp_path / "broken", *flags, f"--steps={steps}", "--threads=2")
    assert not runs.differing(runs.tensors(tmp_path / "whole"), runs.tensors(tmp_path / "broken"))


def test_one_seed_gives_one_result_however_gymnasium_is_stepped(tmp_path):
    for way in ("inline", "subprocess"):
        runs.train(
            tmp_path / way, *A3C, "--env=CartPole-v1", f"--vectorization={way}", "--steps=999"
        )
    assert not runs.differing(*(runs.tensors(tmp_path / way) for way in ("inline", "subprocess")))


@both
def test_it_learns_in_a_tensor_environment_under_xla(trainer, tmp_path):
    flags = "--env=CartPole-v1", "--vectorization=tensor", "--xla", "--steps=3e4"
    assert learnt(tmp_path, *trainer, *flags, "--learning_rate=1e-3") > 100


@pytest.mark.parametrize("memory", [0, 4])
def test_shards_give_the_same_update(memory, tmp_path):
    for shards in (1, 3):
        flags = f"--minibatch_shards={shards}", f"--lstm_units={memory}", "--minibatch_size=128"
        runs.train(tmp_path / str(shards), *PPO, env("Match"), "--steps=1", *flags)
    whole, parts = (runs.tensors(tmp_path / name) for name in "13")
    for name in whole:
        np.testing.assert_allclose(parts[name], whole[name], atol=1e-5)


@pytest.mark.parametrize("fault", ["observation", "reward"])
def test_what_is_not_finite_is_reported_and_never_saved(fault, tmp_path):
    with pytest.raises(RunError, match=f"at step .*Count-v0 gave a NaN or infinite {fault}"):
        runs.train(tmp_path, *A3C, env("Count"), f"--env_kwargs=fault={fault}")
    assert all(np.isfinite(each).all() for each in runs.tensors(tmp_path).values())


@both
def test_divergence_is_reported(trainer, tmp_path):
    wild = (
        "--optimizer=sgd",
        "--rmsprop_decay=0.99",
        "--clip_norm=0",
        "--learning_rate=1e12",
        "--activation=relu",
    )
    with pytest.raises(RunError, match="not finite"):
        runs.train(tmp_path, *trainer, env("Count"), *wild)


@pytest.mark.slow
def test_a3c_learns_to_navigate(scenes, tmp_path):
    flags = (
        "--targets=hall:1,kitchen:3",
        "--validation_targets=hall:20",
        "--whiten=24",
        "--width=48",
    )
    small = "--steps=2e5", "--envs_per_worker=16", "--deterministic", "--rmsprop_decay=0.9"
    runs.train(tmp_path, "--flagfile=navigation_a3c", f"--scenes={scenes}", *flags, *small)
    summary = runs.evaluate(tmp_path)["summary"]
    assert summary["success"] == 1 and summary["spl"] > 2 * summary["random_spl"]
    for task in ("hall-1", "hall-val-20"):
        tags = set(runs.board(tmp_path, task).Tags()["scalars"])
        assert tags == {"Episode Return", "Episode Length", "Episode Success"}
