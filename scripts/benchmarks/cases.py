"""The comparisons of speed. Both sides have the same network, batch and updates for each step."""

import dataclasses
from collections.abc import Sequence


@dataclasses.dataclass(frozen=True)
class Case:
    """An update learns from `envs` x `rollout_steps` steps on both sides. On data, both are 0."""

    envs: int
    rollout_steps: int
    ours: Sequence[str]
    our_steps: int
    peer: Sequence[str]  # Its program and arguments. If empty, the peer is ours on one core.
    peer_steps: int  # Fewer for a slow peer, so that both sides run for similar times.
    peer_options: Sequence[Sequence[str]] = ((),)  # Tried with each thread count.
    sharers: int = 1  # Our workers that share an update's environments.
    one_core: bool = False  # Whether both sides are held to one.
    data: str = ""  # The folder under `--data`, for a flag file whose data is a download.


# Stable-Baselines3's defaults, as flags.
_A2C = ("--trainer=a3c", "--env=CartPole-v1", "--epsilon=1e-5")
_GYM_A2C = (*_A2C, "--rmsprop_start=0", "--workers=1", "--updates_per_call=16")
_TENSOR = (*_A2C, "--vectorization=tensor", "--updates_per_call=8")
_ON_TWO = (*_TENSOR, "--workers=2")
_ON_ONE = (*_TENSOR, "--workers=1", "--xla")  # XLA gains little from a second worker.
_PLAIN_DQN = (
    *("--trainer=dqn", "--env=CartPole-v1", "--xla", "--nodouble", "--n_step=1"),
    *("--learning_rate_schedule=constant", "--batch_size=64"),
)
# RL Baselines3 Zoo's settings for CartPole. One worker collects while the other's steps are learnt.
_DQN = (
    *(*_PLAIN_DQN, "--workers=2", "--hidden=256,256", "--learn_every=2", "--target_every=128"),
    *("--learning_rate=2.3e-3", "--exploration_steps=8000", "--final_exploration=0.04"),
)
_TENSOR_DQN = (*_PLAIN_DQN, "--vectorization=tensor", "--hidden=64,64", "--learn_every=8")
_TENSOR_PPO = (
    *("--trainer=ppo", "--env=CartPole-v1", "--vectorization=tensor", "--xla", "--overlap"),
    *("--update_epochs=4", "--minibatch_size=256", "--learning_rate=1e-3"),
)
_PPO = ("--flagfile=cartpole_ppo", "--overlap")
_PONG_PPO = ("--flagfile=pong_ppo", "--overlap")
_PONG_DQN = ("--flagfile=pong_dqn", "--warmup_steps=256", "--replay_size=2e4", "--nosave_replay")
# Stable-Baselines3's defaults, but for 4 environments that take 8 steps between bursts of updates.
_SAC = ("--trainer=sac", "--learning_rate=3e-4", "--warmup_steps=128", "--nosave_replay")
_CHEETAH = (*_SAC, "--env=HalfCheetah-v5", "--op_threads=2")
_PENDULUM = (*_SAC, "--env=Pendulum-v1", "--hidden=64,64", "--overlap")
_QUIET = ("--checkpoint_every=1e9", "--summary_every=320")
_HALVES = ("--batch_shards=2", "--op_threads=1", *_QUIET)
_CLASSIFIER = ("--flagfile=fashion_judge", "--noflip", "--shift=0", *_HALVES)
_SEGMENTER = ("--flagfile=nuclei_segmenter", "--filters=16,16,32,64", *_HALVES)
_TEXT = ("--flagfile=banking_text", *_QUIET)
_EITHER = [(), ["--subprocesses"]]

CASES = {
    "gym_a2c": Case(8, 5, _GYM_A2C, 150_000, ("sb3", "a2c"), 50_000),
    "gym_ppo": Case(8, 32, _PPO, 120_000, ("sb3", "ppo"), 25_000),
    "gym_dqn": Case(8, 32, _DQN, 50_000, ("sb3", "dqn"), 8_000),
    "gym_ppo_sbx": Case(8, 32, _PPO, 120_000, ("sb3", "ppo", "--sbx"), 40_000),
    "gym_dqn_sbx": Case(8, 32, _DQN, 25_000, ("sb3", "dqn", "--sbx"), 20_000),
    "pong_ppo": Case(8, 128, _PONG_PPO, 10_240, ("sb3", "pong_ppo"), 4_096, _EITHER, sharers=2),
    "pong_dqn": Case(4, 16, _PONG_DQN, 4_000, ("sb3", "pong_dqn"), 2_000),
    "sac_sb3": Case(4, 8, _CHEETAH, 3_200, ("sb3", "sac"), 1_280),
    "sac_sbx": Case(4, 8, _CHEETAH, 3_200, ("sb3", "sac", "--sbx"), 2_560),
    "sac_pendulum_sbx": Case(4, 8, _PENDULUM, 9_600, ("sb3", "pendulum_sac", "--sbx"), 9_600),
    "tensor_64_sb3": Case(64, 16, _ON_TWO, 8_000_000, ("sb3", "a2c"), 250_000),
    "tensor_64_jax": Case(64, 16, _ON_TWO, 8_000_000, ("jax_a2c",), 4_000_000),
    "tensor_256_jax": Case(256, 16, _ON_TWO, 12_000_000, ("jax_a2c",), 5_000_000),
    "tensor_64_jax_core": Case(64, 16, _ON_ONE, 4_000_000, ("jax_a2c",), 4_000_000, one_core=True),
    "tensor_256_jax_core": Case(
        256, 16, _ON_ONE, 5_000_000, ("jax_a2c",), 5_000_000, one_core=True
    ),
    "tensor_ppo_jax": Case(64, 32, _TENSOR_PPO, 1_000_000, ("rejax_agents", "ppo"), 1_000_000),
    "tensor_dqn_jax": Case(64, 16, _TENSOR_DQN, 400_000, ("rejax_agents", "dqn"), 400_000),
    "classifier_fit": Case(0, 0, _CLASSIFIER, 6_400, ("keras_fit",), 3_200),
    "classifier_torch": Case(0, 0, _CLASSIFIER, 6_400, ("torch_models", "classifier"), 6_400),
    "segmenter_torch": Case(
        0, 0, _SEGMENTER, 1_920, ("torch_models", "segmenter"), 1_280, data="segmentation"
    ),
    "text_torch": Case(0, 0, _TEXT, 16_000, ("torch_models", "text"), 12_800, data="text"),
    "navigation_threads": Case(0, 0, ("--flagfile=navigation_dagger",), 2_400_000, (), 1_200_000),
    "pong_ppo_threads": Case(8, 128, _PONG_PPO, 10_240, (), 5_120, sharers=2),
    "classifier_threads": Case(0, 0, _CLASSIFIER, 6_400, (), 3_200),
}
