import json

import numpy as np
import pytest
from PIL import Image

from tests.support import datasets, runs
from tfagents_lab import api
from tfagents_lab.errors import InputError

ONCE = ["--validate_every=1e9", "--checkpoint_every=1e9", "--deterministic"]


@pytest.fixture
def gan(toy_flags):
    return lambda run_dir, *flags: runs.train(
        run_dir, "--trainer=gan", *toy_flags("gan"), *ONCE, *flags
    )


@pytest.mark.parametrize(
    "flags",
    [
        ["--loss=jsd", "--updates=simultaneous", "--network=mlp"],
        ["--loss=wgan", "--weight_clip=0.1", "--discriminator_updates=2"],
        ["--loss=wgangp", "--l2_penalty=1e-4"],
    ],
    ids=lambda flags: flags[0],
)
def test_each_game_brings_samples_near_the_data(flags, gan, tmp_path):
    gan(
        tmp_path,
        *flags,
        "--steps=4800",
        "--learning_rate=4e-3",
        "--learning_rate_schedule=linear",
        "--test_after_train",
    )
    summary = json.loads((tmp_path / "evaluation.json").read_text())["summary"]
    assert summary["pixel_frechet"] < 0.4 * summary["untrained_pixel_frechet"]
    assert {"Real Score", "Fake Score"} <= set(runs.board(tmp_path).Tags()["scalars"])
    assert runs.board(tmp_path).Tags()["images"] == ["Samples"]
    assert (tmp_path / "samples" / "samples-4800.png").exists()


def test_a_gan_resumes_exactly_and_only_alternation_sees_the_new_discriminator(gan, tmp_path):
    flags = ["--network=mlp", "--validate_every=0", "--checkpoint_every=16"]
    flags.append("--learning_rate_schedule=constant")  # A decay would follow the budget.
    for name, steps in [("whole", 48), ("parts", 16), ("parts", 48)]:
        gan(tmp_path / name, *flags, f"--steps={steps}")
    assert not runs.differing(runs.tensors(tmp_path / "whole"), runs.tensors(tmp_path / "parts"))
    gan(tmp_path / "beside", *flags, "--steps=16", "--updates=simultaneous")
    changed = runs.differing(
        runs.tensors(tmp_path / "whole", 16), runs.tensors(tmp_path / "beside")
    )
    assert changed and not any("discriminator" in name for name in changed)


def test_without_a_judge_the_latest_checkpoint_is_used(gan, tmp_path):
    gan(tmp_path, "--network=mlp", "--steps=48", "--validate_every=16", "--checkpoint_every=16")
    assert len(runs.rows(tmp_path, "Frechet Distance")) == 3
    assert not runs.rows(tmp_path, "Validation Score")
    assert runs.evaluate(tmp_path)["step"] == 48


@pytest.mark.slow
def test_a_classifiers_run_judges_the_samples(gan, toy_flags, tmp_path):
    judge = ["--trainer=classifier", *toy_flags("classifier"), "--train_only=network/head"]
    runs.train(tmp_path / "judge", *judge, "--steps=16", "--validate_every=0")
    gan(tmp_path / "run", "--steps=16")
    report = runs.evaluate(tmp_path / "run", f"--judge={tmp_path}/judge")
    assert sum(
        report["tasks"][name]["share"] for name in ("across", "down", "plain")
    ) == pytest.approx(1)
    assert report["summary"].keys() == {
        "frechet",
        "gaussian_frechet",
        "untrained_frechet",
        "least_share",
    }
    with pytest.raises(InputError, match="expected a run of --trainer=classifier"):
        runs.evaluate(tmp_path / "run", f"--judge={tmp_path}/run")


@pytest.mark.parametrize(
    "flags",
    [["--reward=l2", "--noreward_each_stroke"], ["--reward=dcgan"], ["--reward=wgangp"]],
    ids=lambda flags: flags[0],
)
def test_each_reward_teaches_the_toy_pattern_without_a_target(flags, tmp_path):
    runs.train(tmp_path, "--flagfile=toy_spiral", "--noconditional", *flags, *ONCE, "--steps=15000")
    assert float(runs.rows(tmp_path, "L2")[-1]["value"]) < 0.02  # A blank canvas has 0.33.


@pytest.mark.usefixtures("libmypaint")
def test_a_painter_resumes_exactly_and_is_filmed_and_used(toy_flags, tmp_path):
    flags = [
        "--trainer=spiral",
        *toy_flags("spiral"),
        *ONCE,
        "--reward=wgangp",
        "--validate_every=0",
    ]
    for name, steps in [("whole", 192), ("parts", 64), ("parts", 192)]:
        runs.train(run := tmp_path / name, *flags, f"--steps={steps}")
    assert not runs.differing(runs.tensors(tmp_path / "whole"), runs.tensors(run))
    summary = runs.evaluate(run, "--video", "--episodes=3", "--evaluation_temperature=1")["summary"]
    assert summary.keys() == {"l2", "blank_l2", "mean_picture_l2"}
    assert Image.open(run / "videos" / "paintings.gif").n_frames > 1

    wide = datasets.save(tmp_path / "mine.png", np.eye(10, 50, dtype="uint8") * np.uint8(255))
    picture, strokes = api.predict(run, wide, evaluation_temperature=1)
    moves = json.loads(strokes.read_text())["strokes"]
    assert len(moves) == 1 + 4 and moves[0] == {"x": 2, "y": 2, "draw": False}
    for move in (each for each in moves if each["draw"]):
        assert Image.open(picture).getpixel((move["x"], move["y"])) < 128
    assert any(move["draw"] for move in moves)
    with pytest.raises(InputError, match=r"misspelt\.myb"):
        api.predict(run, wide, brush=tmp_path / "misspelt.myb")


@pytest.mark.slow
def test_samples_and_exports_are_those_of_the_generators_average(gan, tmp_path):
    flags = ["--generator_average=0.9", "--dense_units=8", "--learning_rate=0.05"]
    gan(tmp_path, *flags, "--steps=32", "--checkpoint_every=16")
    first, second = (runs.tensors(tmp_path, step) for step in (16, 32))
    mean = (
        first["variables/network/hidden/kernel"] + second["variables/network/hidden/kernel"]
    ) / 2
    np.testing.assert_allclose(
        api.load(tmp_path).network.get_layer("hidden").kernel, mean, atol=1e-6
    )
    averaged = runs.evaluate(tmp_path)["summary"]
    gan(tmp_path / "plain", *flags[1:], "--generator_average=0", "--steps=32")
    plain = runs.evaluate(tmp_path / "plain")["summary"]
    assert averaged["untrained_pixel_frechet"] == plain["untrained_pixel_frechet"]
    assert averaged["pixel_frechet"] != plain["pixel_frechet"]
