"""From each command's arguments to its settings."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from tfagents_lab.config import flagfile, flags
from tfagents_lab.config.flagfile import Assignment
from tfagents_lab.config.record import (
    ExpertRecordSettings,
    PlaceSettings,
    RecordSettings,
    RunRecordSettings,
)
from tfagents_lab.config.run import (
    EvaluateSettings,
    ExportSettings,
    PredictSettings,
    ReportSettings,
    RunSettings,
)
from tfagents_lab.config.settings import Option, Spec, names, options
from tfagents_lab.config.trainers import registry
from tfagents_lab.config.worlds import registry as world_registry
from tfagents_lab.config.worlds.gym import GymSettings
from tfagents_lab.config.worlds.scenes import NAVIGATION, OBJECT_NAVIGATION
from tfagents_lab.errors import InputError

SAVED_FLAGS = flagfile.SAVED
_NOT_RECORDED = {
    "vectorization",
    "validation_env",
    "validation_env_kwargs",
    "end_on_life_loss",
}


class HelpRequest(Exception):
    """`--help` was given. The message describes the flags."""


def for_train(arguments: Sequence[str]) -> RunSettings:
    """Returns the given flags over those of the run in `--run_dir`, or of `--resume_from`'s."""
    typed = flagfile.split_arguments(arguments)
    files = [Path(each.value or "") for each in typed if each.name == "flagfile"]
    given = flagfile.expand(typed)
    stored = _flags_to_resume(given)
    trainer = _peek([*stored, *given], "trainer")
    if trainer != _peek(stored, "trainer"):
        stored = []
    if flags.wants_help(given):
        raise HelpRequest(_train_help(trainer, [*stored, *given]))
    if not trainer:
        _refuse_missing_trainer(given)
    if files and files[-1].name == SAVED_FLAGS and not _peek(given, "run_dir"):
        raise InputError(f"Give --run_dir: every run's flag file is named {SAVED_FLAGS}.")

    settings = _assemble(trainer, given, stored)
    run_dir = Path("runs", files[-1].stem) if files else default_run_dir(trainer)
    return settings if settings.run_dir else settings.with_defaults(run_dir=run_dir)


def default_run_dir(trainer: str) -> Path:
    """Returns the first folder for a run that has neither a `--run_dir` nor a flag file."""
    return Path("runs", trainer.rpartition(":")[2].lower())


def for_evaluate(arguments: Sequence[str]) -> tuple[RunSettings, EvaluateSettings]:
    settings, chosen = _of_saved_run(arguments, options(EvaluateSettings), "evaluate")
    return settings, EvaluateSettings(**{"episodes": settings.test_episodes, **chosen})


def for_predict(arguments: Sequence[str]) -> tuple[RunSettings, PredictSettings, list[Path]]:
    given, paths = _flags_and_paths(arguments)
    settings, chosen = _of_saved_run(given, options(PredictSettings), "predict with")
    return settings, PredictSettings(**chosen), _existing(paths, "files, or their folders,")


def for_export(arguments: Sequence[str]) -> tuple[RunSettings, ExportSettings]:
    settings, chosen = _of_saved_run(arguments, options(ExportSettings), "export")
    return settings, ExportSettings(**chosen)


def for_report(arguments: Sequence[str]) -> tuple[ReportSettings, list[Path]]:
    typed, paths = _flags_and_paths(arguments)
    given = flagfile.expand(flagfile.split_arguments(typed))
    if flags.wants_help(given):
        raise HelpRequest(flags.describe(options(ReportSettings)))
    request = ReportSettings(**flags.parse(options(ReportSettings), given))
    return request, _existing(paths, "runs' folders")


def for_record(
    arguments: Sequence[str],
) -> RecordSettings | PlaceSettings | ExpertRecordSettings | tuple[RunSettings, RunRecordSettings]:
    """Returns the settings of the form of `record` that the flags choose."""
    given = flagfile.expand(flagfile.split_arguments(arguments))
    named = {each.name: each.value for each in given}
    if "run_dir" in named:
        settings, chosen = _of_saved_run(arguments, options(RunRecordSettings), "record")
        return settings, RunRecordSettings(**chosen)
    if "pictures" in named and "poses" not in named:
        raise InputError("Give --poses, the table of the pictures' positions and headings.")
    form: Any = PlaceSettings if "poses" in named else RecordSettings
    has_expert = named.keys() & {"expert", "expert_function"}
    if has_expert or named.get("env", NAVIGATION) not in (NAVIGATION, OBJECT_NAVIGATION):
        form = ExpertRecordSettings
    own = options(form)
    if form is ExpertRecordSettings:  # It builds no network, and steps one environment.
        used = {*form.env_flags, "evaluation_steps"} - _NOT_RECORDED
        idle = set(names(GymSettings)) - used
        own = tuple(each for each in own if each.name not in idle)
    if flags.wants_help(given):
        raise HelpRequest(flags.describe(own))
    return form(**flags.parse(own, given))


def saved(run_dir: Path) -> RunSettings:
    """Returns the settings that the run in this folder last trained with."""
    if not (run_dir / SAVED_FLAGS).is_file():
        raise InputError(f"{run_dir} is not a run folder: it has no {SAVED_FLAGS}.")
    stored = flagfile.read(run_dir / SAVED_FLAGS)
    return _assemble(_peek(stored, "trainer") or "", [], stored).replaced(run_dir=run_dir)


