import csv
import json
import shutil

import nibabel
import numpy as np
import pytest
from PIL import Image

from tests.support import datasets, processes, runs
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.networks import pretrained

ONCE = ["--validate_every=1e9", "--checkpoint_every=1e9", "--learning_rate=1e-2"]
ALBERT = "hf://albert/albert-base-v2"


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def train(toy_flags):
    def run(trainer, run_dir, *flags):
        return runs.train(run_dir, f"--trainer={trainer}", *toy_flags(trainer), *ONCE, *flags)

    return run


@pytest.mark.parametrize(
    ("trainer", "flags"),
    [
        ("text", ["--token_dropout=0.2", "--learning_rate_schedule=constant"]),
        (
            "segmenter",
            ["--mean_teacher", "--consistency_ramp=0", "--flip", "--noise=0.2", "--workers=2"],
        ),
    ],
)
def test_a_resume_in_mid_epoch_is_exact(trainer, flags, train, tmp_path):
    train(trainer, tmp_path / "whole", *flags, "--steps=160")
    for steps in (48, 160):
        train(trainer, tmp_path / "parts", *flags, f"--steps={steps}")
    assert not runs.differing(runs.tensors(tmp_path / "whole"), runs.tensors(tmp_path / "parts"))


def test_epochs_set_the_budget_and_the_decay(train, tmp_path):
    flags = ["--steps=8", "--epochs=2.5", "--epoch_decay=0.5", "--summary_every=8"]
    assert train("segmenter", tmp_path, *flags).step == 40  # 16 of the 20 images train.
    rates = [float(row["value"]) for row in runs.rows(tmp_path, "Learning Rate")]
    assert rates == pytest.approx([0.01, 0.01, 0.005, 0.005, 0.0025])
    with pytest.raises(InputError, match="Raise --epochs"):
        runs.train(tmp_path, "--jitter=0.1", "--resume")
    assert commands.for_train([f"--run_dir={tmp_path}", "--steps=99"]).epochs is None
    with pytest.raises(InputError, match="unknown flag --test_episodes"):
        runs.train(tmp_path, "--test_episodes=3")


def test_the_teacher_averages_weights_and_statistics(train, tmp_path):
    flags = ["--mean_teacher", "--teacher_decay=0.6", "--steps=24", "--checkpoint_every=8"]
    train("segmenter", tmp_path, *flags)
    saves = [runs.tensors(tmp_path, step) for step in (8, 16, 24)]
    for name in ("network/head/kernel", "network/down_0_norm_0/moving_mean"):
        student = [save[f"variables/{name}"] for save in saves]
        teacher = [save[f"variables/target/{name.replace('/', '_')}"] for save in saves]
        wanted = [student[0], (student[0] + student[1]) / 2, 0.6 * teacher[1] + 0.4 * student[2]]
        np.testing.assert_allclose(teacher, wanted, atol=1e-6)
    summary = runs.evaluate(tmp_path)["summary"]
    assert summary["loss"] != summary["student_loss"] and "student_dice" in summary


def test_a_loss_that_is_not_finite_reaches_no_checkpoint(train, tmp_path):
    with pytest.raises(RunError, match="not finite"):
        train("segmenter", tmp_path, "--learning_rate=1e30", "--checkpoint_every=8")
    assert all(np.isfinite(each).all() for each in runs.tensors(tmp_path).values())


def test_a_classifier_is_scored_calibrated_and_used(train, tmp_path):
    run, extra = tmp_path / "run", datasets.class_folders(tmp_path / "extra", 6)
    teacher = ["--mean_teacher", f"--unlabelled_data={extra}", "--unlabelled_batch_size=4"]
    train(
        "classifier",
        run,
        "--steps=1200",
        "--learning_rate_schedule=linear",
        "--teacher_decay=0.8",
        *teacher,
        "--test_after_train",
    )
    report = json.loads((run / "evaluation.json").read_text())
    assert min(report["summary"][name] for name in ("top1", "top5", "student_top1")) > 0.8
    assert {"ece", "uncalibrated_ece", "temperature"} <= report["summary"].keys()
    right = int(table(run / "evaluation" / "confusion.csv")[1]["down"])
    assert right == 3 * report["tasks"]["down"]["recall"]
    assert runs.board(run).Tags()["images"] == ["Confusion"]
    for task in ("training", "validation"):
        assert {"Loss", "Top-1"} <= set(runs.board(run, task).Tags()["scalars"])

    colour = np.dstack([datasets.stripes(2)[0][1].repeat(3, axis=0)] * 3)
    photo = datasets.save(tmp_path / "new photo.BMP", colour)
    (written,) = api.predict(run, [photo, extra / "across"])
    assert [row["label"] for row in table(written)] == ["down", "across", "across"]


