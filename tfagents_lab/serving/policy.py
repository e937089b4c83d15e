"""A policy, from an environment's observation to the action that it takes."""

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.envs.bounds import centre_and_radius
from tfagents_lab.networks.distributions import Categorical, Gaussian
from tfagents_lab.networks.heads import FOR_TRAINING_ONLY
from tfagents_lab.serving.model import Served, Tensors


@keras.saving.register_keras_serializable(package="tfagents_lab")
class ServedPolicy(Served):
    """Adds an `action` to the network's outputs. `before` maps float observations.

    Its `facts` are those of `envs.spaces.Actions.describe`, the action's `shape`, and the
    `temperature` at which it is drawn. Without one, it is the likeliest. A `squashed` one passes
    through tanh.
    """

    def serve(self, inputs: Tensors) -> Tensors:
        if self.before:
            seen = (name for name, x in inputs.items() if x.dtype.is_floating and name != "memory")
            inputs = {**inputs, **{name: self.before(inputs[name]) for name in seen}}
        if hasattr(self.network, "prepare_export"):
            self.network.prepare_export()
        outputs = {k: v for k, v in self.network(inputs).items() if k not in FOR_TRAINING_ONLY}
        facts = self.facts
        temperature = facts.get("temperature", 0)
        noise = 0.0
        if "sizes" in facts:
            distribution = Categorical(facts["sizes"])
            if temperature:
                noise = distribution.noise(tf.random.uniform(tf.shape(outputs["logits"])))
            action = distribution.sample(outputs, temperature * noise) + facts["starts"]
        else:
            low, high = (np.array(facts[end], np.float32) for end in ("low", "high"))
            centre, radius = centre_and_radius(low, high)
            if "centre" in facts:
                centre, radius = (np.array(facts[n], np.float32) for n in ("centre", "radius"))
            drawn = outputs["mean"]
            if temperature:
                noise = tf.random.normal(tf.shape(drawn))
                drawn = Gaussian(low.size).sample(outputs, temperature * noise)
            if facts.get("squashed"):
                drawn = tf.tanh(drawn)
            action = tf.minimum(tf.maximum(drawn * radius + centre, low), high)
        return outputs | {"action": tf.reshape(action, [-1, *facts["shape"]])}
