"""Users' tensor environments: the checker, the Gymnasium adapter, and whole runs."""

import ast
import runpy
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from PIL import Image

from tests.support import runs
from tfagents_lab import api
from tfagents_lab.envs import classic
from tfagents_lab.envs.tensor.batch import SpacedBatch

EXAMPLE = Path(__file__).parents[2] / "examples" / "tensor_environment.py"
TOTAL = tf.Variable(0.0)


class Walk(api.TensorEnv):
    """Moves by its action and by chance, and pays the action. The middle action is forbidden."""

    observation_space = spaces.Dict(
        place=spaces.Box(-np.inf, np.inf, (2,)), action_mask=spaces.MultiBinary(3)
    )
    action_space = spaces.Discrete(3, start=-1)
    reset_noise = 2
    step_noise = 2

    def __init__(self, limit=5):
        self.max_episode_steps = limit

    def reset(self, noise):
        return noise

    def step(self, state, action, noise):
        return state + tf.cast(action, tf.float32)[:, None] + noise, action, action == 0, False

    def observe(self, state):
        return {"place": state, "action_mask": tf.tile([[1, 0, 1]], [state.shape[0], 1])}

    def info(self, state):
        return {"is_success": state[:, 0] > -100, "seven": 7 + 0 * state[:, 0]}


def stepping(change):
    """A `Walk` whose step gives `change(self, state, reward, terminated)`."""

    class Changed(Walk):
        calls = 0

        def step(self, *arguments):
            return *change(self, *super().step(*arguments)[:3]), False

    return Changed()


def counting(env, *result):
    env.calls += 1
    return result


def branching(env, state, reward, over):
    return state, reward if state[0, 0] > 0 else 0 * reward, over


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda _, s, r, t: (s + 1e-9 * tf.random.normal(s.shape), r, t), "op RandomStandard"),
        (lambda _, s, r, t: (s + np.random.rand(), r, t), "gave two results"),
        (lambda _, s, r, t: (s + 0 * TOTAL.assign_add(1), r, t), "op AssignAdd"),
        (counting, "changes self.calls"),
        (branching, "does not compile"),
        (lambda _, s, r, t: (s / tf.norm(s), r, t), "mixes the environments"),
        (lambda _, s, r, t: (s, r[:, None], t), r"int32\[7, 1\] as reward"),
        (lambda _, s, r, t: (s, 1.0, t), "a float as reward"),
        (lambda _, s, r, t: (s, r, r), r"int32\[7\] as terminated"),
        (lambda _, s, r, t: (tf.cast(s, tf.float64), r, t), r"float64\[7, 2\], but reset gave"),
        (lambda _, s, r, t: (s, s[:, 0] / 0, t), "infinite reward"),
        (lambda _, s, r, t: (s, r), r"must return \(state, reward"),
    ],
)
def test_the_checker_names_a_fault_of_step(change, message):
    with pytest.raises(api.InputError, match=f"In Changed, step .*{message}"):
        api.check_tensor_env(stepping(change), steps=1)


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (spaces.Box(-9, 9, (3,)), r"\['place'\] has shape \(7, 2\)"),
        (spaces.MultiDiscrete([9, 9]), r"\['place'\] is of type float32"),
        (spaces.Box(0, 1, (2,)), r"\['place'\] of Walk holds .* outside the range"),
    ],
)
def test_the_checker_holds_observations_against_their_space(space, message):
    env = Walk()
    env.observation_space = spaces.Dict({**env.observation_space.spaces, "place": space})
    with pytest.raises(api.InputError, match=message):
        api.check_tensor_env(env, steps=2)


@pytest.mark.parametrize("env", [Walk, classic.CartPole, classic.Pendulum])
def test_sound_environments_pass(env):
    api.check_tensor_env(env(), steps=8)


def test_a_step_and_the_reset_after_it_draw_different_numbers():
    batch = SpacedBatch(Walk(limit=1))
    state = batch.reset(tf.zeros([1, 4]))
    step = batch.advance(state, tf.constant([2]), tf.constant([[0.125, 0.25, 0.5, 0.75]]))
    assert step.next_observation["place"].numpy().tolist() == [[1.5, 1.75]]
    assert batch.observe(step.state)["place"].numpy().tolist() == [[0.125, 0.25]]
    assert step.truncated[0] and not step.terminated[0]


@pytest.mark.filterwarnings("ignore:.*WARN")
def test_the_adapter_is_a_proper_gymnasium_environment():
    check_env(env := Walk(limit=2).as_gymnasium(), skip_render_check=True)
    env.reset(seed=0)
    steps = [env.step(action)[1:] for action in (-1, 1)]
    info = {"is_success": 1, "seven": 7}
    assert steps == [(-1, False, False, info), (1, False, True, info)]


@pytest.mark.parametrize(
    "trainer",
    [
        ("--trainer=ppo", "--minibatch_size=16"),
        pytest.param(("--trainer=a3c", "--xla"), marks=pytest.mark.slow),
        pytest.param(
            ("--trainer=dqn", "--warmup_steps=8", "--batch_size=4", "--exploration_steps=50"),
            marks=pytest.mark.slow,
        ),
        pytest.param(
            ("--trainer=dagger", "--expert_function=tests.envs.test_tensor_envs:go_right"),
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_run_resumes_exactly_logs_its_info_and_is_served(trainer, tmp_path, caplog):
    flags = (*trainer, "--env=tests.envs.test_tensor_envs:Walk", "--env_kwargs=limit=3")
    flags += ("--deterministic", "--workers=1", "--envs_per_worker=4", "--rollout_steps=4")
    flags += ("--hidden=4", "--validate_every=64", "--learning_rate_schedule=constant")
    runs.train(whole := tmp_path / "whole", *flags, "--steps=64")
    for steps in (32, 64):
        runs.train(tmp_path / "parts", *flags, f"--steps={steps}")
    assert "--vectorization=tensor" in caplog.text
    assert any(name.startswith("workers/0/env/") for name in runs.tensors(whole))
    assert not runs.differing(runs.tensors(whole), runs.tensors(tmp_path / "parts"))

    for tag, value in {"Episode Length": "3", "Episode Success": "1", "seven": "7"}.items():
        found = {(row["task"].endswith("-val"), row["value"]) for row in runs.rows(whole, tag)}
        assert found == {(False, value), (True, value)}
    summary = api.evaluate(whole, episodes=3)["summary"]
    assert (summary["length"], summary["success"], summary["seven"]) == (3, 1, 7)
    agent = api.load(whole, evaluation_temperature=0)
    seen, _ = agent.make_env().reset(seed=0)
    model = keras.saving.load_model(api.export(whole, format="keras") / "model.keras")
    logits = model({name: leaf[None] for name, leaf in seen.items()})["logits"]
    assert np.argmax(logits) - 1 == agent.act(seen) != 0


def go_right(observation):
    return 1


def test_a_faulty_one_is_refused_before_a_folder_is_made(tmp_path):
    settings = api.PPOSettings(run_dir=tmp_path / "run", steps=8)
    with pytest.raises(api.InputError, match="In env, step is not pure"):
        api.train(settings, env=stepping(counting))
    assert not (tmp_path / "run").exists()


def test_the_example_learns_and_is_filmed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert ast.literal_eval(capsys.readouterr().out.splitlines()[-1])["success"] > 0.9
    api.evaluate("runs/reach", env=example["Reach"], episodes=1, video=True)
    assert Image.open(next(tmp_path.rglob("env.gif"))).size == (64, 64)
