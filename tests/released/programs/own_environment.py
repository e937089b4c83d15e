import gymnasium
import keras

from tfagents_lab import api


def make_env(**options):  # Given `--env_kwargs`, and `render_mode` for videos.
    return gymnasium.wrappers.TimeAwareObservation(gymnasium.make("CartPole-v1", **options))


def make_encoder(space):
    return keras.Sequential([keras.Input(space.shape), keras.layers.Dense(32, "relu")])


settings = api.A3CSettings(run_dir="runs/own", steps=2000, normalize_observations=True)
training = api.start(settings, env=make_env, encoder=make_encoder)
assert training.wait().finished
agent = api.load("runs/own", env=make_env, encoder=make_encoder)
