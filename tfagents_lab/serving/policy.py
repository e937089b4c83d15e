"""A policy, from an environment's observation to the action that it takes."""

import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.envs.spaces import centre_and_radius
from tfagents_lab.networks.distributions import Categorical
from tfagents_lab.networks.gated_attention import RECONSTRUCTION_ERROR
from tfagents_lab.networks.siamese import SiameseNetwork
from tfagents_lab.serving.model import Served, Tensors


@keras.saving.register_keras_serializable(package="tfagents_lab")
class ServedPolicy(Served):
    """Adds the likeliest `action` to the network's outputs. `before` whitens a scene's features.

    Its `facts` are those of `envs.spaces.Actions.describe`, and the action's `shape`.
    """

    def serve(self, inputs: Tensors) -> Tensors:
        if self.before:
            inputs = {**inputs, **{name: self.before(inputs[name]) for name in ("views", "target")}}
        if isinstance(self.network, SiameseNetwork):
            self.network.runs_every_head = True
        outputs, facts = self.network(inputs), self.facts
        outputs.pop(RECONSTRUCTION_ERROR, None)
        if "sizes" in facts:
            action = Categorical(facts["sizes"]).sample(outputs, 0.0) + facts["starts"]
        else:
            low, high = (np.array(facts[end], np.float32) for end in ("low", "high"))
            centre, radius = centre_and_radius(low, high)
            action = tf.minimum(tf.maximum(outputs["mean"] * radius + centre, low), high)
        return outputs | {"action": tf.reshape(action, [-1, *facts["shape"]])}
