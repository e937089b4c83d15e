import dataclasses
from pathlib import Path

import pytest

from tfagents_lab.config import commands, flagfile
from tfagents_lab.config.trainers.imitation import DaggerSettings
from tfagents_lab.config.worlds.navigation import TargetList
from tfagents_lab.errors import InputError
from tfagents_lab.runtime.storage.folder import flags_to_save


def save(settings, folder):
    (folder / "flags.cfg").write_text(flagfile.to_text(flags_to_save(settings.as_text())))


@pytest.mark.parametrize("name", flagfile.shipped())
def test_shipped_files_are_found_by_name_and_survive_saving(name, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    settings = commands.for_train([f"--flagfile={name}"])
    assert settings.run_dir == Path("runs", name)
    save(settings, tmp_path)
    assert flags_to_save(commands.saved(tmp_path).as_text()) == flags_to_save(settings.as_text())
    assert "overrides" not in caplog.text


def test_run_dir_alone_gives_the_saved_flags_under_any_typed(tmp_path):
    saved = DaggerSettings(steps=5, seed=3, run_dir=tmp_path)
    save(saved, tmp_path)
    resumed = commands.for_train([f"--run_dir={tmp_path}", "--steps", "9"])
    assert resumed == dataclasses.replace(saved, steps=9)
    (tmp_path / "tweak.cfg").write_text("--steps=9")
    assert (
        commands.for_train([f"--run_dir={tmp_path}", f"--flagfile={tmp_path}/tweak.cfg"]) == resumed
    )


def test_evaluate_takes_only_flags_that_leave_the_model_alone(tmp_path):
    save(DaggerSettings(device="gpu"), tmp_path)
    settings, request = commands.for_evaluate(
        [f"--run_dir={tmp_path}", "--episodes=3", "--evaluation_temperature=0"]
    )
    assert (request.episodes, settings.evaluation_temperature, settings.device) == (3, 0, "auto")
    with pytest.raises(InputError, match="unknown flag --width"):
        commands.for_evaluate([f"--run_dir={tmp_path}", "--width=3"])


def test_only_the_chosen_trainers_flags_exist():
    probe = "--trainer=tests.support.probe:Probe"
    assert commands.for_train([probe, "--pause=1"]).pause == 1
    for arguments in ([probe, "--diffidence=1"], ["--trainer=dagger", "--pause=1"]):
        with pytest.raises(InputError, match="unknown flag"):
            commands.for_train(arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "No trainer is chosen"),
        (["--resume_from=nope"], "--resume_from=nope: no run"),
        (["--trainer=dagger", "--lr=1"], "Did you mean --learning_rate"),
        (["--trainer=dagger", "--scenes", "a.h5", "b.h5"], "Write --scenes=a.h5,b.h5"),
        (["--trainer=dagger", "--optimizer=adam", "--momentum=0.9"], "takes --beta1"),
        (["--flagfiel=x"], "Did you mean --flagfile"),
        (["--trainer=dager"], "expected .*dagger"),
        (["--trainer=absent:Class"], "cannot be imported"),
        (["--trainer=pathlib:Path"], "expected a subclass"),
        (["--trainer=dagger", "--device=tpu"], "expected auto, gpu"),
    ],
)
def test_bad_commands_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        commands.for_train(arguments)


def test_settings_made_in_python_are_checked_like_flags():
    assert DaggerSettings(steps=1e3).steps == DaggerSettings(steps="1_000").steps == 1000
    with pytest.raises(InputError, match="--workers=0: expected at least 1"):
        DaggerSettings(workers=0)


def test_the_log_uniform_rate_is_the_published_one():
    settings = DaggerSettings(learning_rate="log_uniform,low=1e-4,high=1e-2,fraction=0.4226")
    assert settings.learning_rate == pytest.approx(7.0016e-4, rel=1e-4)


def test_target_lists():
    targets = TargetList.parse("a:1, 2,b:3 4")
    assert targets.pairs == (("a", 1), ("a", 2), ("b", 3), ("b", 4))
    assert TargetList.parse(str(targets)) == targets
    with pytest.raises(ValueError, match="expected scenes and state numbers"):
        TargetList.parse("a:-1")
