"""Rooms as a batch for rollouts, with the expert's action kept from the network."""

import tensorflow as tf

from tfagents_lab.envs.grounding.gym_env import ACTIONS, EXPERT
from tfagents_lab.envs.host.batch_env import HostEnv
from tfagents_lab.envs.tensor_env import Advice


class GroundingEnv(HostEnv):
    def inputs(self, observation: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        return {name: leaf for name, leaf in observation.items() if name != EXPERT}

    def advise(self, observation: dict[str, tf.Tensor]) -> Advice:
        return Advice(tf.one_hot(observation[EXPERT], ACTIONS))
