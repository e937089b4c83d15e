"""What every shipped flag file must do. A new one is tested as soon as it is in `flags/`."""

import signal

import pytest

from tests.support import processes, runs
from tests.support.small import SHORT
from tests.support.worlds import env
from tfagents_lab.config import commands, flagfile
from tfagents_lab.errors import InputError

# The quick cases. Each other file is much like one of these, and its case is a slow test.
SIGNALLED = {"navigation_dagger", "cartpole_dqn"}
LEARNT = {"navigation_dagger", "grounding_dagger", "object_navigation_lstm", "cartpole_a3c"}
LEARNT |= {"cartpole_ppo", "cartpole_dqn", "matrix_dop", "nuclei_segmenter"}
LEARNT |= {"banking_text", "fashion_gan", "toy_spiral"}
IN_VIZDOOM = [name for name in flagfile.shipped() if name.startswith("grounding")]
ON_DATA = [
    n for n in flagfile.shipped() if getattr(commands.for_train([f"--flagfile={n}"]), "data", None)
]

# These make it learn a toy task in seconds.
EAGER = {"optimizer": "adam", "epsilon": 1e-8, "learning_rate": 4e-3, "diffidence": 0}
MATCH = {"env": env("Match").removeprefix("--env="), "steps": 4000, "discount": 0.3, "xla": False}
MATCH |= {"rollout_steps": 8, "exploration_steps": 2000, "learn_every": 8, "n_step": 1}
MATCH |= {"fire_on_reset": False, "end_on_life_loss": False, "learning_rate": 1e-2}
MATCH |= {"frame_size": 84, "image_layers": "", "normalize_pixels": False}
MATCH |= {"vectorization": "inline", "clip_range": 0.3, "evaluation_temperature": 0}
AIM = MATCH | {"env_kwargs": "done=box", "learn_every": 4, "hindsight": False, "batch_size": 64}
AIM |= {"hidden": "32,32", "learning_rate": 5e-3, "entropy_weight": 0.05}
GAME = {"env": "MatrixGame-v0", "steps": 2000, "rollout_steps": 4, "learn_every": 16}
GAME |= {"exploration_steps": 1000}
# By trainer: a toy task, and a validation score that chance is far from.
TOYS = dict.fromkeys(["a3c", "ppo", "impala", "dqn"], (MATCH, 4)) | {"dop": (GAME, 12)}
TOYS |= {"sac": (AIM, 3.4), "td3": (AIM, 3.4), "qmix": (GAME, 12)}
TOYS |= {"mappo": (GAME | {"steps": 1e4, "minibatch_size": 64}, 12)}
TOYS |= {"bc": ({"steps": 4e4}, 3.8), "dagger": ({"steps": 4000, "rollout_steps": 8}, 3.8)}
TOLD = {"env": "tests.support.taught:Told", "steps": 1e4, "rollout_steps": 4, "image_layers": ""}
TOLD |= {"batch_size": 64, "learning_rate": 2e-3, "minibatch_size": 64}
TEXT_TOYS = dict.fromkeys(["dagger", "ppo"], (TOLD, 0.9))
SCENE_TOYS = {"ppo": ({"steps": 1e5, "evaluation_steps": 40}, 0.4)}
SCENE_TOYS |= {"a3c": ({"steps": 2e5}, 0.6), "dagger": ({"steps": 4e4}, 0.6)}
ROOM_TOYS = {"a3c": ({"steps": 4e4}, 0.6), "dagger": ({"steps": 2e4}, 0.4)}
WORLD_TOYS = {"navigation": SCENE_TOYS, "object_navigation": ROOM_TOYS}

DATA_TOYS = {"classifier": ({"steps": 1500}, 0.8), "segmenter": ({"steps": 1500}, 0.8)}
DATA_TOYS |= {"pose": ({"steps": 600}, 0.7), "text": ({"steps": 1200}, 0.8)}
DATA_TOYS |= {"gan": ({"steps": 8000}, 15), "spiral": ({"steps": 2.5e4}, -0.1)}


@pytest.fixture
def flags_of(small, request):
    def flags(name, **overrides):
        if getattr(commands.for_train([f"--flagfile={name}"]), "env", None) == "mypaint":
            request.getfixturevalue("libmypaint")
        return small.flags(name, **overrides)

    return flags


def score_of(name):
    """A GAN without a judge logs a distance, which chooses no checkpoint."""
    return "Frechet Distance" if name.endswith("_gan") else "Validation Score"


def each_of(names, *, quick):
    """The others are slow tests."""
    cases = [pytest.param(n, marks=() if n in quick else pytest.mark.slow) for n in sorted(names)]
    return pytest.mark.parametrize("name", cases)


@each_of(flagfile.shipped(), quick=SIGNALLED)
def test_a_signal_saves_it_and_a_resume_has_all_that_was_saved(name, flags_of, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    flags = flags_of(name, steps=1e9, summary_every=50, **SHORT)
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
    assert runs.rows(second, score_of(name)) and (second / "scores.png").exists()


@pytest.mark.parametrize("name", ON_DATA)
def test_missing_data_is_an_error_that_says_where_to_get_it(name, tmp_path):
    with pytest.raises(InputError, match=r"nowhere: no such file or folder\. .*github\.com"):
        runs.train(tmp_path / "run", f"--flagfile={name}", f"--data={tmp_path}/nowhere")
    assert not (tmp_path / "run").exists()


@each_of(IN_VIZDOOM, quick=LEARNT)
def test_it_learns_to_walk_straight_to_a_pillar(name, flags_of, tmp_path):
    listed = tmp_path / "pillar.json"
    listed.write_text('[{"instruction": "pillar", "targets": ["TallRedColumn"]}]')
    task = {"train_instructions": listed, "difficulty": "easy", "living_reward": -0.1}
    task |= {"steps": 3000, "rollout_steps": 4, "summary_every": 600, "validate_every": 0}
    runs.train(tmp_path / "run", *flags_of(name, **EAGER | task))
    assert float(runs.rows(tmp_path / "run", "Episode Length")[-1]["value"]) < 14  # By chance, 20.


@each_of({*flagfile.shipped()} - {*IN_VIZDOOM}, quick=LEARNT)
def test_it_learns_a_toy_task(name, flags_of, tmp_path):
    settings = commands.for_train([f"--flagfile={name}"])
    toys = WORLD_TOYS.get(getattr(settings, "env", None), TOYS | DATA_TOYS)
    task, goal = (TEXT_TOYS if getattr(settings, "text_length", 0) else toys)[settings.trainer]
    if settings.trainer in DATA_TOYS:
        task = task | {"learning_rate_schedule": "linear", "cutout": 0}
    if getattr(settings, "mean_teacher", False):
        task |= {"teacher_decay": 0.8, "consistency_weight": 0.1, "unlabelled_batch_size": 4}
    quiet = {"validate_every": 1e9, "validation_episodes": 20, "checkpoint_every": 1e9}
    flags = flags_of(name, **EAGER | task | quiet, summary_every=1000)
    runs.train(tmp_path, *flags, "--deterministic")
    score = float(runs.rows(tmp_path, score_of(name))[-1]["value"])
    assert score <= goal if settings.trainer == "gan" else score >= goal
