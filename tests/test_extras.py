"""What works with the core install alone. The extras' packages are hidden from a real process."""

import subprocess
import sys

from tests.support import processes

HIDDEN = ["vizdoom", "matplotlib", "minari", "chardet", "clevercsv", "imagecodecs", "tifffile"]
HIDDEN += ["huggingface_hub", "safetensors", "pygame"]
PROGRAM = """
import sys
sys.modules.update(dict.fromkeys({hidden}))
from tfagents_lab import api
from tfagents_lab.config.trainers import registry
for name in "dagger a3c ppo impala dqn sac td3 dop mappo qmix supervised".split():
    registry.trainer_class(name)
api.train(api.read_settings("cartpole_ppo", steps=256, validation_episodes=1))
api.evaluate("runs/cartpole_ppo", episodes=1)
for settings in (
    api.DaggerSettings(scene_count=1),
    api.A3CSettings(env="grounding"),
    api.CloningSettings(demonstrations="demos"),
    api.ClassifierSettings(data="."),
):
    try:
        api.train(settings)
    except api.InputError as error:
        print(error)
"""


def test_the_core_trains_cartpole_and_names_the_extra_for_all_else(tmp_path):
    command = [sys.executable, "-c", PROGRAM.format(hidden=HIDDEN)]
    env = processes.environment() | {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=env)
    assert result.returncode == 0, result.stderr
    advice = [line.split(".[")[1].split("]")[0] for line in result.stdout.split("pip install")[1:]]
    assert advice == ["doom", "doom", "imitation", "data"]
