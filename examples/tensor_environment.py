"""An environment of pure TensorFlow functions, which trains inside the graph and resumes exactly.

Run it as a program, or train it with:
    python -m tfagents_lab.train --trainer=ppo --env=tensor_environment:Reach --env_kwargs=wind=0.02
"""

import numpy as np
import tensorflow as tf
from gymnasium import spaces

from tfagents_lab import api


class Reach(api.TensorEnv):
    """Steer a point through a gusty wind to a goal. A step costs the distance that is left."""

    observation_space = spaces.Dict(place=spaces.Box(-1, 1, (2,)), goal=spaces.Box(-1, 1, (2,)))
    action_space = spaces.Box(-0.2, 0.2, (2,))
    reset_noise = 4
    step_noise = 2
    max_episode_steps = 30

    def __init__(self, wind=0.01):
        self.wind = wind

    def reset(self, noise):
        return {"place": 2 * noise[:, :2] - 1, "goal": 2 * noise[:, 2:] - 1}

    def step(self, state, action, noise):
        place = tf.clip_by_value(state["place"] + action + self.wind * (2 * noise - 1), -1, 1)
        state = {"place": place, "goal": state["goal"]}
        info = self.info(state)
        return state, -info["distance"], info["is_success"], False

    def observe(self, state):
        return state

    def info(self, state):
        distance = tf.norm(state["goal"] - state["place"], axis=1)
        return {"distance": distance, "is_success": distance < 0.15}

    def render(self, state):
        picture = np.zeros((64, 64, 3), np.uint8)
        for channel, name in enumerate(("place", "goal")):
            x, y = (30 * (state[name] + 1)).astype(int)
            picture[y : y + 4, x : x + 4, channel] = 255
        return picture


if __name__ == "__main__":
    api.check_tensor_env(Reach())
    settings = api.PPOSettings(
        run_dir="runs/reach",
        steps=30_000,
        workers=1,
        envs_per_worker=64,
        rollout_steps=16,
        minibatch_size=256,
        learning_rate=2e-3,
        discount=0.9,
        validate_every=15_000,
    )
    api.train(settings, env=Reach)
    print(api.evaluate("runs/reach", env=Reach)["summary"])
