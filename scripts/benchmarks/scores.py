"""Trains flag files with seeds 0, 1 and 2, and scores each best checkpoint on 100 episodes.

python -m scripts.benchmarks.scores [FLAGFILE ...] [--name=value ...]
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from scripts.benchmarks import measuring

GOALS = {
    "cartpole_a3c": 495,
    "cartpole_ppo": 495,
    "cartpole_impala": 495,
    "cartpole_memory_ppo": 450,
    "acrobot_ppo": -80,
    "pendulum_ppo": -175,
    "lunarlander_ppo": 240,
    "cartpole_dqn": 475,
    "acrobot_dqn": -85,
    "lunarlander_dqn": 200,
    "matrix_dop": 12,
    "spread_dop": -52.5,  # Half way between the teams of `scripts.benchmarks.spread`.
    "foraging_dop": 0.8,
    "pendulum_sac": -160,
    "pendulum_td3": -160,
    "lunarlander_sac": 260,
    "hopper_ppo": 2400,
    "halfcheetah_ppo": 5000,
    "halfcheetah_sac": 8000,
    "fetch_reach_sac": -2,  # Its return counts the steps that the arm takes to get there.
    "foraging_coop_mappo": 0.95,
    "foraging_coop_qmix": 0.95,
    "foraging_coop_dop": 0.8,
    "spread_mappo": -30,
}


def score(flagfile: str, flags: Sequence[str], seed: int) -> float:
    with tempfile.TemporaryDirectory() as run_dir:
        run = measuring.train([f"--flagfile={flagfile}", *flags, f"--seed={seed}"], Path(run_dir))
        evaluate = ["-m", "tfagents_lab.evaluate", f"--run_dir={run_dir}", "--checkpoint=best"]
        subprocess.run([sys.executable, *evaluate], check=True, stdout=subprocess.DEVNULL)
        summary = json.loads(Path(run_dir, "evaluation.json").read_text())["summary"]
    result = f"{summary['return']:.4g}"
    if "success" in summary:
        result += f", with success {summary['success']:.2f},"
    print(f"  seed {seed}: {result} in {run.seconds:.1f} s; {_when(run, GOALS[flagfile])}")
    return summary["return"]


def time_the_peer() -> None:
    """Stable-Baselines3 with the same settings and validations, once scripts/benchmark has run."""
    flags = ["ppo", "--envs=8", "--rollout_steps=32", "--steps=100000", "--threads=1"]
    goal = GOALS["cartpole_ppo"]
    for seed in range(3):
        run = measuring.peer("sb3", [*flags, f"--stop_at_return={goal}", f"--seed={seed}"])
        print(f"  Stable-Baselines3, seed {seed}: {_when(run, goal)}", flush=True)


def _when(run: measuring.Measurement, goal: float) -> str:
    reached = run.seconds_to(goal)
    return f"validated at the goal after {reached:.1f} s" if reached else "never at the goal"


def main() -> None:
    flags = [argument for argument in sys.argv[1:] if argument.startswith("--")]
    for flagfile in [argument for argument in sys.argv[1:] if argument not in flags] or GOALS:
        print(f"{flagfile}, with a goal of {GOALS[flagfile]}")
        mean = statistics.mean(score(flagfile, flags, seed) for seed in range(3))
        print(f"  mean: {mean:.4g}", flush=True)
        if flagfile == "cartpole_ppo" and not flags and measuring.PEERS_PYTHON.exists():
            time_the_peer()


if __name__ == "__main__":
    main()
