"""Which checkpoint the commands take, and that no result takes the place of another."""

import json
import shutil

import pytest

from tests.support import runs
from tests.support.probe import ScoredSettings
from tfagents_lab import api
from tfagents_lab.errors import InputError

BEST, LATEST = 40, 80  # Steps, each of which is a tenth as many updates.


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("trained")
    flags = {"workers": 2, "deterministic": True, "keep_checkpoints": 1, "task": "first"}
    api.train(ScoredSettings(run_dir=run_dir, steps=LATEST, best_at=BEST // 10, **flags))
    return run_dir


@pytest.fixture
def run(trained, run_dir):
    return shutil.copytree(trained, run_dir)


def read(path):
    return json.loads(path.read_text())


def test_the_best_is_the_default_and_is_named(run, caplog):
    assert api.evaluate(run)["summary"] == {"updates": 4}
    assert f"step 40 of {run}, the best in validation" in caplog.text
    assert api.predict(run, run / "run.json")[0].read_text() == "after 4"
    assert api.evaluate(run, checkpoint="latest")["step"] == LATEST
    assert "the latest; the best is step 40" in caplog.text


def test_init_from_takes_the_best_and_hands_over_the_assets(run, tmp_path, caplog):
    new = tmp_path / "new"
    flags = {"steps": 10, "learning_rate": 0, "validate_every": 0}
    api.train(ScoredSettings(run_dir=new, init_from=run, **flags))
    name = "variables/network/line/kernel"
    assert (runs.tensors(new)[name] == runs.tensors(run, BEST)[name]).all()
    assert (new / "assets" / "origin.txt").read_text() == "first"
    assert api.evaluate(new)["checkpoint"] == "latest" and "none has a validation" in caplog.text


def test_the_best_of_earlier_rules_is_validated_anew_and_competes(run):
    api.train(ScoredSettings(run_dir=run, steps=140, validation_episodes=3))
    assert runs.saved_steps(run) == [BEST, 140]
    assert api.evaluate(run)["step"] == BEST


def test_the_checkpoint_that_all_chooses_becomes_the_default(run_dir):
    flags = {"workers": 2, "deterministic": True, "checkpoint_every": 20, "validate_every": 1e9}
    api.train(ScoredSettings(run_dir=run_dir, steps=LATEST, best_at=BEST // 10, **flags))
    assert api.evaluate(run_dir)["step"] == LATEST
    assert api.evaluate(run_dir, checkpoint="all")["step"] == BEST
    assert api.evaluate(run_dir)["step"] == BEST


def test_another_runs_checkpoint_is_read_only_on_request(run, tmp_path):
    api.train(ScoredSettings(run_dir=tmp_path / "other", steps=400, workers=2, best_at=40))
    for file in (tmp_path / "other/checkpoints").glob("checkpoint-400.*"):
        shutil.copy(file, run / "checkpoints" / file.name.replace("checkpoint-400", "baseline"))
    assert api.evaluate(run)["step"] == BEST
    assert api.evaluate(run, checkpoint=400)["step"] == 400
    assert api.train(ScoredSettings(run_dir=run, steps=100)).step == 100


def test_a_damaged_best_gives_way_to_the_next(run):
    next(run.glob(f"checkpoints/checkpoint-{BEST}.data*")).write_bytes(b"")
    assert api.evaluate(run)["step"] == LATEST


def test_every_evaluation_is_kept_with_its_conditions(run):
    api.evaluate(run, episodes=3, video=True)
    newest = api.evaluate(run, episodes=5, seed=9, checkpoint="latest", video=True)
    first = read(run / "evaluations/1/evaluation.json")
    assert (first["step"], first["episodes"], first["flags"]["seed"]) == (BEST, 3, "0")
    assert read(run / "evaluation.json") == read(run / "evaluations/2/evaluation.json") == newest
    for folder, updates in ((run / "evaluations/1", 4), (run, 8)):
        assert (folder / "evaluation/table.csv").read_text() == str(updates)
        assert (folder / "videos/walk.gif").read_text() == f"after {updates}"


def test_an_earlier_releases_evaluation_is_kept(run):
    old = {"step": 1, "summary": {}, "tasks": {}}
    (run / "evaluation.json").write_text(json.dumps(old))
    (run / "evaluation").mkdir()
    (run / "evaluation/table.csv").write_text("old")
    api.evaluate(run)
    assert read(run / "evaluations/1/evaluation.json") == old
    assert (run / "evaluations/1/evaluation/table.csv").read_text() == "old"
    assert (run / "evaluation/table.csv").read_text() == "4"


def test_evaluate_changes_no_file_of_the_users(run):
    (run / "evaluation.json").write_text('{"accuracy": 1}')
    with pytest.raises(InputError, match="not an evaluation that tfagents_lab wrote"):
        api.evaluate(run)
    (run / "evaluation.json").unlink()
    api.evaluate(run)
    (run / "evaluation/table.csv").write_text("annotated")
    api.evaluate(run)
    assert (run / "evaluation/table.csv").read_text() == "annotated"


def test_a_video_that_fails_leaves_the_scores(run):
    with (run / "flags.cfg").open("a") as saved:
        saved.write("--fault=video\n")
    with pytest.raises(OSError, match="renderer broke"):
        api.evaluate(run, video=True)
    assert read(run / "evaluation.json")["summary"] == {"updates": 4}


@pytest.mark.parametrize("out", ["run/predictions", "elsewhere"])
def test_earlier_predictions_move_aside(run, tmp_path, out):
    out = tmp_path / out
    for checkpoint in ("best", "best", "latest"):
        written = api.predict(run, run / "run.json", checkpoint=checkpoint, out=out)
    assert written == [out / "run.txt"]
    found = {str(path.relative_to(out)): path.read_text() for path in out.rglob("*.txt")}
    assert found == {"run.txt": "after 8", "earlier/1/run.txt": "after 4"}


def test_predict_writes_nothing_if_a_users_file_is_in_the_way(run, tmp_path):
    (out := tmp_path / "mine").mkdir()
    (out / "flags.txt").write_text("mine")
    with pytest.raises(InputError, match=r"flags\.txt would be overwritten"):
        api.predict(run, [run / "run.json", run / "flags.cfg"], out=out)
    assert [(path.name, path.read_text()) for path in out.iterdir()] == [("flags.txt", "mine")]
