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
    "cartpole_memory_ppo": 450,
    "acrobot_ppo": -80,
    "pendulum_ppo": -175,
    "lunarlander_ppo": 240,
}


def score(flagfile: str, flags: Sequence[str], seed: int) -> float:
    with tempfile.TemporaryDirectory() as run_dir:
        run = measuring.train([f"--flagfile={flagfile}", *flags, f"--seed={seed}"], Path(run_dir))
        evaluate = ["-m", "tfagents_lab.evaluate", f"--run_dir={run_dir}", "--checkpoint=best"]
        subprocess.run([sys.executable, *evaluate], check=True, stdout=subprocess.DEVNULL)
        result = json.loads(Path(run_dir, "evaluation.json").read_text())["summary"]["return"]
    reached = run.seconds_to(GOALS[flagfile])
    when = f"after {reached:.1f} s" if reached else "never"
    print(f"  seed {seed}: {result:.1f} in {run.seconds:.1f} s; validated at the goal {when}")
    return result


def main() -> None:
    flags = [argument for argument in sys.argv[1:] if argument.startswith("--")]
    for flagfile in [argument for argument in sys.argv[1:] if argument not in flags] or GOALS:
        print(f"{flagfile}, with a goal of {GOALS[flagfile]}")
        mean = statistics.mean(score(flagfile, flags, seed) for seed in range(3))
        print(f"  mean: {mean:.1f}", flush=True)


if __name__ == "__main__":
    main()
