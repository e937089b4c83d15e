"""Trains a flag file over seeds and a grid, or searches ranges. The same command resumes.

python -m tfagents_lab.sweep --flagfile=cartpole_ppo --seeds=0,1,2 --grid=discount=0.9,0.98
python -m tfagents_lab.sweep --flagfile=cartpole_ppo --search=learning_rate=log:1e-4..1e-2

Any other flag goes to every run.
"""

from collections.abc import Sequence

from tfagents_lab.config import sweep
from tfagents_lab.runtime import command
from tfagents_lab.runtime.signals import Stop


def main(arguments: Sequence[str], stop: Stop) -> int:
    with command.native_log_muted():  # A user's trainer is imported for its flags.
        plan = sweep.parse(arguments)
    from tfagents_lab.studies import sweeping

    return 0 if sweeping.run(plan, stop) else stop.exit_code


if __name__ == "__main__":
    command.run(main, __doc__)