def test_a_text_run_predicts_at_its_temperature_without_its_data(train, tmp_path):
    data = datasets.sentences(tmp_path / "data.csv", 300)
    (held_out := tmp_path / "held_out.csv").write_text(  # With one error, to calibrate on.
        "text,label\n" + "my my fig,fruit\n" * 5 + "my my fig,sea\n"
    )
    flags = [f"--validation_data={held_out}", "--validate_every=1e9", "--learning_rate=3e-3"]
    train("text", tmp_path / "run", f"--data={data}", "--epochs=4", *flags)
    summary = runs.evaluate(tmp_path / "run")["summary"]
    assert summary["macro_f1"] > 0.8 and summary["temperature"] != 1
    assert summary["ece"] != summary["uncalibrated_ece"]
    scored = table(tmp_path / "run" / "evaluation" / "predictions.csv")[0]
    with pytest.raises(InputError, match="takes no --episodes"):
        runs.evaluate(tmp_path / "run", "--episodes=3")
    with pytest.raises(InputError, match="makes no videos"):
        runs.evaluate(tmp_path / "run", "--video")
    assert len(list((tmp_path / "run" / "evaluations").iterdir())) == 1

    data.unlink()
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    (tmp_path / "new.txt").write_text(f"{scored['text']}\n=the DRILL\n")
    result = processes.run("predict", "new.txt", "--run_dir", moved, "--out=out", cwd=tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    same, other = table(tmp_path / "out" / "predictions.csv")
    assert float(same["probability"]) == pytest.approx(float(scored["probability"]), abs=1e-4)
    assert (other["text"], other["label"]) == ("'=the DRILL", "'=tools")


@pytest.mark.slow
def test_pretrained_albert_starts_from_what_it_knows(train, tmp_path):
    try:
        folder = pretrained.fetch(ALBERT, "spiece.model").parent
    except InputError:
        pytest.skip("ALBERT cannot be downloaded.")
    flags = [f"--pretrained={ALBERT}", "--width=128", "--train_only=network/head", "--steps=8"]
    train("text", tmp_path, *flags, "--validation_share=0")
    assert (tmp_path / "assets/tokenizer.model").read_bytes() == (
        folder / "spiece.model"
    ).read_bytes()
    settings, _ = commands.for_evaluate([f"--run_dir={tmp_path}"])
    trainer = runs.evaluation.load(settings, "latest")[0]
    tokens = trainer.dataset.tokenizer.encode("I lost my Card!", 16)
    features = trainer.network.get_layer("backbone")(tokens[None])
    # From KerasHub's AlbertBackbone, and the model's tokenizer.json.
    assert tokens.tolist() == [2, 31, 529, 51, 2056, 187, 3]
    np.testing.assert_allclose(features[0, :4], [0.0315, 0.1610, 0.0907, -0.3088], atol=1e-3)


def test_a_segmenter_beats_the_threshold_and_writes_masks(train, tmp_path):
    train("segmenter", tmp_path / "run", "--steps=1000")
    summary = runs.evaluate(tmp_path / "run")["summary"]
    assert summary["dice"] > 0.85 > summary["threshold_dice"]
    assert runs.board(tmp_path / "run").Tags()["images"] == ["Truth and Prediction"]

    new = datasets.masked_images(tmp_path / "new", 1)
    shutil.copy(new / "images" / "0.png", new / "images" / "0.tif")
    written = api.predict(tmp_path / "run", new / "images")
    assert [path.name for path in written[::2]] == ["0.png_mask.png", "0.tif_mask.png"]
    ours, true = (np.asarray(Image.open(path)) for path in (written[0], new / "masks" / "0.png"))
    assert (ours == true).mean() > 0.93


@pytest.mark.slow
def test_a_3d_segmenter_learns_generated_volumes(tmp_path):
    data = datasets.masked_volumes(tmp_path / "data")
    sizes = ["--filters=6,8", "--patch_size=12,12,12", "--batch_size=4", "--steps=400", "--flip"]
    runs.train(tmp_path / "run", "--trainer=segmenter", f"--data={data}", *sizes, *ONCE)
    summary = runs.evaluate(tmp_path / "run")["summary"]
    assert summary["dice"] > 0.85 > summary["threshold_dice"]
    ours = nibabel.load(api.predict(tmp_path / "run", data / "imagesTr" / "0.nii.gz")[0])
    true = nibabel.load(data / "labelsTr" / "0.nii.gz")
    assert (ours.affine == true.affine).all() and (
        ours.get_fdata() == true.get_fdata()
    ).mean() > 0.98


def test_a_pose_run_finds_points_in_a_new_image_from_both_views(train, tmp_path):
    train(
        "pose", tmp_path / "run", "--steps=500", "--flip", "--flip_pairs=none", "--test_after_train"
    )
    report = json.loads((tmp_path / "run" / "evaluation.json").read_text())
    assert report["summary"]["pck"] > 0.8 and list(report["tasks"]) == ["red", "green"]
    assert len(table(tmp_path / "run" / "evaluation" / "keypoints.csv")) == 2 + 4

    levels = np.zeros((200, 160, 3), "uint8")
    levels[141:160, 21:40, 0] = levels[41:60, 111:130, 1] = 255
    sheet, overlay = api.predict(tmp_path / "run", datasets.save(tmp_path / "new.png", levels))
    found = np.array(sheet.read_text().splitlines()[3].split(",")[1:], float).reshape(2, 3)
    np.testing.assert_allclose(found[:, :2], [[30, 150], [120, 50]], atol=10)
    assert Image.open(overlay).size == (160, 200)
