import json
import shutil

import pytest

from tests.support import runs
from tfagents_lab.errors import InputError, RunError
from tfagents_lab.runtime.storage.checkpoints import Checkpoints
from tfagents_lab.runtime.storage.folder import RunFolder


@pytest.mark.parametrize("optimizer", ["rmsprop", "amsgrad"])
def test_a_resumed_and_moved_run_equals_an_unbroken_one(train, tmp_path, optimizer):
    flags = {"optimizer": optimizer, "learning_rate_schedule": "linear,over=200"}
    flags["momentum"] = 0.5 * (optimizer == "rmsprop")
    train(run_dir=tmp_path / "whole", **flags)
    train(run_dir=tmp_path / "half", steps=100, **flags)
    moved = (tmp_path / "half").rename(tmp_path / "moved [1]*")
    assert train(run_dir=moved, **flags).step == 200
    moved = moved.rename(tmp_path / "plain")
    assert not runs.differing(runs.tensors(tmp_path / "whole"), runs.tensors(moved))
    rates = [float(row["value"]) for row in runs.rows(moved, "Learning Rate")]
    assert rates == pytest.approx([7e-4 * (1 - step / 200) for step in range(0, 200, 20)])


def test_the_folder_says_what_it_is_and_not_where(train, run_dir):
    train()
    record = runs.record(run_dir)
    assert (record["format_version"], record["status"], record["step"]) == (1, "finished", 200)
    assert {"tensorflow", "keras"} <= set(record["versions"])
    files = [path for path in run_dir.rglob("*") if path.is_file()]
    assert not [path for path in files if str(run_dir).encode() in path.read_bytes()]


def test_a_finished_run_trains_no_further_and_says_so(train, run_dir, caplog):
    train()
    before = runs.rows(run_dir)
    assert train(threads=1, op_threads=2).step == 200
    assert "already finished, at step 200" in caplog.text
    with pytest.raises(InputError, match="nothing would be trained, though --seed is now 1"):
        train(seed=1, resume=True)
    assert runs.rows(run_dir) == before


def test_a_kill_in_the_middle_of_the_first_save_leaves_a_folder_that_runs(train, run_dir, caplog):
    (run_dir / "checkpoints").mkdir(parents=True)
    RunFolder(run_dir).write_record("running", 0, {})
    (run_dir / "checkpoints" / "checkpoint-20.data-00000-of-00001").write_bytes(b"no index yet")
    assert train().finished and "damaged" not in caplog.text


def test_a_reader_keeps_up_with_a_run_that_prunes(train, run_dir, caplog):
    train(keep_checkpoints=1, validate_every=0)
    reader = Checkpoints(run_dir / "checkpoints")
    train(keep_checkpoints=1, validate_every=0, steps=400)
    assert reader.load_latest().step == 400 and "damaged" not in caplog.text


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({}, {"size": 5}, r"line/kernel has shape \(3, 1\), but this run's has \(5, 1\)"),
        ({}, {"extra_layer": True}, "lacks the variable .*extra/kernel"),
        ({"extra_layer": True}, {"extra_layer": False}, "holds .*extra.*, which this run lacks"),
        ({}, {"optimizer": "adam"}, "lacks the variable optimizer/"),
    ],
)
def test_a_checkpoint_that_does_not_fit_is_refused_by_name(train, run_dir, first, second, message):
    train(**first)
    flags = (run_dir / "flags.cfg").read_text()
    with pytest.raises(InputError, match=message):
        train(steps=400, resume=True, **second)
    assert (run_dir / "flags.cfg").read_text() == flags


def test_other_workers_restart_with_a_warning_and_keep_the_rest(train, run_dir, caplog):
    train()
    assert train(workers=3, steps=230).step == 230
    assert "The workers restart" in caplog.text and "--workers is now 3" in caplog.text
    assert runs.tensors(run_dir)["variables/updates"] == 23


def test_resume_from_branches_off_and_leaves_its_source_alone(train, run_dir, tmp_path):
    train()
    before, branch = runs.rows(run_dir), tmp_path / "branch"
    train(run_dir=branch, resume_from=run_dir / "checkpoints" / "checkpoint-60")
    assert runs.saved_steps(branch)[0] == 60
    assert not runs.differing(runs.tensors(run_dir), runs.tensors(branch))
    assert runs.rows(run_dir) == before
    with pytest.raises(InputError, match="needs a new --run_dir"):
        train(steps=400, resume_from=branch)
    with pytest.raises(InputError, match="no checkpoint is there"):
        train(run_dir=tmp_path / "new", resume_from=run_dir / "checkpoints" / "checkpoint-61")
    assert not (tmp_path / "new").exists()


def test_the_step_is_read_from_inside_a_checkpoint(train, run_dir, caplog):
    train()
    for file in (run_dir / "checkpoints").glob("checkpoint-20.*"):
        file.rename(file.with_name(file.name.replace("-20.", "-9000.")))
    train(steps=220)
    assert "resuming at step 200" in caplog.text


def test_the_newest_are_kept_and_the_best_besides(train, run_dir):
    train(best_at=6, keep_checkpoints=2)
    assert runs.saved_steps(run_dir) == [60, 180, 200]
    train(best_at=6, keep_checkpoints=2, steps=400)
    assert runs.saved_steps(run_dir) == [60, 360, 400]


def flip_a_byte(path):
    data = path.read_bytes()
    path.write_bytes(data[:40] + bytes([data[40] ^ 255]) + data[41:])


@pytest.mark.parametrize("pattern", ["index", "data*"])
@pytest.mark.parametrize(
    "damage",
    [flip_a_byte, lambda path: path.write_bytes(path.read_bytes()[:9]), lambda path: path.unlink()],
    ids=["flipped", "cut", "missing"],
)
def test_a_damaged_checkpoint_is_passed_over_with_a_warning(
    train, run_dir, caplog, damage, pattern
):
    train()
    expected = runs.tensors(run_dir)
    damage(next((run_dir / "checkpoints").glob(f"checkpoint-200.{pattern}")))
    train()
    assert "saved step 200, but that is lost" in caplog.text and "at step 180" in caplog.text
    assert not runs.differing(runs.tensors(run_dir), expected)


def test_a_run_whose_checkpoints_are_all_lost_never_starts_afresh(train, run_dir):
    train()
    before = runs.rows(run_dir)
    for index in (run_dir / "checkpoints").glob("*.index"):
        index.write_bytes(b"")
    with pytest.raises(InputError, match=r"No checkpoint in .* can be loaded"):
        train(steps=400)
    shutil.rmtree(run_dir / "checkpoints")
    with pytest.raises(InputError, match="its checkpoints are gone"):
        train(steps=400)
    assert runs.rows(run_dir) == before


def test_a_failed_save_names_its_path_and_keeps_the_earlier_ones(train, run_dir):
    train(keep_checkpoints=1, validate_every=0)
    obstacle = run_dir / "checkpoints" / ".partial"
    obstacle.touch()
    with pytest.raises(RunError, match=r"Cannot write .*checkpoint-240: File exists"):
        train(steps=400, keep_checkpoints=1, validate_every=0)
    assert (runs.record(run_dir)["status"], runs.saved_steps(run_dir)) == ("failed", [200])
    obstacle.unlink()
    assert train(steps=400).finished


def test_a_newer_format_is_refused(train, run_dir):
    train()
    (run_dir / "run.json").write_text(json.dumps(runs.record(run_dir) | {"format_version": 2}))
    with pytest.raises(InputError, match="format version 2"):
        train(steps=400)
