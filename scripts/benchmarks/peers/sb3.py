"""Stable-Baselines3 or SBX, with the former's defaults for A2C and SAC, and else the Zoo's."""

import argparse
import importlib
import math
import os
from pathlib import Path
from typing import Any

import ale_py
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack

from scripts.benchmarks.peers.metrics import Metrics

_POINTS, _VALIDATIONS = 200, 10  # In a run, as in ours.


def make_model(flags: argparse.Namespace) -> Any:
    library = importlib.import_module("sbx" if flags.sbx else "stable_baselines3")
    vectors = {
        "n_envs": flags.envs,
        "seed": flags.seed,
        "vec_env_cls": SubprocVecEnv if flags.subprocesses else DummyVecEnv,
    }
    device = "cuda" if flags.device == "gpu" else "cpu"
    common = {"n_steps": flags.rollout_steps, "seed": flags.seed, "device": device}
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    if flags.agent == "pong_dqn":
        return library.DQN(
            "CnnPolicy",
            VecFrameStack(make_atari_env("ale_py:PongNoFrameskip-v4", **vectors), 4),
            train_freq=common.pop("n_steps"),
            gradient_steps=flags.envs * flags.rollout_steps // 4,
            buffer_size=20_000,
            learning_starts=256,
            target_update_interval=1000,
            **common,
        )
    if flags.agent == "pong_ppo":
        return library.PPO(
            "CnnPolicy",
            VecFrameStack(make_atari_env("ale_py:PongNoFrameskip-v4", **vectors), 4),
            batch_size=256,
            n_epochs=4,
            ent_coef=0.01,
            learning_rate=lambda left: 2.5e-4 * left,
            clip_range=lambda left: 0.1 * left,
            **common,
        )
    if flags.agent.endswith("sac"):
        task, width = ("HalfCheetah-v5", 256) if flags.agent == "sac" else ("Pendulum-v1", 64)
        return library.SAC(
            "MlpPolicy",
            make_vec_env(task, **vectors),
            policy_kwargs={"net_arch": [width, width]},
            train_freq=common.pop("n_steps"),
            gradient_steps=flags.envs * flags.rollout_steps,
            learning_starts=128,
            **common,
        )
    env = make_vec_env("CartPole-v1", **vectors)
    if flags.agent == "a2c":
        return library.A2C("MlpPolicy", env, **common)
    if flags.agent == "dqn":
        return library.DQN(
            "MlpPolicy",
            env,
            policy_kwargs={"net_arch": [256, 256]},
            train_freq=common.pop("n_steps"),
            gradient_steps=flags.envs * flags.rollout_steps // 2,
            batch_size=64,
            buffer_size=100_000,
            learning_starts=1000,
            target_update_interval=10,
            learning_rate=2.3e-3,
            exploration_fraction=8000 / flags.steps,
            exploration_final_eps=0.04,
            **common,
        )
    return library.PPO(
        "MlpPolicy",
        env,
        batch_size=256,
        n_epochs=20,
        gamma=0.98,
        gae_lambda=0.8,
        learning_rate=lambda left: 1e-3 * left,
        clip_range=lambda left: 0.2 * left,
        **common,
    )


class Watcher(BaseCallback):
    """Logs and validates between updates, and ends the run at its goal or time limit."""

    def __init__(self, flags: argparse.Namespace) -> None:
        super().__init__()
        self._flags = flags
        self._metrics = Metrics(flags.run_dir)
        self._returns: list[float] = []
        self._before = 0
        self._going = True

    def _on_step(self) -> bool:
        self._returns += [i["episode"]["r"] for i in self.locals["infos"] if "episode" in i]
        return self._going

    def _on_rollout_start(self) -> None:
        step = self.model.num_timesteps
        goal = self._flags.stop_at_return
        if self._due(_POINTS):
            mean = sum(self._returns) / len(self._returns) if self._returns else math.nan
            self._metrics.log(step, "Episode Return", mean)
            self._returns.clear()
        if goal is not None and self._due(_VALIDATIONS):
            score = evaluate_policy(self.model, make_vec_env("CartPole-v1", 10), 10)[0]
            self._metrics.log(step, "Validation Score", score)
            self._going = score < goal
        self._before = step
        self._going &= self._metrics.seconds < 60 * self._flags.minutes

    def _due(self, parts: int) -> bool:
        every = math.ceil(self._flags.steps / parts)
        return self.model.num_timesteps // every > self._before // every


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    agents = ("a2c", "ppo", "dqn", "sac", "pendulum_sac", "pong_ppo", "pong_dqn")
    parser.add_argument("agent", choices=agents)
    for name in ("envs", "rollout_steps", "steps", "threads"):
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--run_dir", type=Path, required=True)
    parser.add_argument("--subprocesses", action="store_true")
    parser.add_argument("--sbx", action="store_true")
    parser.add_argument("--device", choices=("cpu", "gpu"), default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--stop_at_return", type=float)
    parser.add_argument("--minutes", type=float, default=math.inf)
    flags = parser.parse_args()
    torch.set_num_threads(flags.threads)
    if flags.sbx:  # XLA sizes its thread pools by the cores that it may use.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: flags.threads])
    model = make_model(flags)
    model.learn(flags.steps, Watcher(flags))
    model.env.close()


if __name__ == "__main__":
    main()
