"""Policies as users write them, for any observation space."""

import keras
from gymnasium import spaces

layers = keras.layers


def flat_inputs(space):
    parts = space.spaces if isinstance(space, spaces.Dict) else {"observation": space}
    inputs = {name: keras.Input(part.shape, name=name) for name, part in parts.items()}
    flat = [layers.Reshape([-1])(x) if len(x.shape) > 1 else x[:, None] for x in inputs.values()]
    return inputs, keras.ops.concatenate(flat, axis=1)


def dense_heads(features, heads):
    return {name: layers.Dense(size, name=name)(features) for name, size in heads.items()}


def _regularised(features):
    features = layers.Dense(16, kernel_regularizer=keras.regularizers.L2(1e-4))(features)
    features = layers.BatchNormalization(momentum=0.8, name="norm")(features)
    return layers.Dropout(0.1)(layers.ReLU()(features))


def regularised(space, heads):
    """Has dropout, batch norm and a regulariser."""
    inputs, features = flat_inputs(space)
    return keras.Model(inputs, dense_heads(_regularised(features), heads))


def recurrent(space, heads):
    """Has the same layers, and then a GRU."""
    inputs, features = flat_inputs(space)
    inputs["memory"] = keras.Input([16], name="memory")
    one_step = layers.Reshape([1, 16])(_regularised(features))
    memory = layers.GRU(16, unroll=True)(one_step, initial_state=[inputs["memory"]])
    return keras.Model(inputs, dense_heads(memory, heads) | {"memory": memory})


def gru(space, heads):
    inputs, features = flat_inputs(space)
    inputs["memory"] = keras.Input([16], name="memory")
    one_step = layers.Reshape([1, -1])(features)
    memory = layers.GRU(16, unroll=True)(one_step, initial_state=[inputs["memory"]])
    return keras.Model(inputs, dense_heads(memory, heads) | {"memory": memory})


def critic(observation_space, action_space):
    """Has dropout, batch norm and a regulariser."""
    inputs = {
        "observation": keras.Input(observation_space.shape, name="observation"),
        "action": keras.Input(action_space.shape, name="action"),
    }
    features = keras.ops.concatenate(list(inputs.values()), axis=1)
    return keras.Model(inputs, layers.Dense(1, name="value")(_regularised(features)))


def two_values(observation_space, action_space):
    model = critic(observation_space, action_space)
    return keras.Model(model.input, layers.Dense(2)(model.output))


class Blind(keras.Model):
    """A critic that forgets the action."""

    def __init__(self, observation_space, action_space):
        super().__init__()
        self.value = layers.Dense(1)

    def call(self, inputs):
        return self.value(inputs["observation"])


def squashing(space, heads):
    inputs, features = flat_inputs(space)
    return keras.Model(inputs, {k: layers.Dense(n, "tanh")(features) for k, n in heads.items()})