def _assemble(trainer: str, given: Sequence[Assignment], stored: Sequence[Assignment]) -> Any:
    whole = _settings_class(trainer, [*stored, *given])
    # Another world's values are left as text: that world would have to read them.
    others = [_as_text(each.option) for each in whole.other_flags().values()]
    chosen = flags.parse([*options(whole), *others], given, registry.trainers_with)
    typed = {name: value for name, value in chosen.items() if _is_outermost(name, given)}
    # Saved values are read only once no given flag overrides them.
    unread = [_as_text(option) for option in options(whole)]
    return whole.assemble(typed, chosen, flags.parse([*unread, *others], stored))


def _settings_class(trainer: str, assignments: Sequence[Assignment]) -> type[RunSettings]:
    """Returns the class that has the flags of this trainer, and of the world that is chosen."""
    texts = {each.name: each.value for each in assignments if each.value is not None}
    return registry.settings_class(trainer).composed(texts)


def _is_outermost(name: str, given: Sequence[Assignment]) -> bool:
    each = next(each for each in reversed(given) if each.name in (name, f"no{name}"))
    return each.is_outermost


def _as_text(option: Option) -> Option:
    if option.kind is bool:
        return option
    return dataclasses.replace(option, spec=Spec("", parse=str))


def _refuse_missing_trainer(given: Sequence[Assignment]) -> NoReturn:
    _check_flags_of_any_trainer(given)
    for flag in ("resume_from", "run_dir"):
        if path := _peek(given, flag):
            raise InputError(
                f"--{flag}={path}: no run with a {SAVED_FLAGS} is there. Check the path, or for a "
                "new run, give --flagfile or --trainer."
            )
    raise InputError(
        f"No trainer is chosen. Give --flagfile (shipped: {', '.join(flagfile.shipped())}), "
        "--trainer, or the --run_dir of a run to resume."
    )


def _flags_and_paths(arguments: Sequence[str]) -> tuple[list[str], list[Path]]:
    """Splits off the paths, which are the arguments that are neither flags nor their values."""
    given = []
    paths = []
    for before, argument in itertools.pairwise(["", *arguments]):
        if argument.startswith("-") or (before.startswith("-") and "=" not in before):
            given.append(argument)
        else:
            paths.append(Path(argument))
    return given, paths


def _existing(paths: list[Path], what: str) -> list[Path]:
    if not paths:
        raise InputError(f"Name the {what} after the flags.")
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
    return paths


def _of_saved_run(
    arguments: Sequence[str], own: Sequence[Option], verb: str
) -> tuple[RunSettings, dict[str, Any]]:
    """Returns the run's settings as this command changes them, and the command's `own` flags."""
    given = flagfile.expand(flagfile.split_arguments(arguments))
    run_dir = _peek(given, "run_dir")
    if flags.wants_help(given):
        settings_class = type(saved(run_dir)) if run_dir else RunSettings
        note = "" if run_dir else "\n\nWith --run_dir, --help also lists that trainer's flags."
        raise HelpRequest(flags.describe([*own, *_at_evaluation(settings_class)]) + note)
    if not run_dir:
        _check_flags_of_any_trainer(given, own)
        raise InputError(f"Give --run_dir, the folder of the run to {verb}.")
    # The machine that evaluates need not have the devices that trained.
    settings = saved(run_dir).replaced(device="auto", verbosity=0)
    chosen = flags.parse([*own, *_at_evaluation(type(settings))], given)
    request = {option.name: chosen.pop(option.name) for option in own if option.name in chosen}
    return settings.replaced(**chosen), request


def _flags_to_resume(given: Sequence[Assignment]) -> list[Assignment]:
    """Returns the saved flags of the run in --run_dir, or else of that of --resume_from."""
    run_dir = _peek(given, "run_dir")
    source = _peek(given, "resume_from")
    folders = [run_dir] if run_dir else []
    if source:
        folders += [source, *source.absolute().parents[:2]]
    for folder in folders:
        # A run that ended before its first save does not bind one that is described in full.
        begun = any(folder.glob("checkpoints/*.index")) or not _peek(given, "trainer")
        if (folder / SAVED_FLAGS).is_file() and begun:
            return flagfile.read(folder / SAVED_FLAGS)
    return []


def _peek(given: Sequence[Assignment], name: str) -> Any:
    """Returns one of the runtime's flags, which decide what others exist, or None."""
    last = [each for each in given if each.name == name][-1:]
    return flags.parse(options(RunSettings), last).get(name)


def _check_flags_of_any_trainer(given: Sequence[Assignment], own: Sequence[Option] = ()) -> None:
    """Raises for a misspelt flag, which may be the very one that seems to be missing."""
    classes = [settings_class for settings_class, _ in registry.BUILT_IN.values()]
    worlds = [settings_class for settings_class, _ in world_registry.BUILT_IN.values()]
    known = {option.name: option for each in (*classes, *worlds) for option in options(each)}
    known |= {option.name: option for option in own}
    # Trainers that share a flag's name may differ in its values, so only names are checked.
    flags.parse([_as_text(each) for each in known.values()], given)


def _at_evaluation(settings_class: type[RunSettings]) -> list[Option]:
    return [option for option in options(settings_class) if option.spec.at_evaluation]


def _train_help(trainer: str | None, assignments: Sequence[Assignment]) -> str:
    if trainer:
        return flags.describe(options(_settings_class(trainer, assignments)))
    return (
        f"{flags.describe(options(RunSettings))}\n\n"
        f"Shipped flag files: {', '.join(flagfile.shipped())}\n"
        f"Trainers: {', '.join(registry.BUILT_IN)}\n"
        "With --trainer or --flagfile, --help also lists that trainer's flags, and with --env, "
        "that world's."
    )
