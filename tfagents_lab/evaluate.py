"""Scores a run's best checkpoint, or another, and writes DIR/evaluation.json.

python -m tfagents_lab.evaluate --run_dir=DIR [--checkpoint=latest] [--episodes=N] [--video]
"""

from collections.abc import Sequence

from tfagents_lab.config import commands
from tfagents_lab.runtime import command
from tfagents_lab.runtime.signals import Stop


def main(arguments: Sequence[str], stop: Stop) -> int:
    with command.native_log_muted():  # A user's trainer is imported for its flags.
        settings, request = commands.for_evaluate(arguments)
    command.start_tensorflow(settings.verbosity)
    from tfagents_lab.runtime import evaluation

    if request.render:
        evaluation.show(settings, request)
    else:
        evaluation.evaluate(settings, request, evaluation.print_report)
    return 0


if __name__ == "__main__":
    command.run(main, __doc__)
