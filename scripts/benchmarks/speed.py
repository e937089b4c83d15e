"""Steps per second against other libraries, and on two cores against one. Use scripts/benchmark."""

import argparse
import contextlib
import json
import os
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from scripts.benchmarks import measuring
from scripts.benchmarks.cases import CASES, Case
from scripts.benchmarks.measuring import Measurement

_FIGURES: dict[str, Callable[[Measurement], float]] = {
    "steps/s": lambda run: run.steps_per_second,
    "start-up, s": lambda run: run.start_up_seconds,
    "peak MB": lambda run: max(run.resident_megabytes),
    "last return": lambda run: run.last_return,
}


def run_ours(case: Case, steps: int, flags: Sequence[str]) -> Measurement:
    shape = (
        f"--envs_per_worker={case.envs // case.sharers}",
        f"--rollout_steps={case.rollout_steps}",
    )
    budget = f"--steps={steps}", "--validate_every=0"  # The peers do not validate either.
    return _noted("ours", measuring.train([*case.ours, *shape * bool(case.envs), *budget, *flags]))


def run_peer(case: Case, options: Sequence[str], our_flags: Sequence[str]) -> Measurement:
    if not case.peer:
        with _on_one_core():
            return run_ours(case, case.peer_steps, our_flags)
    shape = (f"--envs={case.envs}", f"--rollout_steps={case.rollout_steps}") * bool(case.envs)
    program, *arguments = case.peer
    run = measuring.peer(program, [*arguments, *shape, f"--steps={case.peer_steps}", *options])
    return _noted(" ".join([*case.peer, *options]), run)


def compare(name: str, repeats: int, device: str, data: Path | None) -> dict[str, float]:
    """Tries each setting of the peer once, and then runs ours and its best in turn."""
    case = CASES[name]
    flags = [f"--device={device}", *([f"--data={data / case.data}"] if data and case.data else [])]
    on_device = [f"--device={device}"] * (case.peer[:1] == ("sb3",))
    with _on_one_core() if case.one_core else contextlib.nullcontext():
        threads = sorted({1, len(os.sched_getaffinity(0)) if case.peer else 1})
        settings = [(f"--threads={n}", *more) for n in threads for more in case.peer_options]
        tried = {each: run_peer(case, [*each, *on_device], flags) for each in settings}
        best = max(tried, key=lambda each: tried[each].steps_per_second)
        ours = [run_ours(case, case.our_steps, flags)]
        peer = [tried[best]]
        for _ in range(repeats - 1):
            peer.append(run_peer(case, [*best, *on_device], flags))
            ours.append(run_ours(case, case.our_steps, flags))

    print(f"{name:20}{'ours':>12}{'peer':>12}{'ratio':>8}   {' '.join([*case.peer, *best])}")
    medians = {}
    for label, figure in _FIGURES.items():
        medians[label] = a, b = [statistics.median(map(figure, runs)) for runs in (ours, peer)]
        print(f"  {label:18}{a:12,.1f}{b:12,.1f}{a / b:8.2f}", flush=True)
    return dict(zip(("ours", "peer"), medians["steps/s"], strict=True))


@contextlib.contextmanager
def _on_one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def _noted(label: str, run: Measurement) -> Measurement:
    print(f"{label}: {run.steps_per_second:,.0f} steps/s", file=sys.stderr, flush=True)
    return run


def main() -> None:
    parser = argparse.ArgumentParser("scripts/benchmark", description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"Any of {', '.join(CASES)}. By default, all.")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--json", type=Path, help="File for each case's median steps/s.")
    parser.add_argument(
        "--device", choices=("cpu", "gpu"), default="cpu", help="Of ours and Stable-Baselines3."
    )
    parser.add_argument(
        "--data",
        type=Path,
        help="A folder with the nuclei in segmentation/ and Banking77 in text/.",
    )
    flags = parser.parse_args()
    results = {}
    if unknown := set(flags.cases) - set(CASES):
        parser.error(f"unknown case {min(unknown)}: choose from {', '.join(CASES)}")
    for name in flags.cases or CASES:
        if CASES[name].data and not flags.data:
            print(f"{name} is left out, as it needs --data.")
            continue
        results[name] = compare(name, flags.repeats, flags.device, flags.data)
        if flags.json:
            flags.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
