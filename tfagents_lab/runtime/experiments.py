"""Finds the folder of the experiment that settings describe, so that two experiments never merge.

A run is the same experiment if it has the same trainer, and the same value of every flag that the
user gave and that is not declared with `may_change`. It keeps its saved value of any other flag.
"""

import contextlib
import glob
import itertools
import logging
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tfagents_lab.config import commands, values
from tfagents_lab.config.imports import FROM_PYTHON
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.settings import Option, names, options
from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.runtime.storage.folder import UNSAVED, RunFolder

_log = logging.getLogger(__name__)


def check(settings: RunSettings) -> None:
    """Raises if the settings can have no folder. It changes nothing, so any process may call it."""
    next(_candidates(settings))


@contextlib.contextmanager
def claimed(settings: RunSettings) -> Iterator[RunSettings]:
    """Locks the experiment's folder, and yields the settings to train with in it."""
    with contextlib.ExitStack() as lock:
        for folder in _candidates(settings):
            try:
                lock.enter_context(folder.locked())
            except files.BusyError:
                if _is_named(settings) or settings.resume or _is_exact(settings, folder):
                    raise
                continue
            # Another run may have come and gone since the folder was chosen.
            if _is_named(settings) or settings.resume or _suits(settings, folder):
                break
            lock.close()
        chosen = in_folder(settings, folder)
        _say_which_folder(settings, folder)
        _say_what_is_taken_over(chosen, folder)
        yield chosen


def in_folder(settings: RunSettings, folder: RunFolder) -> RunSettings:
    """Returns the given flags over those of this folder's run, or else of `--resume_from`'s."""
    source = _source_of_flags(settings, folder)
    saved = _saved(settings, source) if source else {}
    if saved.get("trainer") == settings.trainer:
        own = names(type(settings).composed(saved | _given(settings)))
        settings = settings.over({name: text for name, text in saved.items() if name in own})
    return settings.replaced(run_dir=folder.path)


def differences(settings: RunSettings, folder: RunFolder) -> list[str]:
    """Returns a phrase for each given flag that makes this another experiment than the folder's."""
    if not (saved := _saved(settings, folder)):
        return []
    compared = [
        option
        for option in options(type(settings))
        if option.name == "trainer"
        or (option.name in settings.given and not option.spec.may_change)
    ]
    found = {}
    for option in compared:
        before = option.spec.formerly
        text = saved.get(option.name, values.to_text(option.default) if before is None else before)
        if not _reads_as(option, text, getattr(settings, option.name)):
            found[option.name] = text
    # Flags that the run lacks may only be those of another trainer or world.
    found = {name: text for name, text in found.items() if name in saved} or found
    texts = settings.as_text()
    return [describe_change(name, texts[name], text) for name, text in found.items()]


def object_names(
    settings: RunSettings, folder: RunFolder, objects: Mapping[str, Any]
) -> dict[str, str]:
    """Returns the names of the functions and classes from Python, and refuses others than before.

    A name is all that a run can know of one, so it cannot tell two lambdas apart.
    """
    binding = {option.name for option in options(type(settings)) if not option.spec.may_change}
    found = {
        flag: each.__name__
        for flag, each in objects.items()
        if flag in binding and hasattr(each, "__name__")
    }
    saved = folder.object_names() if folder.has_checkpoint else {}
    if not settings.resume:
        changed = [flag for flag in found if saved.get(flag, found[flag]) != found[flag]]
        _refuse_changes(folder, [describe_change(f, found[f], saved[f]) for f in changed])
    return found


def describe_change(name: str, text: str, saved: str) -> str:
    return f"--{name} is now {text or 'empty'}; the run had {saved or 'none'}"


def _candidates(settings: RunSettings) -> Iterator[RunFolder]:
    """Yields the folders that the run could use, from the most fitting on."""
    first = _first_folder(settings)
    if _is_named(settings):
        _refuse_other_experiment(settings, first)
        yield first
        return
    if settings.run_dir is None:
        _refuse_unnamed_objects(settings)
    runs = [folder for folder in _numbered(first) if folder.flags.is_file()]
    matches = [folder for folder in runs if _is_match(settings, folder)]
    yield from sorted(matches, key=lambda folder: len(_left_to_saved(settings, folder)))
    if settings.resume and (begun := [folder for folder in runs if folder.has_checkpoint]):
        if len(begun) > 1:
            paths = ", ".join(str(folder.path) for folder in begun)
            raise InputError(f"--resume could mean any of {paths}. Give --run_dir.")
        _refuse_other_experiment(settings, begun[0])
        yield begun[0]
    later = (RunFolder(Path(f"{first.path}-{number}")) for number in itertools.count(2))
    yield from (folder for folder in itertools.chain([first], later) if folder.is_free)


def _is_named(settings: RunSettings) -> bool:
    return "run_dir" in settings.given and settings.run_dir is not None


