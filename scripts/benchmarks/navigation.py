"""Steps per second of `navigation_dagger` on one and two threads, against the original way.

python -m scripts.benchmarks.navigation
"""

import statistics
import subprocess
import sys
from collections import defaultdict

from scripts.benchmarks import measuring

_REPEATS = 3
_STEPS_PER_THREAD = 1_200_000
_ORIGINAL_SECONDS = 3


def ours(threads: int) -> float:
    steps = f"--steps={threads * _STEPS_PER_THREAD}"
    # As often as in the full run of 6e6 steps.
    chores = ["--validate_every=6e5", "--checkpoint_every=6e5", "--summary_every=3e4"]
    flags = ["--flagfile=navigation_dagger", "--device=cpu", f"--threads={threads}", steps, *chores]
    return measuring.train(flags).steps_per_second


def original(threads: int) -> float:
    command = ["-m", "scripts.benchmarks.original_way", str(threads), str(_ORIGINAL_SECONDS)]
    result = subprocess.run([sys.executable, *command], capture_output=True, check=True)
    return float(result.stdout)


def main() -> None:
    cases = [(ours, 1), (ours, 2), (original, 1), (original, 2), (original, 4)]
    rates = defaultdict(list)
    for way, threads in cases * _REPEATS:
        rates[way, threads].append(way(threads))
    medians = {case: statistics.median(each) for case, each in rates.items()}
    for (way, threads), each in rates.items():
        spread = f"({min(each):,.0f} to {max(each):,.0f})"
        print(f"{way.__name__:9}threads: {threads}{medians[way, threads]:10,.0f} steps/s {spread}")
    best_original = max(rate for (way, _), rate in medians.items() if way is original)
    print(f"ours / original at its best: {medians[ours, 2] / best_original:.1f}")
    print(f"two threads / one: {medians[ours, 2] / medians[ours, 1]:.2f}")


if __name__ == "__main__":
    main()
