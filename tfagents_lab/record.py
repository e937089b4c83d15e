"""Records first-person 3D scenes, in the formats of AI2-THOR's offline data.

python -m tfagents_lab.record [--out=scenes] [--scene_count=4] [--features=pixels|resnet50]
python -m tfagents_lab.record --env=object_navigation [--out=scenes] [--detection_misses=0.1]
"""

from collections.abc import Sequence

from tfagents_lab.config import commands
from tfagents_lab.config.worlds.scenes import NAVIGATION
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import command
from tfagents_lab.runtime.signals import Stop


def main(arguments: Sequence[str], stop: Stop) -> int:
    settings = commands.for_record(arguments)
    if settings.out.is_file():
        raise InputError(f"--out={settings.out} is a file. Give a folder.")
    from tfagents_lab.envs.navigation import recorder as targets  # Not needed for --help.
    from tfagents_lab.envs.object_navigation import recorder as objects

    (targets if settings.env == NAVIGATION else objects).record(settings, settings.out)
    return 0


if __name__ == "__main__":
    command.run(main, __doc__)
