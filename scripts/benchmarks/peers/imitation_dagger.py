"""DAgger of the `imitation` library, with its settings that were tuned for Hopper.

It is given the expert as arrays, and stops at the first validation that reaches the goal.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import torch
from imitation.algorithms import bc, dagger
from imitation.policies.base import FeedForward32Policy, NormalizeFeaturesExtractor
from imitation.util import logger, networks, util
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.policies import BasePolicy

from scripts.benchmarks.peers.metrics import Metrics


class Expert(BasePolicy):
    """Standardises an observation, and passes it through dense layers with ReLU between them."""

    def __init__(self, path: Path, env: Any) -> None:
        super().__init__(env.observation_space, env.action_space)
        arrays = [torch.tensor(each, dtype=torch.float32) for each in np.load(path).values()]
        self._mean, self._variance, *self._layers = arrays

    def _predict(self, observation: torch.Tensor, deterministic: bool = True) -> torch.Tensor:
        x = ((observation.float() - self._mean) / (self._variance + 1e-8).sqrt()).clamp(-10, 10)
        for number in range(0, len(self._layers), 2):
            x = (x.relu() if number else x) @ self._layers[number] + self._layers[number + 1]
        return x


def main() -> None:
    parser = argparse.ArgumentParser()
    for name, kind in {"env": str, "expert": Path, "run_dir": Path, "goal": float}.items():
        parser.add_argument(f"--{name}", type=kind, required=True)
    for name in ("seed", "episodes", "steps"):
        parser.add_argument(f"--{name}", type=int, required=True)
    flags = parser.parse_args()
    datasets.disable_progress_bars()
    torch.set_num_threads(1)
    torch.manual_seed(flags.seed)
    random = np.random.default_rng(flags.seed)
    env = util.make_vec_env(flags.env, rng=random, n_envs=8)
    validation = util.make_vec_env(flags.env, rng=random, n_envs=flags.episodes)
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    policy = FeedForward32Policy(
        **spaces,
        lr_schedule=lambda _: 1.0,  # Unused: the cloner has an optimizer of its own.
        features_extractor_class=NormalizeFeaturesExtractor,
        features_extractor_kwargs={"normalize_class": networks.RunningNorm},
    )
    metrics = Metrics(flags.run_dir)
    with tempfile.TemporaryDirectory() as scratch:
        common = {"rng": random, "custom_logger": logger.configure(scratch, [])}
        cloner = bc.BC(**spaces, **common, policy=policy, batch_size=16, l2_weight=1e-4)
        trainer = dagger.SimpleDAggerTrainer(
            **common,
            venv=env,
            scratch_dir=scratch,
            expert_policy=Expert(flags.expert, env),
            bc_trainer=cloner,
            beta_schedule=dagger.ExponentialBetaSchedule(0.7),
        )
        labels = 0
        score = -np.inf
        while score < flags.goal and labels < flags.steps:
            options = {"n_epochs": 1, "progress_bar": False, "log_rollouts_venv": None}
            trainer.train(1, rollout_round_min_episodes=10, bc_train_kwargs=options)  # One round.
            labels = sum(map(len, trainer._all_demos))
            score = evaluate_policy(policy, validation, flags.episodes)[0]
            metrics.log(labels, "Validation Score", score)


if __name__ == "__main__":
    main()
