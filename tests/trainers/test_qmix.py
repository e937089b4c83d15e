import numpy as np
import pytest
import tensorflow as tf

from tests.support import runs
from tests.support.teams import AIMING, RELAY
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError
from tfagents_lab.replay import sampling
from tfagents_lab.runtime import loading
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.streams import Stream

QMIX = ("--trainer=qmix", "--deterministic", "--validate_every=0", "--checkpoint_every=1e9")
QMIX += ("--rollout_steps=6", "--warmup_steps=100", "--learn_every=12", "--learning_rate=5e-3")


@pytest.mark.parametrize(
    "flags",
    [
        ("--agent_memory", "--agent_units=32", "--prioritized_replay"),
        pytest.param(
            ("--mixer=vdn", "--policy=tests.support.policies:gru"), marks=pytest.mark.slow
        ),
    ],
)
def test_unlike_agents_learn_to_recall_their_cues(flags, tmp_path):
    runs.train(tmp_path, *QMIX, RELAY, *flags, "--steps=4000", "--exploration_steps=2000")
    assert runs.evaluate(tmp_path, "--episodes=20")["summary"]["return"] == 5


@pytest.mark.parametrize("task", [RELAY, "--env=lbforaging:Foraging-5x5-2p-1f-v3"])
def test_the_loss_is_that_of_double_q_lambda_returns_over_the_agents_in_play(task):
    flags = task, "--mixer=vdn", "--discount=0.9", "--td_lambda=0.7", "--rollout_steps=100"
    trainer = loading.build(commands.for_train([*QMIX, *flags, "--batch_size=8"]))
    trainer.prepare()
    worker, random = trainer.make_worker(0), np.random.default_rng(0)
    trainer.replay.add(0, worker.collect(worker.initial_state(0), 0).experience.steps)
    whole = sampling.whole_episodes(trainer.replay)
    batch = trainer.tensors(sampling.episodes(trainer.replay, np.resize(whole, 8)))
    for weight in [*trainer.network.trainable_weights, *trainer.target.variables[:-1]]:
        weight.assign(0.1 * random.normal(size=weight.shape))

    def values():
        seen = {k: tf.reshape(x, [-1, *x.shape[2:]]) for k, x in batch.observation.items()}
        return trainer.network(seen)["logits"].numpy().reshape(-1, 8, 2, trainer.world.choices)

    learnt = values()
    with trainer.target.in_use():
        trailing = values()

    def team(own, time, column, action):
        playing = [1] if task == RELAY and time >= 2 else [0, 1]
        return sum(own[time, column, agent, action[agent]] for agent in playing)

    errors = np.zeros(batch.filled.shape)
    for column, length in enumerate(batch.filled.numpy().sum(axis=0)):
        later = None
        for time in reversed(range(length)):
            best = team(trailing, time + 1, column, learnt[time + 1, column].argmax(axis=1))
            best *= not batch.terminated[time, column]
            mixture = best if later is None else 0.3 * best + 0.7 * later
            later = float(batch.reward[time, column]) + 0.9 * mixture
            errors[time, column] = team(learnt, time, column, batch.action[time, column]) - later
    importance = random.random(8, np.float32)
    arguments = tf.constant(importance), tf.constant(0.0), Stream(0, 0).seed(0)
    figures, largest = Compiled(trainer.learn_from)(batch, *arguments)
    loss = (importance * errors**2).sum() / batch.filled.numpy().sum()
    assert float(figures["Loss"]) == pytest.approx(loss, rel=1e-4)
    np.testing.assert_allclose(largest, np.abs(errors).max(axis=0), atol=1e-5)


def test_it_learns_where_the_state_never_changes(tmp_path):
    runs.train(tmp_path, *QMIX, "--env=MatrixGame-v0", "--steps=1500", "--exploration_steps=1000")
    assert runs.evaluate(tmp_path, "--episodes=1")["summary"]["return"] == 12
    assert float(runs.rows(tmp_path, "Q Mean")[-1]["value"]) > 4


def test_continuous_actions_are_sent_to_mappo(tmp_path):
    with pytest.raises(InputError, match=r"needs Discrete actions.*--trainer=mappo"):
        runs.train(tmp_path / "run", *QMIX, AIMING)
