"""A run from start to end: open its folder, build or resume the trainer, and run the workers."""

import contextlib
import dataclasses
import functools
import logging
import math
import shlex
from typing import Any

from tfagents_lab.config import flagfile
from tfagents_lab.config.run import EvaluateSettings, RunSettings
from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.runtime import devices, evaluation, loading, transfer
from tfagents_lab.runtime.budget import Budget, Count
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import State, Trainer, Worker
from tfagents_lab.runtime.distributed import cluster, replicas
from tfagents_lab.runtime.logs import plot
from tfagents_lab.runtime.pool import Pool
from tfagents_lab.runtime.run import Run, reaches_goal
from tfagents_lab.runtime.signals import Stop
from tfagents_lab.runtime.storage import replay_file
from tfagents_lab.runtime.storage.checkpoints import Checkpoints, load_chosen
from tfagents_lab.runtime.storage.folder import (
    RunFolder,
    decisive_flags,
    flags_to_save,
    package_versions,
)
from tfagents_lab.runtime.storage.snapshot import Snapshot
from tfagents_lab.runtime.supervisor import supervise
from tfagents_lab.runtime.writer import RunWriter

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Outcome:
    finished: bool  # Or else stopped on request.
    step: int


def train(settings: RunSettings, stop: Stop | None = None, **parts: Any) -> Outcome:
    """Trains until the budget is spent or `stop` is requested. Resumes the run in the folder.

    `parts` go to the trainer beside its settings.
    """
    if settings.run_dir is None:
        raise InputError("Give run_dir, the folder for the run.")
    seat = cluster.find(settings)
    if seat.rank:  # The chief speaks for all, except of trouble.
        logging.getLogger("tfagents_lab").setLevel(logging.WARNING)
    outcome = _train(settings, seat, stop or Stop(), parts)
    if outcome.finished and settings.test_after_train and not seat.rank:
        request = EvaluateSettings(checkpoint="all", episodes=settings.test_episodes)
        report = evaluation.evaluate(settings, request, **parts)
        if settings.verbosity >= 0:
            evaluation.print_report(report)
    return outcome


