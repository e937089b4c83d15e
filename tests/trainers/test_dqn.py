import math
import resource

import numpy as np
import pytest
import tensorflow as tf

from tests.support import runs
from tests.support.worlds import env
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.replay.sampling import Transitions
from tfagents_lab.runtime import loading

DQN = ("--trainer=dqn", "--deterministic", "--validate_every=0", "--checkpoint_every=1e9")
DQN += ("--steps=4000", "--warmup_steps=200", "--learning_rate=3e-3", "--target_every=20")
DQN += ("--summary_every=500", "--exploration_steps=400", "--learning_rate_schedule=constant")
DQN += ("--hidden=64,64", "--nodouble", "--n_step=1", "--batch_size=32")
TENSOR = (*DQN, "--env=CartPole-v1", "--vectorization=tensor", "--exploration_steps=2000")


def replay_files(run_dir):
    return sorted((run_dir / "checkpoints").glob("*.npz"))


@pytest.mark.parametrize(
    "flags",
    [
        (env("Match"), "--env_kwargs=seen=nested", "--loss=mse", "--target_rate=0.1"),
        (env("Masked"), "--action_mask", "--dueling", "--double", "--frame_stack=2"),
        (env("Recall"), "--frame_stack=4", "--n_step=3", "--vectorization=subprocess"),
    ],
)
def test_it_learns(flags, tmp_path):
    runs.train(tmp_path, *DQN, *flags, "--discount=0.3")
    assert runs.evaluate(tmp_path, "--episodes=20")["summary"]["return"] == 4


def test_it_learns_to_navigate(scenes, tmp_path):
    world = "--env=navigation", f"--scenes={scenes}", "--targets=hall:1,kitchen:3", "--whiten=24"
    small = "--width=48", "--history=1", "--episode_steps=50", "--steps=6e4", "--learn_every=32"
    runs.train(tmp_path, *DQN, *world, *small, "--discount=0.8", "--exploration_steps=4e4")
    summary = runs.evaluate(tmp_path)["summary"]
    assert summary["spl"] > 0.8 > 2 * summary["random_spl"]


@pytest.mark.parametrize(
    ("name", "flags", "bootstraps"),
    [
        ("CountNextStep", ("--env_kwargs=ending=truncated", "--n_step=2"), True),
        ("CountSameStep", ("--env_kwargs=ending=terminated", "--double"), False),
        ("CountNextStep", ("--env_kwargs=ending=both", "--n_step=5"), False),
    ],
)
def test_only_a_time_limit_bootstraps(name, flags, bootstraps, tmp_path):
    flags += (env(name), "--vectorization=native", "--discount=0.5", "--final_exploration=1")
    steady = [flag for flag in DQN if "exploration_steps" not in flag]
    runs.train(tmp_path, *steady, *flags, "--learning_rate_schedule=linear")
    outputs = api.load(tmp_path).network({"observation": np.float32([[0], [1], [2], [3]])})
    *values, last = np.max(outputs["logits"], axis=1)  # No step starts at 3, so that is a guess.
    expected = [1.75, 1.5, 1] + bootstraps * last * np.array([1 / 8, 1 / 4, 1 / 2])
    assert abs(last) > 0.2 and values == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize(("double", "following"), [(False, 7), (True, 3)])
def test_the_target_network_values_the_next_step(double, following):
    trainer = loading.build(commands.for_train([*TENSOR, "--discount=0.5", f"--double={double}"]))
    learnt, trailing = trainer.network.weights, trainer.target.variables[:-1]
    for weights, values in ((learnt, [1.0, 0.0]), (trailing, [3.0, 7.0])):
        for weight in weights:  # All zero but the last bias, which is then Q everywhere.
            weight.assign(values if weight.shape == (2,) else np.zeros(weight.shape))
    seen = trainer.world.env.example_observation()
    step = (tf.constant(each) for each in ([0], [[2.0]], [[True]], [False]))
    batch = Transitions(seen, *step, seen)
    figures, _ = trainer.learn_from(batch, tf.ones([1]), tf.constant(0.0), None)
    assert (figures["Q Mean"], figures["TD Error"]) == (1, 2 + 0.5 * following - 1)


@pytest.mark.parametrize(("every", "updates"), [(0.5, 2 * 440), (20, 22), (300, 2)])
def test_updates_follow_the_warm_up_at_their_interval(every, updates, tmp_path):
    runs.train(tmp_path, *TENSOR, "--steps=640", f"--learn_every={every}")
    saved = runs.tensors(tmp_path)
    assert saved["variables/optimizer/iteration"] == updates
    assert saved["variables/target/waited"] == updates % 20


def test_epsilon_decays_linearly_or_exponentially():
    common = {"exploration_steps": 200, "final_exploration": 0.02}
    linear = api.DQNSettings(**common).exploration_at
    exponential = api.DQNSettings(**common, exploration_decay="exponential").exploration_at
    assert [linear(step) for step in (0, 100, 200, 999)] == pytest.approx([1, 0.51, 0.02, 0.02])
    assert [exponential(200), exponential(1000)] == pytest.approx([0.3805, 0.0266], abs=1e-4)


def test_a_resume_changes_no_bit_and_one_replay_file_is_kept(tmp_path):
    flags = (*TENSOR, "--replay_size=1000", "--n_step=3", "--normalize_observations")
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    runs.train(whole, *flags, "--threads=1")
    for steps in (100, 1500, 4000):
        runs.train(broken, *flags, f"--steps={steps}", "--checkpoint_every=500", "--threads=2")
    assert not runs.differing(runs.tensors(whole), runs.tensors(broken))
    assert not runs.differing(runs.replay(whole), runs.replay(broken))
    assert len(runs.saved_steps(broken)) > 5 and len(replay_files(broken)) == 1


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-40])


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 5] ^= 255
    path.write_bytes(data)


