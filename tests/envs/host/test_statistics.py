"""Wrappers that keep statistics: those whose work the run takes over, and those that it refuses."""

import gymnasium
import keras
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.wrappers.utils import RunningMeanStd

from tests.support import runs
from tests.support.worlds import Masked, Match
from tfagents_lab import api
from tfagents_lab.envs.host.recipes import Recipe
from tfagents_lab.envs.host.tasks import Tasks


def far():
    return Match("far", pay=50.0)


def make_env():
    """The usual stack of wrappers for continuous control."""
    env = wrappers.NormalizeObservation(far())
    env = wrappers.TransformObservation(env, lambda x: np.clip(x, -10, 10), env.observation_space)
    env = wrappers.ClipReward(wrappers.NormalizeReward(env), -10, 10)
    return Plain(wrappers.RecordEpisodeStatistics(env))


class Plain(gymnasium.Wrapper):
    pass


class Clipping(gymnasium.Wrapper):
    def reset(self, **options):
        observation, info = self.env.reset(**options)
        return observation.clip(-5, 5), info


class Copied(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.rms = RunningMeanStd()


class Centring(gymnasium.ObservationWrapper):
    level = 0.0

    def observation(self, observation):
        self.level += 0.1 * (observation - self.level)
        return observation - self.level


class Noisy(gymnasium.ObservationWrapper):
    def observation(self, observation):
        return observation + np.random.default_rng().normal()


def tasks(source, **how):
    return Tasks([Recipe("Mine", source, {}, **how)], "inline")


def test_the_run_takes_over_in_training_validation_load_and_export(tmp_path, caplog):
    settings = api.PPOSettings(
        run_dir=tmp_path, steps=3072, rollout_steps=32, learning_rate=3e-3, validate_every=3072
    )
    api.train(settings, env=make_env)
    assert "NormalizeObservation is turned off" in caplog.text
    assert runs.tensors(tmp_path)["variables/reward_moments/variance"] > 100
    assert float(runs.rows(tmp_path, "Episode Return")[-1]["value"]) == 200
    assert {row["name"] for row in runs.rows(tmp_path)}.isdisjoint({"episode/r", "episode/t"})
    agent = api.load(tmp_path, env=make_env)
    assert agent.make_env().reset()[0].min() == 5000
    cues = 5000 + np.eye(3, dtype=np.float32)
    model = keras.saving.load_model(
        api.export(tmp_path, env=make_env, format="keras") / "model.keras"
    )
    served = model({"observation": cues})["action"].numpy().tolist()
    assert served == list(map(agent.act, cues)) == [5, 6, 7]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: Copied(far()), "Copied in Mine keeps statistics"),
        (lambda: Centring(far()), "Centring in Mine keeps statistics"),
        (lambda: Clipping(wrappers.NormalizeObservation(far())), "Clipping works on the result"),
        (
            lambda: wrappers.TransformReward(wrappers.NormalizeReward(far()), np.tanh),
            "TransformReward works on the result",
        ),
    ],
)
def test_statistics_that_cannot_be_taken_over_are_refused(source, message):
    with pytest.raises(api.InputError, match=f"{message}.*--normalize_.*--keep_wrapper"):
        tasks(source)
    assert not tasks(source, keep_wrapper_statistics=True).survey.normalized


def test_noise_and_frozen_statistics_are_left_alone():
    def frozen():
        env = wrappers.NormalizeObservation(far())
        env.obs_rms.mean += 5000
        env.update_running_mean = False
        return env

    assert not tasks(lambda: Noisy(far())).survey.normalized
    assert tasks(frozen).recipes[0].make().reset()[0].max() == pytest.approx(1)


def test_a_stack_and_a_mask_may_lie_over_a_normaliser():
    found = tasks(lambda: wrappers.NormalizeObservation(Masked()), frame_stack=2, action_mask=True)
    assert found.survey.normalized == {"observation"}


def test_a_run_that_was_stored_without_the_flags_keeps_its_wrappers_and_scales():
    settings = api.PPOSettings.assemble({}, saved={"env": "python", "trainer": "ppo"})
    world = api.GymWorld(settings.world, settings, env=make_env)
    assert not world.normalizes and not world.needs_scaled_rewards
    assert world.make_env(None).reset()[0].max() < 10 and world.observations.version == 1


def test_replay_refuses_scaled_rewards(tmp_path):
    with pytest.raises(api.InputError, match="replays old rewards"):
        api.train(api.DQNSettings(run_dir=tmp_path, steps=8), env=make_env)