def _train(settings: RunSettings, seat: cluster.Seat, stop: Stop, parts: dict[str, Any]) -> Outcome:
    assert settings.run_dir is not None
    folder, flags = RunFolder(settings.run_dir), flags_to_save(settings)
    flags_text = flagfile.to_text(flags)
    settings = cluster.fitted(settings, size := len(seat.addresses))
    threads = min(settings.threads or devices.usable_cores(), settings.workers // size)
    join = functools.partial(cluster.join, seat, settings.cluster_timeout)
    placement = devices.configure(settings.device, threads, settings.op_threads, join)
    chief = (peers := join()).is_chief  # It alone writes. The others read the same folder.
    if settings.profile:  # A serial graph shows in a trace as one block, without its ops.
        placement = dataclasses.replace(placement, serial=False)

    with placement.entered(), contextlib.ExitStack() as stack:
        existed = folder.path.exists()
        if chief and existed:  # So that a second run is turned away at once.
            stack.enter_context(folder.locked())
        trainer = loading.build(settings, **parts)
        trainer.peers = peers
        if settings.test_after_train and type(trainer).evaluate is Trainer.evaluate:
            raise InputError(f"--test_after_train: --trainer={settings.trainer} has no evaluation.")
        source = None
        if settings.resume_from and not any(folder.checkpoints.glob("*.index")):
            source = load_chosen(settings.resume_from)
            if settings.init_from and not source.pretrained:
                raise InputError("Give --resume_from, to go on, or --init_from, to start afresh.")
            loading.restore(trainer, source, settings.resume_from, resuming=True)
        if chief and not existed:  # So that bad input leaves no folder behind.
            stack.enter_context(folder.locked())
            stack.callback(folder.remove_if_unused)

        checkpoints, budget = (
            Checkpoints(folder.checkpoints),
            Budget(settings, trainer.epoch_size()),
        )
        if own := _resume(trainer, folder, checkpoints, flags):
            at_goal = own.rules == trainer.validation_rules() and reaches_goal(trainer, own.score)
            if at_goal or budget.spent(own.count):
                _meet(trainer, flags, own)
                if chief:
                    checkpoints.set_damaged_aside()
                    limit = "--stop_at_return" if at_goal else budget.flag
                    _decline(folder, own.step, flags, limit)
                if chief and not folder.plot.exists():
                    plot.draw_scores(folder, trainer)
                return Outcome(finished=True, step=own.step)
            for change in _changes(folder, flags) if chief else ():
                _log.warning("%s.", change)
        elif source and budget.spent(source.count):
            raise InputError(
                f"--resume_from is at {budget.unit[:-1]} {budget.used(source.count):,}. "
                f"{budget.flag} is a total: raise it past that."
            )

        pretrained = start.pretrained if (start := own or source) else ()
        if not start:
            pretrained = trainer.initialize()
        if settings.init_from and not start:
            pretrained += transfer.load_weights(trainer, settings.init_from)
        transfer.arrange_learning(trainer, pretrained)
        _meet(trainer, flags, start)
        trainer.prepare()
        if start:
            replay_file.restore(trainer, start)
        workers = {n: trainer.make_worker(n) for n in peers.own(range(settings.workers))}
        with contextlib.ExitStack() as unstarted:  # Once the pool has the workers, it closes them.
            for worker in workers.values():
                unstarted.callback(worker.close)
            states, writer = _states(trainer, workers, start), None
            count = start.count if start else Count()
            if chief:
                if own:
                    checkpoints.set_damaged_aside()
                writer = RunWriter(trainer, folder, checkpoints, start, pretrained)
                files.replace_text(folder.flags, flags_text)
                for name, content in trainer.assets().items():
                    files.replace_bytes(folder.assets / name, content)
            if writer and not own:
                writer.summaries.add_flags(flags)
                if (inputs := trainer.example_inputs()) is not None:
                    writer.summaries.add_graph(Compiled(trainer.network).trace(inputs).graph)
                writer.save(count, states)  # A branch no longer depends on its source.
            run = Run(trainer, states, count, writer)
            unstarted.pop_all()
        _announce(run, folder, placement, threads)
        finished = supervise(run, Pool(run, workers, placement, threads), folder, stop)
        if finished and chief:
            plot.draw_scores(folder, trainer)
        return Outcome(finished, run.step)


def _resume(
    trainer: Trainer, folder: RunFolder, checkpoints: Checkpoints, flags: dict[str, str]
) -> Snapshot | None:
    """Restores the folder's own latest checkpoint, if it has one."""
    recorded_step = folder.read_record().get("step", 0)
    latest = checkpoints.load_latest()
    if latest is None:
        if recorded_step:
            raise InputError(
                f"{folder.path} had reached step {recorded_step:,}, but its checkpoints are gone. "
                "Bring one back, or start afresh in another --run_dir."
            )
        return None
    saved = folder.saved_flags()
    for flag in ("resume_from", "init_from"):
        if flags[flag] not in ("", saved.get(flag)):
            raise InputError(
                f"{folder.path} holds a run already, so --{flag} needs a new --run_dir."
            )
    loading.restore(trainer, latest, folder.path, resuming=True)
    if latest.step < recorded_step:
        _log.warning("The run had saved step %s, but that is lost.", f"{recorded_step:,}")
    return latest


def _changes(folder: RunFolder, flags: dict[str, str]) -> list[str]:
    saved = folder.saved_flags()
    return [
        f"--{name} is now {text or 'empty'}; the run had {saved[name] or 'none'}"
        for name, text in flags.items()
        if saved.get(name, text) != text
    ]


def _decline(folder: RunFolder, step: int, flags: dict[str, str], limit: str) -> None:
    """Says that nothing is left to train. With other flags, that is not what was asked for."""
    advice = f"Raise {limit} to train on, or choose another --run_dir."
    if changes := _changes(folder, decisive_flags(flags)):
        raise InputError(
            f"{folder.path} is already at step {step:,}, so nothing would be trained, though "
            f"{changes[0]}. {advice}"
        )
    folder.write_record("finished", step, package_versions())
    _log.info("%s is already finished, at step %s. %s", folder.path, f"{step:,}", advice)


def _meet(trainer: Trainer, flags: dict[str, str], start: Snapshot | None) -> None:
    """With what the processes of a cluster must have in common."""
    if trainer.peers.size == 1:
        return
    decisive = {f"--{name}": text for name, text in decisive_flags(flags).items()}
    decisive["--run_dir"] = trainer.settings.as_text()["run_dir"]
    place = {
        "validation data": trainer.validation_rules(),
        "step": start.step if start else 0,
        "training examples": trainer.epoch_size(),
    }
    texts = {name: str(value) for name, value in place.items()}
    replicas.meet(trainer, decisive | loading.identity(trainer) | texts)


def _states(trainer: Trainer, workers: dict[int, Worker], start: Snapshot | None) -> list[State]:
    """Those of every process's workers."""
    own = [worker.initial_state(start.step if start else 0) for worker in workers.values()]
    fresh = replicas.all_states(trainer.peers, own)
    if start is None:
        return fresh
    restored = start.restore_states(fresh)
    if restored is None and start.workers and trainer.peers.is_chief:
        _log.warning(
            "The workers restart, as their number or size differs from the checkpoint's. Weights, "
            "optimizer and step are kept."
        )
    return restored or fresh


def _announce(run: Run, folder: RunFolder, placement: devices.Placement, threads: int) -> None:
    settings = run.settings
    size = sum(math.prod(weight.shape) for weight in run.trainer.network.trainable_weights)
    names = ", ".join(device[1:].lower() for device in placement.devices)
    rounds = ", in rounds" * run.in_rounds
    if (processes := run.trainer.peers.size) > 1:
        names += f" in each of {processes} processes"
    for label, text in {
        "Model": f"{settings.trainer}, {size:,} parameters",
        "Devices": f"{names}; workers: {settings.workers}, threads: {threads}{rounds}",
        "Run folder": f"{folder.path}" + (f", resuming at step {run.step:,}" if run.step else ""),
        "TensorBoard": f"tensorboard --logdir={shlex.quote(str(folder.path))}",
    }.items():
        _log.info("%-12s %s", label + ":", text)
