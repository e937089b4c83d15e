import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.networks.team import Agents
from tfagents_lab.networks.team_critics import DecomposedCritic, MonotonicMixer
from tfagents_lab.plumbing import nests

T, B, AGENTS, OBSERVED, ACTIONS = 4, 2, 3, 5, 2


def episodes(seed):
    random = np.random.default_rng(seed)
    return {
        "observations": random.normal(size=(T, B, AGENTS, OBSERVED)).astype(np.float32),
        "last_actions": random.integers(-1, ACTIONS, (T, B, AGENTS), np.int32),
        "state": random.normal(size=(T, B, 7)).astype(np.float32),
        "action_mask": np.ones((T, B, AGENTS * ACTIONS), bool),
    }


def play(network, inputs):
    memory, logits = tf.zeros([B, network.memory_size]), []
    for time in range(T):
        outputs = network({name: leaf[time] for name, leaf in inputs.items()} | {"memory": memory})
        memory = outputs["memory"]
        logits.append(outputs["logits"])
    return np.array(logits)


def test_acting_and_training_agree_and_a_saved_network_too(tmp_path):
    network, inputs = Agents(AGENTS, OBSERVED, ACTIONS, 8, normalize=True), episodes(0)
    acted = play(network, inputs)
    merged = nests.merge_time(tf.nest.map_structure(tf.constant, inputs))
    outputs = network.unroll(merged, tf.zeros([B, network.memory_size]), tf.zeros([T, B], tf.bool))
    unrolled = nests.split_time(outputs["logits"], (T, B))
    np.testing.assert_allclose(unrolled, acted, atol=1e-7)
    network.save(tmp_path / "agents.keras")
    np.testing.assert_array_equal(
        play(keras.models.load_model(tmp_path / "agents.keras"), inputs), acted
    )


def test_an_agent_sees_nothing_of_the_others_or_of_the_state():
    network, first, second = Agents(AGENTS, OBSERVED, ACTIONS, 8), episodes(0), episodes(1)
    for name in ("observations", "last_actions"):
        second[name][:, :, 0] = first[name][:, :, 0]
    same = play(network, first) == play(network, second)
    assert same[..., :ACTIONS].all() and not same[..., ACTIONS:].any()


def test_qmixs_value_rises_with_each_agents_so_greedy_agents_find_its_best():
    mixer, random = MonotonicMixer(AGENTS, state_size=7), np.random.default_rng(0)
    joint = np.array(list(np.ndindex(*[4] * AGENTS)))
    for _ in range(5):
        own = 3 * random.normal(size=(AGENTS, 4)).astype(np.float32)
        values = tf.constant(own[np.arange(AGENTS), joint])
        state = np.tile(random.normal(size=7).astype(np.float32), (len(joint), 1))
        with tf.GradientTape() as tape:
            tape.watch(values)
            team = mixer({"values": values, "state": state})
        assert (tape.gradient(team, values).numpy() > 0).all()
        assert joint[np.argmax(team)].tolist() == own.argmax(axis=1).tolist()


def test_the_mixers_shares_are_positive_sum_to_one_and_follow_the_state(tmp_path):
    critic = DecomposedCritic(AGENTS, OBSERVED, ACTIONS, state_size=7, units=8)
    inputs = {name: episodes(0)[name][0] for name in ("state", "observations")}
    inputs["state"][0] = 0
    outputs = critic(inputs)
    shares = outputs["shares"].numpy()
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-6)
    assert (shares > 0).all() and (shares[0] != shares[1]).all()
    critic.save(tmp_path / "critic.keras")
    again = keras.models.load_model(tmp_path / "critic.keras")(inputs)
    np.testing.assert_array_equal(again["values"], outputs["values"])
