"""PPO with an auxiliary loss: python examples/own_loss.py

From this folder, flags name the same class:
python -m tfagents_lab.train --trainer=own_loss:PPOWithDecoder --env=CartPole-v1
"""

import keras

from tfagents_lab import api


class PPOWithDecoder(api.PPO):
    """Also learns to rebuild the observation from the policy's features and the action."""

    def make_extra_layers(self):
        features = self.network(self.policy.example_inputs)["features"].shape[-1]
        self.decoder = keras.layers.Dense(self.world.observations.space.shape[0], name="decoder")
        self.decoder.build([None, features + self.policy.distribution.size])
        return [self.decoder]

    def loss(self, batch, outputs):
        figures = super().loss(batch, outputs)
        action = keras.ops.one_hot(batch.action, self.policy.distribution.size)
        rebuilt = self.decoder(keras.ops.concatenate([outputs["features"], action], axis=-1))
        errors = keras.losses.mean_squared_error(batch.observation["observation"], rebuilt)
        figures["Decoder Loss"] = keras.ops.sum(batch.shares * errors)
        figures["Loss"] += 0.5 * figures["Decoder Loss"]
        return figures


if __name__ == "__main__":
    flags = {"env": "CartPole-v1", "steps": 10_000, "validate_every": 5000}
    api.train(api.PPOSettings(trainer="own_loss:PPOWithDecoder", run_dir="runs/own_loss", **flags))
