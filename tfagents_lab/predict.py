"""Writes what a run's network makes of files: labels, masks or keypoints.

python -m tfagents_lab.predict --run_dir=DIR [--checkpoint=latest] [--out=FOLDER] FILE_OR_FOLDER...
"""

from collections.abc import Sequence

from tfagents_lab.config import commands
from tfagents_lab.runtime import command
from tfagents_lab.runtime.signals import Stop


def main(arguments: Sequence[str], stop: Stop) -> int:
    with command.native_log_muted():  # A user's trainer is imported for its flags.
        settings, request, paths = commands.for_predict(arguments)
    command.start_tensorflow(settings.verbosity)
    from tfagents_lab.runtime import prediction

    prediction.predict(settings, request, paths)
    return 0


if __name__ == "__main__":
    command.run(main, __doc__)
