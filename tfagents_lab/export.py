"""Writes a checkpoint as a .keras file, a SavedModel and a LiteRT file, in DIR/export.

python -m tfagents_lab.export --run_dir=DIR [--checkpoint=best] [--format=litert] [--out=FOLDER]
"""

from collections.abc import Sequence

from tfagents_lab.config import commands
from tfagents_lab.runtime import command
from tfagents_lab.runtime.signals import Stop


def main(arguments: Sequence[str], stop: Stop) -> int:
    with command.native_log_muted():  # A user's trainer is imported for its flags.
        settings, request = commands.for_export(arguments)
    command.start_tensorflow(settings.verbosity)
    from tfagents_lab.runtime import exporting

    with command.native_log_muted():  # The converter's.
        exporting.export(settings, request)
    return 0


if __name__ == "__main__":
    command.run(main, __doc__)
