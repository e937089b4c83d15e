"""Trains, or resumes the run of the same experiment.

python -m tfagents_lab.train --flagfile=navigation_dagger [--run_dir=DIR] [--name=value ...]
"""

from collections.abc import Sequence

from tfagents_lab.config import commands
from tfagents_lab.plumbing import onednn
from tfagents_lab.runtime import command
from tfagents_lab.runtime.signals import Stop


def main(arguments: Sequence[str], stop: Stop) -> int:
    with command.native_log_muted():  # A user's trainer is imported for its flags.
        settings = commands.for_train(arguments)
    if settings.suits_onednn and settings.device in ("auto", "cpu"):
        onednn.turn_on()
    command.start_tensorflow(settings.verbosity)
    from tfagents_lab.runtime.training import train

    return 0 if train(settings, stop).finished else stop.exit_code


if __name__ == "__main__":
    command.run(main, __doc__)
