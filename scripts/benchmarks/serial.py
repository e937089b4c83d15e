"""The share of a run's work that no other core can help with, which bounds its use of many.

python -m scripts.benchmarks.serial --flagfile=navigation_dagger [--name=value ...]
"""

import sys
import time
from typing import Any
from unittest import mock

from tfagents_lab.config import commands
from tfagents_lab.runtime import devices, loading
from tfagents_lab.runtime.compiled import Compiled

_SECONDS = 5


def main() -> None:
    in_graphs = 0.0
    run_graph = Compiled._run

    def timed(compiled: Compiled, tensors: Any) -> Any:
        nonlocal in_graphs
        started = time.process_time()
        results = run_graph(compiled, tensors)
        in_graphs += time.process_time() - started
        return results

    with devices.configure("cpu", threads=1).entered(), mock.patch.object(Compiled, "_run", timed):
        trainer = loading.build(commands.for_train(sys.argv[1:]))
        trainer.prepare()
        worker = trainer.make_worker(0)
        state = worker.initial_state(0)
        step = 0
        # The seconds of each: in collecting, in its Python alone, and in learning.
        turns: list[tuple[float, float, float]] = []
        while sum(turn[0] + turn[2] for turn in turns[1:]) < _SECONDS:
            in_graphs = 0.0
            started = time.process_time()
            result = worker.collect(state, step)
            collecting = time.process_time() - started
            python = collecting - in_graphs
            trainer.learn([result.experience], step)
            turns.append((collecting, python, time.process_time() - started - collecting))
            state = result.state
            step += result.steps
        worker.close()
    collecting, python, learning = map(sum, zip(*turns[1:], strict=True))  # The first one traces.
    whole = collecting + learning
    print(f"Updates, which take turns: {learning / whole:.1%}")
    print(f"The workers' Python outside their graphs, which holds the GIL: {python / whole:.1%}")


if __name__ == "__main__":
    main()
