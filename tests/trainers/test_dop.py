import numpy as np
import pytest
import tensorflow as tf

from tests.support import runs
from tests.support.teams import RELAY, Relay
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.replay import sampling
from tfagents_lab.runtime import loading
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.streams import Stream

DOP = ("--flagfile=matrix_dop", "--deterministic", "--validate_every=0", "--checkpoint_every=1e9")
STATISTICS = {
    *("critic_loss", "critic_grad_norm", "td_error_abs", "q_taken_mean", "target_mean"),
    *("q_max_mean", "q_min_mean", "q_max_var", "q_min_var", "q_max_first", "q_min_first"),
    *("coma_loss", "agent_grad_norm", "pi_max"),
}


def test_unlike_agents_learn_to_recall_their_cues_and_act_from_python(tmp_path):
    rates = {"learning_rate": 1e-3, "critic_learning_rate": 5e-3}
    settings = api.read_settings("matrix_dop", run_dir=tmp_path, deterministic=True, **rates)
    api.train(settings, env=Relay)
    assert api.evaluate(tmp_path, env=Relay, episodes=20)["summary"]["return"] == 5
    assert set(runs.board(tmp_path).Tags()["scalars"]) > STATISTICS
    agent = api.load(tmp_path, env=Relay)
    env = agent.make_env()
    assert env.step(agent.act(env.reset(seed=0)[0]))[1] == 2


@pytest.mark.parametrize(
    ("payoff", "best"), [("[1, 3, 2]", 3), ("[[[0, 1], [0, 2]], [[1, 2], [2, 5]]]", 5)]
)
def test_teams_of_one_and_three_learn_the_optimum_and_its_value(payoff, best, tmp_path):
    runs.train(tmp_path, *DOP, f"--env_kwargs=payoff={payoff}", "--final_exploration=0")
    assert runs.evaluate(tmp_path, "--episodes=1")["summary"]["return"] == best
    last = {row["name"]: float(row["value"]) for row in runs.rows(tmp_path)}
    assert last["q_max_first"] > last["q_min_first"] and np.isfinite(list(last.values())).all()
    assert last["q_taken_mean"] == pytest.approx(best, abs=0.3)


def foraging(*flags):
    """A new trainer, and episodes of several lengths, of which it takes three as recent."""
    flags += "--env=lbforaging:Foraging-5x5-2p-1f-v3", "--rollout_steps=100", "--workers=1"
    trainer = loading.build(commands.for_train([*DOP, *flags, "--recent_batch_size=3"]))
    trainer.prepare()
    worker = trainer.make_worker(0)
    trainer.replay.add(0, worker.collect(worker.initial_state(0), 0).experience.steps)
    return trainer, sampling.episodes(trainer.replay, sampling.whole_episodes(trainer.replay))


def test_each_kind_of_episode_gets_its_targets_from_the_target_critic():
    trainer, drawn = foraging("--discount=0.9", "--td_lambda=1", "--tree_steps=1")
    for weight in trainer.target.variables[:-1]:  # All zero but the last bias, so Q is always 4.
        weight.assign(np.full(weight.shape, 4 * (weight.shape == (1,))))
    targets = trainer._targets(trainer.tensors(drawn), tf.constant(0.1)).numpy()
    assert set(drawn.terminated[-1]) == {True, False}
    for column, length in enumerate(drawn.filled.sum(axis=0)):
        later = 0 if drawn.terminated[length - 1, column] else 4
        for time in reversed(range(length)):
            expected = drawn.reward[time, column] + 0.9 * later
            assert targets[time, column] == pytest.approx(expected, abs=1e-4)
            later = expected if column < 3 else 4


def test_a_factory_that_shares_one_environment_is_refused(tmp_path):
    shared = Relay()
    with pytest.raises(InputError, match="a new environment at each call"):
        api.train(api.read_settings("matrix_dop", run_dir=tmp_path), env=lambda: shared)


def test_padding_never_reaches_a_loss():
    def learnt(spoil):
        trainer, drawn = foraging()
        assert not drawn.filled.all()
        unseen = ~np.concatenate([drawn.filled[:1], drawn.filled])
        for leaf in drawn.observation if spoil else ():
            leaf[unseen] = 1000 if leaf.dtype == np.float32 else 0
        if spoil:
            drawn.reward[~drawn.filled], drawn.action[~drawn.filled] = 1e6, 3
            drawn.terminated[~drawn.filled] ^= True
        batch = trainer.tensors(drawn)
        coefficients, seed = tf.constant([0.1, 0.01, 0.1]), Stream(0, 0).seed(0)
        figures = Compiled(trainer.learn_from)(batch, batch, coefficients, seed)
        values = {each.path: each.numpy() for each in trainer.variables()}
        return values | {name: value.numpy() for name, value in figures.items()}

    assert not runs.differing(learnt(spoil=False), learnt(spoil=True))


@pytest.mark.parametrize(("flags", "steps"), [((), 3), (("--critic_steps=2",), 2)])
def test_the_critic_has_its_own_optimizer_rate_and_steps(flags, steps, tmp_path):
    def after(budget):
        runs.train(tmp_path, *DOP, RELAY, *flags, "--learning_rate=0", f"--steps={budget}")
        return runs.tensors(tmp_path)

    before, now = after(96), after(320)
    changed = {name.split("/")[1] for name in runs.differing(before, now) if "/" in name}
    assert changed == {"critic", "critic_optimizer", "optimizer", "target"}
    counts = [now[f"variables/{name}/iteration"] for name in ("optimizer", "critic_optimizer")]
    assert counts == [14, 14 * steps]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--env=CartPole-v1",), "has no team"),
        (("--env=navigation",), "needs a team of agents"),
        (("--env=mpe2.simple_spread_v4:env",), "Name PettingZoo's parallel_env"),
        (
            ("--env=mpe2.simple_spread_v4:parallel_env", "--env_kwargs=continuous_actions=true"),
            "needs Discrete actions",
        ),
        (("--hidden=8",), "--hidden does not apply"),
        (("--recent_batch_size=33",), "more than --recent_episodes"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_folder(flags, message, tmp_path):
    with pytest.raises(InputError, match=message):
        runs.train(tmp_path / "run", *DOP, *flags)
    assert not (tmp_path / "run").exists()


def test_episodes_too_long_to_learn_from_are_reported(tmp_path, caplog):
    endless = "--env=mpe2.simple_spread_v4:parallel_env", "--env_kwargs=max_cycles=10000"
    with pytest.raises(RunError, match="no whole episode"):
        runs.train(tmp_path, *DOP, *endless, "--replay_size=300", "--steps=1000")
    assert caplog.text.count("No episode has ended yet") == 1
