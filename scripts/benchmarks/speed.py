"""Steps per second against Stable-Baselines3, JAX and Keras. Run it through scripts/benchmark."""

import argparse
import dataclasses
import json
import os
import statistics
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from scripts.benchmarks import measuring
from scripts.benchmarks.measuring import Measurement

# Stable-Baselines3's defaults, as flags.
_A2C = ("--trainer=a3c", "--env=CartPole-v1", "--epsilon=1e-5")
_TENSOR = (*_A2C, "--vectorization=tensor", "--workers=2")
# RL Baselines3 Zoo's settings for CartPole. One worker collects while the other's steps are learnt.
_DQN = (
    *("--trainer=dqn", "--env=CartPole-v1", "--workers=2", "--hidden=256,256", "--xla"),
    *("--learn_every=2", "--batch_size=64", "--target_every=128", "--learning_rate=2.3e-3"),
    *("--exploration_steps=8000", "--final_exploration=0.04"),
)
_CLASSIFIER = (
    "--flagfile=fashion_classifier",
    "--noflip",
    "--shift=0",
    "--checkpoint_every=1e9",
    "--summary_every=320",
)


@dataclasses.dataclass(frozen=True)
class Case:
    """An update learns from `envs` x `rollout_steps` steps on both sides. On data, both are 0."""

    envs: int
    rollout_steps: int
    ours: Sequence[str]
    our_steps: int
    peer: Sequence[str]  # Its program and arguments.
    peer_steps: int  # Fewer for a slow peer, so that both sides run for similar times.
    peer_options: Sequence[Sequence[str]] = ((),)  # Tried with each thread count.
    sharers: int = 1  # Our workers that share an update's environments.

    def run_ours(self) -> Measurement:
        shape = (
            f"--envs_per_worker={self.envs // self.sharers}",
            f"--rollout_steps={self.rollout_steps}",
        ) * bool(self.envs)
        # The peers do not validate. Summaries and checkpoints stay on.
        budget = f"--steps={self.our_steps}", "--validate_every=0", "--device=cpu"
        return _noted("ours", measuring.train([*self.ours, *shape, *budget]))

    def run_peer(self, options: Sequence[str]) -> Measurement:
        shape = (f"--envs={self.envs}", f"--rollout_steps={self.rollout_steps}") * bool(self.envs)
        program, *arguments = self.peer
        run = measuring.peer(program, [*arguments, *shape, f"--steps={self.peer_steps}", *options])
        return _noted(" ".join([program, *options]), run)


def _noted(label: str, run: Measurement) -> Measurement:
    print(f"{label}: {run.steps_per_second:,.0f} steps/s", file=sys.stderr, flush=True)
    return run


CASES = {
    "gym_a2c": Case(8, 5, (*_A2C, "--workers=1"), 150_000, ("sb3", "a2c"), 50_000),
    "gym_ppo": Case(8, 32, ("--flagfile=cartpole_ppo",), 120_000, ("sb3", "ppo"), 25_000),
    "gym_dqn": Case(8, 32, _DQN, 50_000, ("sb3", "dqn"), 25_000),
    "pong_ppo": Case(
        8,
        128,
        ("--flagfile=pong_ppo",),
        10_240,
        ("sb3", "pong_ppo"),
        4_096,
        [(), ["--subprocesses"]],
        sharers=2,
    ),
    "tensor_64_sb3": Case(64, 16, _TENSOR, 8_000_000, ("sb3", "a2c"), 250_000),
    "tensor_64_jax": Case(64, 16, _TENSOR, 8_000_000, ("jax_a2c",), 4_000_000),
    "tensor_256_jax": Case(256, 16, _TENSOR, 12_000_000, ("jax_a2c",), 5_000_000),
    "classifier_fit": Case(0, 0, _CLASSIFIER, 6_400, ("keras_fit",), 6_400),
}

_FIGURES: dict[str, Callable[[Measurement], float]] = {
    "steps/s": lambda run: run.steps_per_second,
    "start-up, s": lambda run: run.start_up_seconds,
    "peak MB": lambda run: max(run.resident_megabytes),
}


def compare(name: str, repeats: int) -> dict[str, float]:
    case = CASES[name]
    threads = sorted({1, len(os.sched_getaffinity(0))})
    settings = [[f"--threads={n}", *options] for n in threads for options in case.peer_options]
    best = max(settings, key=lambda options: case.run_peer(options).steps_per_second)
    ours, peer = zip(*((case.run_ours(), case.run_peer(best)) for _ in range(repeats)), strict=True)

    print(f"{name:16}{'ours':>12}{'peer':>12}{'ratio':>8}   {case.peer[0]} {' '.join(best)}")
    medians = {}
    for label, figure in _FIGURES.items():
        medians[label] = a, b = [statistics.median(map(figure, runs)) for runs in (ours, peer)]
        print(f"  {label:14}{a:12,.1f}{b:12,.1f}{a / b:8.2f}", flush=True)
    return dict(zip(("ours", "peer"), medians["steps/s"], strict=True))


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"Any of {', '.join(CASES)}. By default, all.")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", type=Path, help="File for each case's median steps/s.")
    flags = parser.parse_args()
    results = {}
    if unknown := set(flags.cases) - set(CASES):
        parser.error(f"unknown case {min(unknown)}: choose from {', '.join(CASES)}")
    for name in flags.cases or CASES:
        results[name] = compare(name, flags.repeats)
        if flags.json:
            flags.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
