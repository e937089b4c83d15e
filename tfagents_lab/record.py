"""Records scenes to navigate in, or demonstrations to imitate.

python -m tfagents_lab.record [--out=scenes] [--scene_count=4] [--features=pixels|resnet50]
python -m tfagents_lab.record --env=object_navigation [--out=scenes] [--detection_misses=0.1]
python -m tfagents_lab.record --poses=kitchen/poses.csv [--out=scenes]
python -m tfagents_lab.record --run_dir=runs/hopper_ppo --out=demos/hopper [--episodes=100]
python -m tfagents_lab.record --env=ID [--expert=module:Class] --out=demos/own [--episodes=100]

With --poses, --run_dir or a Gymnasium --env, --help lists the flags of that form.
"""

from collections.abc import Sequence

from tfagents_lab.config import commands
from tfagents_lab.config.record import PlaceSettings, RecordSettings
from tfagents_lab.config.worlds.scenes import NAVIGATION
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import command
from tfagents_lab.runtime.signals import Stop


def main(arguments: Sequence[str], stop: Stop) -> int:
    settings = commands.for_record(arguments)
    if isinstance(settings, RecordSettings):
        _record_scenes(settings)
        return 0
    command.start_tensorflow(verbosity=0)
    from tfagents_lab.recording import demonstrations, place  # Not needed for --help.

    if isinstance(settings, PlaceSettings):
        place.record(settings)
    elif isinstance(settings, tuple):
        demonstrations.from_run(*settings, stop)
    else:
        demonstrations.from_expert(settings, stop)
    return stop.exit_code if stop.signal else 0


def _record_scenes(settings: RecordSettings) -> None:
    if settings.out.is_file():
        raise InputError(f"--out={settings.out} is a file. Give a folder.")
    from tfagents_lab.envs.navigation import recorder as targets
    from tfagents_lab.envs.object_navigation import recorder as objects

    (targets if settings.env == NAVIGATION else objects).record(settings, settings.out)


if __name__ == "__main__":
    command.run(main, __doc__)
