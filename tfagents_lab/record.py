"""Records first-person 3D scenes, in the HDF5 format of AI2-THOR scene dumps.

python -m tfagents_lab.record [--out=scenes] [--scene_count=4] [--features=pixels|resnet50]
"""

from collections.abc import Sequence

from tfagents_lab import command
from tfagents_lab.config import commands
from tfagents_lab.runtime.signals import Stop


def main(arguments: Sequence[str], stop: Stop) -> int:
    settings = commands.for_record(arguments)
    from tfagents_lab.envs.navigation.recorder import record  # Not needed for --help.

    record(settings, settings.out)
    return 0


if __name__ == "__main__":
    command.run(main, __doc__)
