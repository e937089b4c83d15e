"""What every shipped flag file must do. A new one is tested as soon as it is in `flags/`."""

import signal

import pytest

from tests.support import processes, runs
from tests.support.worlds import env
from tfagents_lab.config import commands, flagfile
from tfagents_lab.errors import InputError

every_file = pytest.mark.parametrize("name", flagfile.shipped())
IN_VIZDOOM = [name for name in flagfile.shipped() if name.startswith("grounding")]
ON_DATA = [
    n for n in flagfile.shipped() if getattr(commands.for_train([f"--flagfile={n}"]), "data", None)
]

# These shrink a file's run, wherever its trainer has the flag.
QUICK = {"workers": 2, "warmup_steps": 50, "validation_episodes": 2}
SCENES = {"whiten": 24, "width": 48, "envs_per_worker": 32, "train_on_all_targets": False}
SCENES |= {"targets": "hall:1,kitchen:3", "validation_targets": "", "episode_steps": 40}
SCENES |= {"validation_targets_per_scene": 0, "test_targets_per_scene": 0}
# These make it learn a toy task in seconds.
EAGER = {"optimizer": "adam", "epsilon": 1e-8, "learning_rate": 4e-3, "diffidence": 0}
MATCH = {"env": env("Match").removeprefix("--env="), "steps": 4000, "discount": 0.3, "xla": False}
MATCH |= {"rollout_steps": 8, "exploration_steps": 2000, "learn_every": 8, "n_step": 1}
MATCH |= {"fire_on_reset": False, "end_on_life_loss": False, "learning_rate": 1e-2}
MATCH |= {"vectorization": "inline", "clip_range": 0.3, "evaluation_temperature": 0}
GAME = {"env": "MatrixGame-v0", "steps": 2000, "rollout_steps": 4, "learn_every": 16}
GAME |= {"exploration_steps": 1000}
ROOMS = {"envs_per_worker": 16, "rollout_steps": 4, "episode_steps": 10, "evaluation_steps": 12}
ROOMS |= {"width": 16, "lstm_units": 16}
GROUNDING = {"image_size": "18,32", "filters": 16, "kernels": 4, "strides": 2, "gru_units": 8}
GROUNDING |= {"width": 32, "lstm_units": 8, "workers": 1, "envs_per_worker": 4}
# By trainer: a toy task, and a validation score that chance is far from.
TOYS = {"a3c": (MATCH, 4), "ppo": (MATCH, 4), "dqn": (MATCH, 4), "dop": (GAME, 12)}
SCENE_TOYS = {"a3c": ({"steps": 2e5}, 0.6), "dagger": ({"steps": 4e4}, 0.6)}
ROOM_TOYS = {"a3c": ({"steps": 4e4}, 0.6), "dagger": ({"steps": 2e4}, 0.4)}
WORLD_TOYS = {"navigation": SCENE_TOYS, "object_navigation": ROOM_TOYS}

DATA = {"labelled_examples": "", "pretrained_learning_rate": "", "epochs": "", "op_threads": 1}
DATA_TOYS = {"classifier": ({"steps": 1500}, 0.8), "segmenter": ({"steps": 1500}, 0.8)}
DATA_TOYS |= {"pose": ({"steps": 600}, 0.7), "text": ({"steps": 1200}, 0.8)}
DATA_TOYS |= {"gan": ({"steps": 8000}, -15), "spiral": ({"steps": 2.5e4}, -0.1)}


@pytest.fixture
def flags_of(scenes, rooms, toy_flags, request):
    worlds = {"navigation": SCENES | {"scenes": scenes}}
    worlds |= {"object_navigation": ROOMS | {"scenes": rooms}, "grounding": GROUNDING}

    def flags(name, **overrides):
        settings = commands.for_train([f"--flagfile={name}"])
        if getattr(settings, "env", None) == "mypaint":
            request.getfixturevalue("libmypaint")
        on_data = name in ON_DATA
        chosen = (QUICK | (DATA if on_data else worlds.get(settings.env, {})) | overrides).items()
        own = [f"--{k}={v}" for k, v in chosen if k in settings.as_text()]
        return [f"--flagfile={name}", *(toy_flags(settings.trainer) if on_data else ()), *own]

    return flags


@every_file
def test_a_signal_saves_it_and_a_resume_has_all_that_was_saved(name, flags_of, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    short = {"rollout_steps": 8, "evaluation_steps": 5, "summary_every": 50, "xla": False}
    flags = flags_of(name, steps=1e9, **short)
    with processes.started("train", *flags, f"--run_dir={first}") as live:
        live.wait_until(lambda: runs.logged_step(first) > 300)
        patience = 30 if name in ON_DATA else 5  # Their larger networks stop more slowly.
        assert live.stop(signal.SIGTERM, group=True, timeout=patience) == 143, live.output
        assert "Traceback" not in live.output
    step, status = runs.record(first)["step"], runs.record(first)["status"]
    assert status == "interrupted"
    assert runs.saved_steps(first) == [step] == [runs.logged_step(first)]

    # A branch first saves what it has restored. Replay is kept for the newest save only.
    outcome = runs.train(second, f"--resume_from={first}", f"--steps={step + 1}")
    assert outcome.finished and runs.saved_steps(second) == [step, outcome.step]
    assert not runs.differing(runs.tensors(first), runs.tensors(second, step))
    if "--warmup_steps=50" in flags:
        assert runs.replay(second)["added"] == outcome.step
    assert runs.rows(second, "Validation Score") and (second / "scores.png").exists()


@pytest.mark.parametrize("name", ON_DATA)
def test_missing_data_is_an_error_that_says_where_to_get_it(name, tmp_path):
    with pytest.raises(InputError, match=r"nowhere: no such file or folder\. .*github\.com"):
        runs.train(tmp_path / "run", f"--flagfile={name}", f"--data={tmp_path}/nowhere")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", IN_VIZDOOM)
def test_it_learns_to_walk_straight_to_a_pillar(name, flags_of, tmp_path):
    listed = tmp_path / "pillar.json"
    listed.write_text('[{"instruction": "pillar", "targets": ["TallRedColumn"]}]')
    task = {"train_instructions": listed, "difficulty": "easy", "living_reward": -0.1}
    task |= {"steps": 3000, "rollout_steps": 4, "summary_every": 600, "validate_every": 0}
    runs.train(tmp_path / "run", *flags_of(name, **EAGER | task))
    assert float(runs.rows(tmp_path / "run", "Episode Length")[-1]["value"]) < 14  # By chance, 20.


@pytest.mark.parametrize("name", sorted({*flagfile.shipped()} - {*IN_VIZDOOM}))
def test_it_learns_a_toy_task(name, flags_of, tmp_path):
    settings = commands.for_train([f"--flagfile={name}"])
    toys = WORLD_TOYS.get(getattr(settings, "env", None), TOYS | DATA_TOYS)
    task, goal = toys[settings.trainer]
    if settings.trainer in DATA_TOYS:
        task = task | {"learning_rate_schedule": "linear", "teacher_decay": 0.8, "cutout": 0}
        task |= {"consistency_weight": 0.1, "unlabelled_batch_size": 4}
    quiet = {"validate_every": 1e9, "validation_episodes": 20, "checkpoint_every": 1e9}
    flags = flags_of(name, **EAGER | task | quiet, summary_every=1000)
    runs.train(tmp_path, *flags, "--deterministic")
    assert float(runs.rows(tmp_path, "Validation Score")[-1]["value"]) >= goal