def tie_in_a_loop(path):
    arrays = dict(np.load(path))
    arrays["following/0"][5] = 5
    np.savez(path, **arrays)


@pytest.mark.parametrize("loss", ["--nosave_replay", cut_short, flip_a_byte, tie_in_a_loop])
def test_without_its_replay_a_resume_says_so_and_warms_up_again(loss, tmp_path, caplog):
    runs.train(tmp_path, *TENSOR, "--steps=640", *([] if callable(loss) else [loss]))
    assert len(replay_files(tmp_path)) == callable(loss)
    for path in replay_files(tmp_path):
        loss(path)
    runs.train(tmp_path, "--steps=1280")
    assert caplog.text.count("No replay buffer is restored") == 1
    assert ("is damaged" in caplog.text) == callable(loss)
    assert runs.tensors(tmp_path)["variables/optimizer/iteration"] == 2 * (640 - 200) // 4


def test_replay_from_another_environment_is_left_behind(tmp_path, caplog):
    runs.train(tmp_path, *DQN, env("Match"), "--steps=128")
    assert "will learn nothing" in caplog.text
    runs.train(tmp_path, env("Double"), "--steps=256", "--resume")
    assert "left behind" in caplog.text and runs.replay(tmp_path)["added"] == 128


def test_without_room_for_replay_the_rest_is_saved(tmp_path, caplog):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        runs.train(tmp_path, *TENSOR, "--steps=32000", "--learn_every=1000", "--summary_every=1e4")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "without its replay buffer" in caplog.text
    assert runs.saved_steps(tmp_path) == [32000] and not replay_files(tmp_path)


def test_replay_outlasts_other_workers_and_another_size(tmp_path):
    runs.train(tmp_path, *TENSOR, "--steps=1280")
    runs.train(tmp_path, "--steps=1472", "--workers=3", "--replay_size=800")
    replay = runs.replay(tmp_path)
    assert replay["added"] == 1472 and np.diff(replay["held"]) == 800


def test_a_dqn_run_can_be_daggers_expert(tmp_path):
    runs.train(tmp_path / "expert", *DQN, env("Match"), "--discount=0")
    flags = "--trainer=dagger", env("Match"), "--steps=2e4", "--optimizer=adam", "--deterministic"
    runs.train(tmp_path / "pupil", *flags, f"--expert_run={tmp_path / 'expert'}")
    assert runs.evaluate(tmp_path / "pupil")["summary"]["return"] == 4


def test_divergence_is_reported_and_not_saved(tmp_path):
    wild = "--optimizer=sgd", "--clip_norm=0", "--learning_rate=1e12", "--loss=mse"
    with pytest.raises(RunError, match="not finite"):
        runs.train(tmp_path, *TENSOR, *wild, "--checkpoint_every=100")
    assert all(math.isfinite(np.sum(each)) for each in runs.tensors(tmp_path).values())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            ("--env=PongNoFrameskip-v4", "--replay_size=1e10"),
            r"needs 70,9\d\d\.\d GB.*give at most",
        ),
        (("--env=CartPole-v1", "--replay_size=100"), "Give at least 512"),
        (("--env=os:mkdir", "--env_kwargs=path=made"), "name ends in _env"),
        (("--env=Pendulum-v1",), "needs Discrete actions"),
        ((env("Match"), "--env_kwargs=done=multi"), "needs Discrete actions"),
        (("--env=CartPole-v1", "--entropy_weight=1"), "--entropy_weight. Only these.*ppo"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_folder(flags, message, tmp_path):
    with pytest.raises(InputError, match=message):
        runs.train(tmp_path / "run", *DQN, *flags)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "least", "most"),
    [(("--hindsight",), 0.8, 1), pytest.param((), 0, 0.3, marks=pytest.mark.slow)],
)
def test_only_in_hindsight_does_it_learn_to_reach_rare_goals(flags, least, most, tmp_path):
    task = env("Bits"), "--steps=1.2e4", "--discount=0.8", "--learn_every=8", "--batch_size=128"
    runs.train(tmp_path, *DQN, *task, *flags, "--prioritized_replay", "--final_exploration=0.2")
    assert least <= runs.evaluate(tmp_path, "--episodes=50")["summary"]["success"] <= most
    assert len(np.unique(runs.replay(tmp_path)["priorities"])) > 1000


def test_hindsight_refuses_rewards_that_the_goals_do_not_explain(tmp_path):
    with pytest.raises(InputError, match=r"a step paid -?0\.5, but compute_reward gives"):
        runs.train(tmp_path / "run", *DQN, env("Bits"), "--env_kwargs=bonus=0.5", "--hindsight")
    assert not (tmp_path / "run").exists()


def test_it_fails_when_only_a_success_pays_more_than_the_goals_explain(tmp_path):
    with pytest.raises(RunError, match="a step paid 100, but compute_reward gives"):
        runs.train(
            tmp_path, *DQN, env("Bits"), "--env_kwargs=prize=100", "--hindsight", "--steps=2e4"
        )


def test_a_fixed_goal_is_scaled_so_that_relabelled_ones_stay_apart(tmp_path):
    flags = env("Bits"), "--env_kwargs=goal=1", "--hindsight", "--normalize_observations"
    runs.train(tmp_path, *DQN, *flags, "--steps=256")
    assert runs.tensors(tmp_path)["variables/moments_desired_goal/variance"].min() > 0.1
