import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.support import runs
from tests.support.teams import AIMING, RELAY
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import loading
from tfagents_lab.runtime.streams import Stream

MAPPO = ("--trainer=mappo", "--validate_every=0", "--checkpoint_every=1e9", "--rollout_steps=12")
MAPPO += ("--envs_per_worker=16", "--minibatch_size=96", "--learning_rate=5e-3", "--value_units=32")
SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("flags", "least"),
    [
        ((RELAY, "--agent_memory", "--learning_rate=1e-3"), 4.5),  # Without memory, 3.2 at most.
        pytest.param((RELAY, "--policy=tests.support.policies:gru"), 4.5, marks=SLOW),
        ((AIMING, "--independent_critics"), 2.5),
        ((AIMING, "--env_kwargs=pictures=true"), 2.5),
        pytest.param((AIMING, "--policy=tests.support.policies:regularised"), 2.3, marks=SLOW),
    ],
)
def test_unlike_agents_learn_and_their_export_acts_as_they_do(flags, least, tmp_path):
    bonus = 0 if AIMING in flags else 0.05
    runs.train(tmp_path, *MAPPO, *flags, "--steps=1e4", f"--entropy_weight={bonus}")
    assert runs.evaluate(tmp_path, "--episodes=20")["summary"]["return"] >= least
    agent = api.load(tmp_path)
    observation, _ = agent.make_env().reset(seed=0)
    model = keras.models.load_model(api.export(tmp_path, format="keras") / "model.keras")
    inputs = dict(model.example()) | {name: x[None] for name, x in observation.items()}
    np.testing.assert_allclose(model(inputs)["action"][0], agent.act(observation), atol=1e-4)


def collected(*flags):
    trainer = loading.build(commands.for_train([*MAPPO, *flags, "--nonormalize_rewards"]))
    for weight in trainer.network.trainable_weights:
        weight.assign(0.2 * np.random.default_rng(0).normal(size=weight.shape))
    trainer.prepare()
    state = trainer.make_worker(0)
    state.initial_state(0)
    return trainer, trainer.gather(state._whole, Stream(0, 0).seed(0), keep_outputs=True).rollout


def test_each_agent_has_its_own_advantage_of_the_teams_reward_and_its_own_ratio():
    trainer, rollout = collected(RELAY, "--discount=0.5", "--gae_lambda=1", "--entropy_weight=0")
    outputs = rollout.extras.outputs
    values = outputs["value"].numpy()
    advantages = trainer.advantages(rollout, outputs["value"]).numpy()
    later = trainer.network({name: x[2] for name, x in rollout.next_observation.items()})["value"]
    rewards = np.tensordot([1, 0.5, 0.25], rollout.reward[:3], 1)
    # The first agent has left by then, and the second is cut off.
    np.testing.assert_allclose(advantages[0] + values[0], rewards[:, None] + later / 8, atol=1e-5)

    probabilities = tf.nn.softmax(tf.reshape(outputs["logits"], [12, 16, 2, 3])).numpy()
    own = np.take_along_axis(probabilities, rollout.action.numpy()[..., None], -1)[..., 0]
    assert np.allclose(own[2, :, 0], 1)
    ratios = np.random.default_rng(0).uniform(0.5, 1.5, own.shape).astype(np.float32)
    shares = np.full(own.shape, 1 / own.size, np.float32)
    parts = rollout.action, np.log(own / ratios), advantages, values + 1, shares, 0.2, 0.0
    figures = trainer.loss(api.Minibatch(None, *map(tf.constant, parts)), outputs)
    surrogate = np.minimum(ratios * advantages, np.clip(ratios, 0.8, 1.2) * advantages).mean()
    assert float(figures["Loss"]) == pytest.approx(0.5 - surrogate, abs=1e-4)


@pytest.mark.parametrize("independent", [False, True])
def test_only_a_central_critic_sees_the_state_and_no_actor_does(independent):
    trainer, rollout = collected(RELAY, f"--independent_critics={independent}")
    seen = {name: leaf[0] for name, leaf in rollout.observation.items()}
    first, second = (trainer.network(seen | {"state": seen["state"] + n}) for n in range(2))
    assert np.array_equal(first["logits"], second["logits"])
    assert np.array_equal(first["value"], second["value"]) == independent


def test_controls_that_no_agent_uses_pass_no_gradient():
    trainer, rollout = collected(AIMING)
    with tf.GradientTape() as tape:
        outputs = trainer.network({name: leaf[1] for name, leaf in rollout.observation.items()})
        logs = trainer.distribution.log_probability(outputs, rollout.action[1])
    moved = tape.gradient(logs, trainer.network.log_std).numpy() != 0
    assert moved.tolist() == [False, False, True, True]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--env=CartPole-v1",), "has no team"),
        (("--env=navigation",), "needs a team"),
        ((RELAY, "--initial_log_std=-1"), "does not apply to discrete actions"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_folder(flags, message, tmp_path):
    with pytest.raises(InputError, match=message):
        runs.train(tmp_path / "run", "--trainer=mappo", *flags)
    assert not (tmp_path / "run").exists()
