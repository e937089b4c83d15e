import json
import os
import signal

import numpy as np
import pytest
from PIL import Image

from tests.support import processes, runs
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError

SMALL = ["--env=grounding", "--difficulty=easy", "--image_size=18,32", "--filters=16"]
SMALL += ["--kernels=4", "--strides=2", "--gru_units=8", "--width=32", "--lstm_units=16"]
SMALL += ["--workers=1", "--envs_per_worker=4", "--rollout_steps=4", "--optimizer=adam"]
SMALL += ["--bearing_maps=4", "--validate_every=1e9", "--validation_episodes=2"]


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A run that has learnt to tell two pillars apart by their words."""
    folder = tmp_path_factory.mktemp("taught")
    lists = {
        "train": {"red pillar": ["TallRedColumn"], "green pillar": ["TallGreenColumn"]},
        "test": {"pillar red": ["TallRedColumn"], "green": ["TallGreenColumn"]},
    }
    flags = ["--trainer=dagger", "--steps=8000", "--learning_rate=1e-2", "--validation_episodes=20"]
    flags += ["--diffidence=300", "--learning_rate_schedule=linear"]
    for name, meanings in lists.items():
        entries = [{"instruction": text, "targets": each} for text, each in meanings.items()]
        (folder / f"{name}.json").write_text(json.dumps(entries))
        flags.append(f"--{name}_instructions={folder / name}.json")
    runs.train(folder / "run", *SMALL, *flags)
    return folder / "run"


@pytest.mark.slow
def test_what_the_expert_taught_is_evaluated_filmed_loaded_and_continued(taught, tmp_path):
    report = runs.evaluate(taught, "--episodes=16", "--video")
    splits = "", "-unseen", "-novel", "-shuffled"
    assert list(report["tasks"]) == [d + s for d in ("easy", "medium", "hard") for s in splits]
    summary = report["summary"]
    assert summary["success"] == report["tasks"]["easy"]["success"] > 0.6
    assert summary["shuffled_success"] < summary["success"] - 0.2
    assert Image.open(taught / "videos" / "easy-novel.gif").n_frames > 12

    tasks = runs.evaluate(taught, "--episodes=1", "--instruction=Red pillar!")["tasks"]
    assert list(tasks) == ["easy-red_pillar", "medium-red_pillar", "hard-red_pillar"]
    with pytest.raises(InputError, match="vocabulary is: green pillar red"):
        runs.evaluate(taught, "--instruction=blue pillar")

    agent = api.load(taught)
    with agent.make_env() as env:
        assert agent.act(env.reset(seed=0)[0]) in env.action_space

    more = [f"--init_from={taught}", f"--train_instructions={taught.parent / 'train.json'}"]
    more += ["--steps=16", "--validation_episodes=20", "--train_only=network/critic"]
    runs.train(tmp_path, *SMALL, "--trainer=ppo", "--minibatch_size=16", *more)
    before, after = (runs.rows(each, "Validation Score")[-1] for each in (taught, tmp_path))
    assert before["value"] == after["value"]


def test_words_keep_their_embeddings_under_another_vocabulary(tmp_path):
    def embeddings(name, instructions, *flags):
        kinds = ["TallGreenColumn"], ["TallRedColumn"]
        pairs = zip(instructions, kinds, strict=True)
        listed = tmp_path / f"{name}.json"
        listed.write_text(json.dumps([{"instruction": text, "targets": t} for text, t in pairs]))
        flags += "--trainer=a3c", "--steps=1", "--train_only=network/critic", "--validate_every=0"
        runs.train(tmp_path / name, *SMALL, *flags, f"--train_instructions={listed}")
        return runs.tensors(tmp_path / name)["variables/network/words/embeddings"]

    old = embeddings("old", ["green pillar", "red pillar"], "--seed=1")
    new = embeddings("new", ["green", "a pillar"], f"--init_from={tmp_path / 'old'}")
    np.testing.assert_array_equal(new[2:4], old[1:3])  # "green" and "pillar", now after "a".
    assert not np.array_equal(new[1], old[1])


def test_one_instruction_is_refused_in_training(tmp_path):
    with pytest.raises(InputError, match="--instruction is for evaluate"):
        runs.train(tmp_path, *SMALL, "--trainer=a3c", "--instruction=red pillar")


@pytest.mark.parametrize("trainer", ["a3c", "dagger"])
def test_the_auto_encoder_learns_and_tensorboard_shows_it(trainer, tmp_path):
    flags = [f"--trainer={trainer}", "--auto_encoder", "--steps=1000", "--summary_every=200"]
    runs.train(tmp_path, *SMALL, *flags, "--learning_rate=3e-3", "--reconstruction_weight=100")
    losses = [float(row["value"]) for row in runs.rows(tmp_path, "Reconstruction Loss")]
    assert losses[-1] < 0.6 * losses[0]
    (event,) = runs.board(tmp_path).Images("Reconstructions")
    assert (event.height, event.width) == (2 * 18, 2 * 32)


@pytest.mark.parametrize("ending", ["Ctrl+C", "kill", "crash"])
def test_no_engine_outlives_a_run_and_a_crashed_one_is_named(ending, tmp_path):
    flags = [*SMALL, "--trainer=a3c", "--envs_per_worker=2", "--summary_every=8", "--steps=1e9"]
    with processes.started("train", *flags, f"--run_dir={tmp_path}") as live:
        live.wait_until(lambda: runs.logged_step(tmp_path))
        family = processes.descendants(live.process.pid)
        engines = [pid for pid, name in family.items() if name == "vizdoom"]
        assert len(engines) == 2
        if ending == "crash":
            os.kill(engines[0], signal.SIGKILL)
            assert live.process.wait(timeout=30) == 1
            assert "The ViZDoom engine failed" in live.output and "worker 0" in live.output
        elif ending == "kill":
            live.stop(signal.SIGKILL)
        else:
            assert live.stop(signal.SIGINT, group=True) == 130 and "Traceback" not in live.output
    assert not processes.survivors(family)
    assert runs.saved_steps(tmp_path) or ending == "kill"


def test_a_summed_loss_has_the_gradient_of_the_mean_times_the_steps(tmp_path):
    flags = ["--trainer=a3c", "--env=CartPole-v1", "--workers=1", "--envs_per_worker=2"]
    flags += ["--rollout_steps=5", "--steps=1", "--validate_every=0"]
    norms = []
    for reduction in ("mean", "sum"):
        runs.train(tmp_path / reduction, *flags, f"--loss_reduction={reduction}")
        norms.append(float(runs.rows(tmp_path / reduction, "Gradient Norm")[0]["value"]))
    assert np.isclose(norms[1], 10 * norms[0], rtol=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--flagfile=cartpole_a3c --auto_encoder", "does not apply to --env=CartPole"),
        ("--flagfile=grounding_a3c --frame_stack=4", "does not apply to --env=grounding"),
        ("--flagfile=grounding_a3c --reconstruction_weight=2", "without --auto_encoder"),
        ("--flagfile=grounding_a3c --image_size=64", "a height and a width"),
        ("--flagfile=grounding_a3c --fusion=concatenation", "--bearing_maps=0"),
        ("--trainer=dqn --env=grounding", "needs memory"),
        ("--flagfile=grounding_a3c --filters=8", "one number a convolution"),
    ],
)
def test_flags_that_do_not_fit_are_refused(flags, message):
    with pytest.raises(InputError, match=message):
        commands.for_train(flags.split())