def _first_folder(settings: RunSettings) -> RunFolder:
    return RunFolder(settings.run_dir or commands.default_run_dir(settings.trainer))


def _numbered(first: RunFolder) -> list[RunFolder]:
    """Returns `runs/ppo`, and whichever of `runs/ppo-2`, `runs/ppo-3` and so on exist."""
    found = {}
    for path in first.path.parent.glob(f"{glob.escape(first.path.name)}-*"):
        if re.fullmatch(r"[2-9]|[1-9][0-9]+", number := path.name[len(first.path.name) + 1 :]):
            found[int(number)] = RunFolder(path)
    return [first, *(found[number] for number in sorted(found))]


def _suits(settings: RunSettings, folder: RunFolder) -> bool:
    return folder.is_free or _is_match(settings, folder)


def _is_match(settings: RunSettings, folder: RunFolder) -> bool:
    return bool(folder.saved_flags()) and folder.holds_run() and not differences(settings, folder)


def _is_exact(settings: RunSettings, folder: RunFolder) -> bool:
    """Returns whether the folder's run is also what these settings would be in a new folder."""
    return _is_match(settings, folder) and not _left_to_saved(settings, folder)


def _left_to_saved(settings: RunSettings, folder: RunFolder) -> list[str]:
    """Returns the decisive flags that the folder's run has other values of than a new run would."""
    saved = _saved(settings, folder)
    return [
        option.name
        for option in options(type(settings))
        if option.name in saved
        and not option.spec.may_change
        and not _reads_as(option, saved[option.name], getattr(settings, option.name))
    ]


def _refuse_unnamed_objects(settings: RunSettings) -> None:
    """Raises for an object from Python, as no flag tells which run had the same one."""
    for option in options(type(settings)):
        is_object = option.spec.from_python and getattr(settings, option.name) == FROM_PYTHON
        if is_object and not option.spec.may_change:
            raise InputError(
                f"Give run_dir, the folder for the run. Its flags cannot tell your {option.name} "
                "from another run's."
            )


def _refuse_other_experiment(settings: RunSettings, folder: RunFolder) -> None:
    folder.refuse_foreign_files()
    if not folder.has_checkpoint:  # A run that never saved binds nothing.
        return
    found = differences(settings, folder)
    for flag in ("--resume_from", "--init_from"):
        if getattr(settings, flag[2:]) and any(each.startswith(f"{flag} ") for each in found):
            raise InputError(f"{folder.path} holds a run already, so {flag} needs a new --run_dir.")
    if not settings.resume:
        _refuse_changes(folder, found)


def _refuse_changes(folder: RunFolder, changes: Sequence[str]) -> None:
    if changes:
        listing = "".join(f"\n  {each}" for each in changes)
        raise InputError(
            f"{folder.path} holds another experiment:{listing}\nChoose another --run_dir, or give "
            "--resume (in Python, resume=True) to go on with that run under these flags."
        )


def _source_of_flags(settings: RunSettings, folder: RunFolder) -> RunFolder | None:
    if folder.has_checkpoint:
        return folder
    return RunFolder.around(settings.resume_from) if settings.resume_from else None


def _saved(settings: RunSettings, folder: RunFolder) -> dict[str, str]:
    """Returns the text of the folder's flags, also of switches that the user has edited in bare."""
    switches = {option.name for option in options(type(settings)) if option.kind is bool}
    saved = {}
    for name, text in folder.saved_flags().items():
        if not text and name in switches:
            saved[name] = "true"
        elif not text and name.removeprefix("no") in switches:
            saved[name.removeprefix("no")] = "false"
        elif name not in UNSAVED:
            saved[name] = text
    return saved


def _given(settings: RunSettings) -> dict[str, str]:
    return {name: text for name, text in settings.as_text().items() if name in settings.given}


def _reads_as(option: Option, text: str, value: Any) -> bool:
    """Returns whether a saved text means this value. Two paths to one file are the same."""
    try:
        both = (option.read(text), value)
    except ValueError:
        return False
    return len({values.to_text(values.map_paths(Path.resolve, each)) for each in both}) == 1


def _say_which_folder(settings: RunSettings, folder: RunFolder) -> None:
    first = _first_folder(settings)
    if folder.path == first.path or folder.has_checkpoint:
        return
    if found := differences(settings, first):
        state = f"holds another experiment ({found[0]})"
    else:
        state = "is taken"
    _log.info("%s %s, so this run is in %s.", first.path, state, folder.path)


def _say_what_is_taken_over(settings: RunSettings, folder: RunFolder) -> None:
    if not (source := _source_of_flags(settings, folder)):
        return
    texts = settings.as_text()
    taken = [
        f"--{option.name}={texts[option.name]}"
        for option in options(type(settings))
        if option.name not in settings.given | {*UNSAVED}
        and getattr(settings, option.name) != option.default
    ]
    if taken:
        _log.info("Taken over from %s: %s", source.flags, shlex.join(taken))
