"""Which folder a command gets, and which flags it trains with there."""

import contextlib
import shutil
from pathlib import Path

import pytest

from tests.support import runs, worlds
from tests.support.probe import ProbeSettings
from tests.support.processes import PROBE
from tfagents_lab import api
from tfagents_lab.config import commands
from tfagents_lab.errors import InputError
from tfagents_lab.runtime import experiments, training

QUICK = {"steps": 20, "workers": 2, "deterministic": True}
FIRST, SECOND, THIRD = Path("runs/probe"), Path("runs/probe-2"), Path("runs/probe-3")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("trained")
    api.train(ProbeSettings(run_dir=run_dir, size=5, **QUICK))
    return run_dir


@pytest.fixture
def place(trained, tmp_path, monkeypatch):
    """Puts a copy of the run in a folder, with other saved flags."""
    monkeypatch.chdir(tmp_path)

    def copy(folder, *flags):
        shutil.copytree(trained, folder)
        with (folder / "flags.cfg").open("a") as saved:
            saved.write("\n".join(flags))
        return folder

    return copy


def claim(*flags):
    return experiments.claimed(commands.for_train([PROBE, *flags]))


def chosen(*flags):
    with claim(*flags) as settings:
        return settings


def test_another_experiment_gets_the_next_folder_and_finds_it_again(place, caplog):
    before = runs.rows(place(FIRST))
    outcome = training.train(commands.for_train([PROBE, "--seed=1", "--steps=20"]))
    assert outcome.run_dir == SECOND and "(--seed is now 1; the run had 0)" in caplog.text
    assert api.train(ProbeSettings(seed=1, steps=60)).run_dir == SECOND
    assert "resuming at step 20" in caplog.text and runs.rows(FIRST) == before


def test_a_match_is_preferred_to_a_gap_and_an_exact_one_to_any_other(place):
    place(SECOND, "--seed=1", "--size=3", "--deterministic=false", "--best_at=7")
    exact = place(Path("runs/probe-10"), "--seed=1", "--size=3", "--nodeterministic")
    assert chosen("--seed=1").run_dir == exact
    assert chosen("--seed=1", "--best_at=7").run_dir == SECOND
    assert chosen("--seed=2").run_dir == FIRST and not FIRST.exists()


def test_runs_that_start_together_get_a_folder_each(place):
    with contextlib.ExitStack() as live:
        claims = [live.enter_context(claim(f"--seed={seed}")) for seed in range(3)]
        assert [each.run_dir for each in claims] == [FIRST, SECOND, THIRD]


def test_a_live_run_turns_away_only_its_own_command(place):
    place(FIRST)
    with claim("--size=5", "--deterministic"):
        with pytest.raises(InputError, match="Another run is using runs/probe"):
            chosen("--size=5", "--deterministic")
        assert chosen().run_dir == SECOND


def test_a_named_folder_lists_the_differences_unless_told_to_resume(place):
    run_dir = place(Path("named"))
    other = ProbeSettings(run_dir=run_dir, seed=1, learning_rate=0.5, steps=40, threads=1)
    with pytest.raises(InputError, match="another experiment") as refusal:
        api.train(other)
    assert sorted(str(refusal.value).splitlines()[1:-1]) == [
        "  --learning_rate is now 0.5; the run had 0.0007",
        "  --seed is now 1; the run had 0",
    ]
    assert api.train(other, resume=True).step == 40
    saved = (run_dir / "flags.cfg").read_text()
    assert "--seed=1\n" in saved and "--resume=" not in saved


def test_flags_that_were_not_given_are_the_saved_ones_in_python_too(place, caplog):
    run_dir = place(Path("named"))
    for settings in (ProbeSettings(run_dir=run_dir), ProbeSettings(resume_from=run_dir)):
        caplog.clear()
        with experiments.claimed(settings.replaced(workers=3)) as found:
            assert (found.size, found.workers) == (5, 3)
        assert "--size=5" in caplog.text and "--workers" not in caplog.text


def test_a_run_that_never_saved_binds_nothing_but_keeps_its_number(place):
    shutil.rmtree(place(FIRST) / "checkpoints")
    assert chosen(f"--run_dir={FIRST}", "--seed=1").size == 3
    assert chosen("--seed=1").run_dir == SECOND


def test_resume_without_a_folder_takes_the_only_run_and_never_guesses(place):
    place(FIRST)
    assert chosen("--resume", "--seed=2").run_dir == FIRST
    place(SECOND, "--seed=1")
    assert chosen("--resume", "--seed=1").run_dir == SECOND
    with pytest.raises(InputError, match="could mean any of"):
        chosen("--resume", "--seed=2")


@pytest.mark.parametrize(
    "name",
    [
        "metrics.csv",
        "run.json",
        "flags.cfg",
        "scores.png",
        "assets/schema.json",
        "summaries/events.out.tfevents.1.host",
        "checkpoints/checkpoint-5.index",
    ],
)
def test_a_users_files_keep_a_run_out_of_their_folder(place, name):
    theirs = [FIRST / name, FIRST / "checkpoints" / "model.pt"]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('{"step": 1}')
    with pytest.raises(InputError, match="not a run folder"):
        training.train(ProbeSettings(run_dir=FIRST))
    assert chosen().run_dir == SECOND
    assert {path for path in FIRST.rglob("*") if path.is_file()} == set(theirs)


def test_a_run_without_its_record_is_known_by_its_checkpoints(place):
    (place(FIRST) / "run.json").write_text("{")
    assert chosen(f"--run_dir={FIRST}").size == 5
    (FIRST / "metrics.csv").write_text("epoch,loss\n")
    with pytest.raises(InputError, match="not a run folder"):
        chosen(f"--run_dir={FIRST}")


def test_a_users_files_among_the_checkpoints_are_left_alone(place):
    folder = place(FIRST) / "checkpoints"
    for file in folder.glob("checkpoint-20.*"):
        shutil.copy(file, folder / file.name.replace("checkpoint-20", "keep"))
    for name in ("mine.index", "other.data-00000-of-00001", "mine.replay.npz"):
        (folder / name).write_text("mine")
    theirs = [path for path in folder.iterdir() if not path.name.startswith("checkpoint")]
    api.train(ProbeSettings(run_dir=FIRST, steps=80, keep_checkpoints=1))
    assert len(theirs) == 5 and all(path.exists() for path in theirs)


def test_objects_from_python_need_a_folder_of_their_own(place):
    with pytest.raises(InputError, match=r"Give run_dir.* your env"):
        api.train(api.PPOSettings(), env=lambda: None)
    assert not Path("runs").exists()


def test_another_function_from_python_is_another_experiment(run_dir):
    def train(env, steps, **options):
        flags = {"workers": 1, "validate_every": 0, "hidden": ""}
        return api.train(api.A3CSettings(run_dir=run_dir, steps=steps, **flags), env=env, **options)

    def other_env():
        return worlds.Match()

    train(worlds.Match, 40)
    with pytest.raises(InputError, match="--env is now other_env; the run had Match"):
        train(other_env, 80)
    assert train(other_env, 80, resume=True).step == 80
    assert train(other_env, 120).step == 120
