import csv
import json
import shutil
import signal
from pathlib import Path

import pytest
from tensorboard.plugins.hparams import metadata

from tests.support import processes, runs
from tfagents_lab.config import commands, sweep
from tfagents_lab.config.sweep import Range
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import experiments
from tfagents_lab.runtime.signals import Stop
from tfagents_lab.studies import search, sweeping
from tfagents_lab.studies.trials import Trials

CARTPOLE = "--flagfile=cartpole_ppo"


def test_a_grid_survives_ctrl_c_and_a_failed_run_and_resumes(tmp_path):
    flags = [processes.PROBE, "--steps=2000", "--workers=2", "--pause=0.02", "--parallel=2"]
    flags += ['--grid=fault="",raise', "--seeds=3", f"--sweep_dir={tmp_path}"]
    good = tmp_path / "fault=,seed=3"
    with processes.started("sweep", *flags) as live:
        live.wait_until(lambda: runs.logged_step(good))
        family = processes.descendants(live.process.pid)
        assert live.stop(signal.SIGINT, group=True, timeout=20) == 130
    assert runs.record(good)["status"] == "interrupted" and not processes.survivors(family)

    result = processes.run("sweep", *flags)
    assert result.returncode == 1 and "simulator broke" in result.stderr
    assert runs.record(good)["status"] == "finished"
    assert "resuming at step" in (tmp_path / "logs" / f"{good.name}.log").read_text()
    table = list(csv.reader((tmp_path / "trials.csv").read_text("utf-8-sig").splitlines()))
    assert table[1] == ["", table[1][1], "finished", good.name] and float(table[1][1])
    assert table[2][:3] == ["raise", "", "failed"]
    with pytest.raises(InputError, match="was trained with --size=3"):
        Trials(sweep.parse([*flags, "--steps=3000", "--size=4"]))
    assert [t.jobs[0].is_done() for t in Trials(sweep.parse(flags)).all] == [True, False]
    assert not Trials(sweep.parse([*flags, "--steps=3000"])).all[0].jobs[0].is_done()

    content = runs.board(good).PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
    assert metadata.parse_session_start_info_plugin_data(content).hparams["seed"].number_value == 3


@pytest.mark.slow
def test_a_search_keeps_its_trials_and_refuses_other_ranges(tmp_path):
    flags = [processes.PROBE, "--steps=20", "--trials=2", f"--sweep_dir={tmp_path}"]
    ranges = ["--search=learning_rate=log:1e-4..1e-2", "--search=best_at=0..9"]
    result = processes.run("sweep", *flags, *ranges)
    assert result.returncode == 0, result.stderr
    points = json.loads((tmp_path / "search.json").read_text())["trials"]
    assert (
        f"--best_at={points[1]['best_at']}\n" in (tmp_path / "trial=1,seed=0/flags.cfg").read_text()
    )
    again = processes.run("sweep", *flags, *ranges)
    assert again.returncode == 0 and "Started" not in again.stdout
    assert "another search" in processes.run("sweep", *flags, ranges[0]).stderr


def test_a_search_closes_in_on_the_best():
    axes, tried = {"x": Range(0.0, 1.0, log=False), "kind": ("a", "b")}, []
    for _ in range(40):
        point = search.suggest(axes, tried)
        tried.append((point, -abs(float(point["x"]) - 0.8) - (point["kind"] == "a")))
    assert sorted(score for _, score in tried[-15:])[7] > -0.3  # At random, about -0.8.


def test_a_setting_has_one_folder_however_it_is_typed():
    def first_job(*flags):
        return Trials(sweep.parse(["--steps=7", *flags])).all[0].jobs[0]

    one = first_job(CARTPOLE, "--grid=hidden=8", "--grid=discount=0.90")
    assert one.folder.path.name == "discount=0.9,hidden=8,seed=0"
    assert commands.for_train(first_job("--grid=flagfile=cartpole_dqn").arguments).steps == 7


def test_names_stay_inside_the_folder_and_apart(tmp_path):
    values = ",".join(["../up", "a/b", "x" * 300 + "1", "x" * 300 + "2"])
    plan = sweep.parse([processes.PROBE, f"--grid=task={values}", f"--sweep_dir={tmp_path}"])
    paths = {trial.jobs[0].folder.path for trial in Trials(plan).all}
    assert len(paths) == 4 and all(p.parent == tmp_path and len(p.name) < 255 for p in paths)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--grid=discont=0.9"], "Did you mean --discount"),
        (["--grid=discount=0.9,7"], "--discount=7"),
        (["--grid=discount"], "its values"),
        (["--grid=discount=0.1..0.9"], "needs --search"),
        (["--search=discount=0.5..2"], "--discount=2"),
        (["--search=discount=log:0..1"], "above 0"),
        (["--grid=seed=1,2"], "Use --seeds"),
        (["--run_dir=a"], "Use --sweep_dir"),
        (["--resume"], "takes no --resume"),
        (["--grid=hidden=64,64"], "double quotes"),
        (["--search=hidden=1.2..1.8"], "no whole number"),
        (["--search=discount=0.9,0.1..0.2"], "--discount=0.1..0.2"),
        (["--seeds=1,1"], "different numbers"),
        (["--trials=3"], "for a --search"),
        (["--search=discount=0..1", "--trials=9999", "--seeds=0,1"], "at most 10,000"),
    ],
)
def test_bad_flags_are_refused_before_any_run(flags, message):
    with pytest.raises(InputError, match=message):
        Trials(sweep.parse([CARTPOLE, *flags]))


@pytest.mark.parametrize("name", ["trials.csv", "logs/seed=0.log", "events.out.tfevents.0"])
def test_a_users_file_keeps_a_sweep_out_of_its_folder(tmp_path, name):
    plan = sweep.parse([processes.PROBE, f"--sweep_dir={tmp_path}"])
    (tmp_path / "logs").mkdir()
    (tmp_path / name).write_text("patient,dose\n")
    with pytest.raises(InputError, match="is not a sweep's"):
        sweeping.run(plan, Stop())
    assert (tmp_path / name).read_text() == "patient,dose\n"


def test_a_sweep_of_an_earlier_release_goes_on(tmp_path):
    stored = Path(__file__).parents[1] / "released" / "format_1" / "early_dqn"
    shutil.copytree(stored, tmp_path / "seed=0")
    (tmp_path / "trials.csv").write_text("score,status,first_run\n9.0,finished,seed=0\n")
    flags = ["--trainer=dqn", "--env=CartPole-v1", f"--sweep_dir={tmp_path}"]
    assert Trials(sweep.parse(flags)).all[0].jobs[0].is_done()
    job = Trials(sweep.parse([*flags, "--steps=128"])).all[0].jobs[0]
    assert not job.is_done()
    experiments.check(commands.for_train(job.arguments))
    with pytest.raises(InputError, match="--policy is now own:policy; the run had none"):
        Trials(sweep.parse([*flags, "--policy=own:policy"]))
