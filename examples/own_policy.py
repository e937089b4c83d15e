"""A whole policy of your own: python examples/own_policy.py

From this folder, flags name the same functions:
python -m tfagents_lab.train --trainer=ppo --env=CartPole-v1 --policy=own_policy:separate_towers
"""

import keras

from tfagents_lab import api


def separate_towers(observation_space, heads):
    """Gives each head that the algorithm asks for a tower of its own."""
    observation = keras.Input(observation_space.shape)
    outputs = {}
    for name, size in heads.items():
        features = keras.layers.Dense(64, kernel_regularizer=keras.regularizers.L2(1e-5))(
            observation
        )
        features = keras.layers.Activation("tanh")(keras.layers.LayerNormalization()(features))
        features = keras.layers.Dropout(0.05)(features)
        outputs[name] = keras.layers.Dense(size, kernel_initializer="zeros")(features)
    return keras.Model(observation, outputs)


def with_gru(observation_space, heads):
    """A recurrent policy takes its state as `memory`, and returns the next one."""
    inputs = {"observation": keras.Input(observation_space.shape), "memory": keras.Input([32])}
    one_step = keras.layers.Reshape([1, -1])(inputs["observation"])
    memory = keras.layers.GRU(32, unroll=True)(one_step, initial_state=[inputs["memory"]])
    outputs = {name: keras.layers.Dense(size)(memory) for name, size in heads.items()}
    return keras.Model(inputs, {**outputs, "memory": memory})


if __name__ == "__main__":
    settings = api.read_settings("cartpole_ppo", run_dir="runs/own_policy", steps=15_000, xla=False)
    api.train(settings, policy=separate_towers)
    print(api.evaluate("runs/own_policy", policy=separate_towers, episodes=10)["summary"])
