"""A run from start to end: open its folder, build or resume the trainer, and run the workers."""

import contextlib
import dataclasses
import logging
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tensorflow as tf

from tfagents_lab.config import flagfile
from tfagents_lab.config.budget import Count
from tfagents_lab.config.run import EvaluateSettings, RunSettings
from tfagents_lab.errors import InputError
from tfagents_lab.io import files
from tfagents_lab.plumbing.peers import Peers
from tfagents_lab.runtime import (
    devices,
    evaluation,
    experiments,
    loading,
    memory,
    ranking,
    scoring,
    transfer,
)
from tfagents_lab.runtime.callback_list import CallbackList
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import State, Trainer, Worker
from tfagents_lab.runtime.distributed import cluster, replicas
from tfagents_lab.runtime.logs import live_view, model_summary, plot, trackers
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
from tfagents_lab.runtime.supervisor import say_how_to_evaluate, supervise
from tfagents_lab.runtime.writer import RunWriter

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How a call of `train` ended.

    Attributes:
        finished: Whether the run is finished, or else was stopped on request.
        step: The step that it reached.
        run_dir: The folder that it used.
    """

    finished: bool
    step: int
    run_dir: Path


@dataclasses.dataclass(frozen=True)
class _Process:
    """The devices and threads of this process, and the other processes of its cluster."""

    placement: devices.Placement
    threads: int
    peers: Peers


@dataclasses.dataclass(frozen=True)
class _Start:
    """The checkpoint that the trainer was restored from, if any."""

    snapshot: Snapshot | None = None
    is_own: bool = False  # Whether it is the folder's, and not that of `--resume_from`.


def train(settings: RunSettings, stop: Stop | None = None, **parts: Any) -> Outcome:
    """Trains until the budget is spent or `stop` is requested. Resumes the same experiment.

    `parts` go to the trainer beside its settings. Of a cluster, only the chief writes to the
    folder, and the other processes read it.
    """
    config = cluster.find(settings.part(RunSettings))
    if config.rank:  # The chief speaks for all, except of trouble.
        logging.getLogger("tfagents_lab").setLevel(logging.WARNING)
    experiments.check(settings)
    peers = cluster.join(config, settings.cluster_timeout)
    with _claimed(settings, peers) as settings:
        process = _set_up_process(settings, peers, parts)
        with process.placement.entered():
            outcome = _train(settings, process, stop or Stop(), parts)
    if outcome.finished and settings.test_after_train and peers.is_chief:
        _test(settings, parts)
    return outcome


@contextlib.contextmanager
def _claimed(settings: RunSettings, peers: Peers) -> Iterator[RunSettings]:
    """Yields the settings in the experiment's folder, which the chief chooses and locks."""
    if peers.is_chief:
        with experiments.claimed(settings) as chosen:
            peers.share(os.fsencode(chosen.run_dir or ""))
            yield chosen
    else:
        chiefs = Path(os.fsdecode(peers.share(b"")[0]))
        own = settings.run_dir if "run_dir" in settings.given else None  # `_meet` compares them.
        yield experiments.in_folder(settings, RunFolder(own or chiefs))


def _set_up_process(settings: RunSettings, peers: Peers, parts: dict[str, Any]) -> _Process:
    """Chooses the devices and threads, which must precede TensorFlow's first op."""
    workers = _fitted(settings, peers.size).workers // peers.size
    threads = min(settings.threads or devices.usable_cores(), workers + settings.overlaps)
    placement = devices.configure(settings.device, threads, settings.op_threads)
    if settings.device == "auto" and placement.devices[0] != devices.CPU and settings.may_suit_cpu:
        on_cpu = devices.configure("cpu", threads, settings.op_threads)
        with on_cpu.entered():
            if loading.build(settings, **parts).suits_cpu():
                _log.info("A network this small is faster on the CPU. --device=gpu overrides that.")
                placement = on_cpu
    if settings.profile:  # A serial graph shows in a trace as one block, without its ops.
        placement = dataclasses.replace(placement, serial=False)
    return _Process(placement, threads, peers)


def _fitted(settings: RunSettings, size: int) -> RunSettings:
    """Returns the settings with equally many workers for each of `size` processes.

    XLA is off in them, as its graphs cannot call the exchanges.
    """
    if size == 1:
        return settings
    changes: dict[str, Any] = {"xla": False} if getattr(settings, "xla", False) else {}
    return settings.replaced(workers=size * -(-settings.workers // size), **changes)


def _train(settings: RunSettings, process: _Process, stop: Stop, parts: dict[str, Any]) -> Outcome:
    assert settings.run_dir is not None
    folder = RunFolder(settings.run_dir)
    flags = flags_to_save(settings.as_text())
    flagfile.to_text(flags)  # Refuses a value that could not be saved.
    trackers.chosen(settings.part(RunSettings))  # Refuses one that is not installed.
    objects = experiments.object_names(settings, folder, parts)
    trainer = _build(settings, process.peers, parts)
    checkpoints = Checkpoints(folder.checkpoints)
    start = _resume(trainer, folder, checkpoints) or _branch(trainer) or _Start()
    callbacks = CallbackList(trainer, parts.get("callbacks"), start.snapshot)

    if start.snapshot and (limit := _limit_reached(trainer, start, callbacks)):
        _meet(trainer, flags, start.snapshot)
        if process.peers.is_chief:
            checkpoints.set_damaged_aside()
            _decline(trainer, folder, start.snapshot.step, flags, limit)
        return Outcome(finished=True, step=start.snapshot.step, run_dir=folder.path)

    if start.snapshot and start.is_own and process.peers.is_chief:
        _rank_earlier_bests(trainer, checkpoints, start.snapshot, folder)
    pretrained = _prepare(trainer, start.snapshot, flags)
    if not start.snapshot or start.snapshot.rules != scoring.rules(trainer):
        scoring.check(trainer)
    graph = _trace_network(trainer) if settings.resume or not start.is_own else None
    count = start.snapshot.count if start.snapshot else Count()
    with contextlib.ExitStack() as unstarted:  # Once the pool has the workers, it closes them.
        workers = _make_workers(trainer, unstarted)
        callbacks.start(count, workers)
        states = _states(trainer, workers, start.snapshot)
        writer = None
        if process.peers.is_chief:
            writer = _open_writer(trainer, folder, checkpoints, start, pretrained, flags, states)
        if writer and objects:
            folder.save_object_names(objects)
        if writer and graph and not start.is_own:
            writer.summaries.add_graph(graph)
        run = Run(trainer, states, count, writer, callbacks)
        unstarted.pop_all()
    del start  # Its arrays are as large as the trainer's variables.

    _announce(run, folder, process.placement, process.threads)
    finished = supervise(run, Pool(run, workers, process.placement, process.threads), folder, stop)
    if finished and writer:
        plot.draw_scores(folder, trainer)
    return Outcome(finished, run.step, folder.path)


def _build(settings: RunSettings, peers: Peers, parts: dict[str, Any]) -> Trainer:
    trainer = loading.build(_fitted(settings, peers.size), True, **parts)
    trainer.peers = peers
    if settings.test_after_train and type(trainer).evaluate is Trainer.evaluate:
        raise InputError(f"--test_after_train: --trainer={settings.trainer} has no evaluation.")
    return trainer


def _resume(trainer: Trainer, folder: RunFolder, checkpoints: Checkpoints) -> _Start | None:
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
    loading.restore(trainer, latest, folder.path, resuming=True)
    if latest.step < recorded_step:
        _log.warning("The run had saved step %s, but that is lost.", f"{recorded_step:,}")
    return _Start(latest, is_own=True)


def _branch(trainer: Trainer) -> _Start | None:
    """Restores the checkpoint of `--resume_from`, if that is given."""
    settings = trainer.settings
    if not settings.resume_from:
        return None
    source = load_chosen(settings.resume_from)
    if settings.init_from and not source.pretrained:
        raise InputError("Give --resume_from, to go on, or --init_from, to start afresh.")
    loading.restore(trainer, source, settings.resume_from, resuming=True)
    budget = settings.budget(trainer.epoch_size())
    if budget.spent(source.count):
        raise InputError(
            f"--resume_from is at {budget.unit[:-1]} {budget.used(source.count):,}. "
            f"{budget.flag} is a total: raise it past that."
        )
    return _Start(source)


def _limit_reached(trainer: Trainer, start: _Start, callbacks: CallbackList) -> str:
    """Returns the flag whose limit the folder's run has already reached, or else nothing."""
    if not (start.is_own and (own := start.snapshot)):
        return ""
    if own.rules == scoring.rules(trainer) and reaches_goal(trainer, own.own_score):
        return "--stop_at_return"
    budget = trainer.settings.budget(trainer.epoch_size())
    return budget.flag if budget.spent(own.count) or callbacks.stopped else ""


def _rank_earlier_bests(
    trainer: Trainer, checkpoints: Checkpoints, latest: Snapshot, folder: RunFolder
) -> None:
    """Validates the best checkpoints of other rules under the present ones, so they compete."""
    rules = scoring.rules(trainer)
    if earlier := [each for each in checkpoints.best_of_all_rules if rules not in each.scores]:
        _log.info("The rules of validation have changed, so the earlier best is scored anew.")
        ranking.validate_anew(trainer, checkpoints, earlier, folder.path)
        loading.restore(trainer, latest, folder.path, resuming=True)


def _prepare(trainer: Trainer, start: Snapshot | None, flags: dict[str, str]) -> tuple[str, ...]:
    """Makes the trainer ready to learn. Returns the paths of the weights that were pretrained."""
    pretrained = start.pretrained if start else trainer.initialize()
    if trainer.settings.init_from and not start:
        pretrained += transfer.load_weights(trainer, trainer.settings.init_from)
    transfer.arrange_learning(trainer, pretrained)
    _meet(trainer, flags, start)
    trainer.prepare()
    if start:
        replay_file.restore(trainer, start)
    return pretrained


def _trace_network(trainer: Trainer) -> tf.Graph | None:
    """Returns the network's graph, having seen from it that an update fits in memory."""
    if (inputs := trainer.example_inputs()) is None:
        return None
    graph = Compiled(trainer.network).trace(inputs).graph
    memory.require_room_for_updates(trainer, graph)
    return graph


def _make_workers(trainer: Trainer, closing: contextlib.ExitStack) -> dict[int, Worker]:
    """Makes this process's workers, by their indices. `closing` closes them."""
    workers = {}
    for index in trainer.peers.own(range(trainer.settings.workers)):
        workers[index] = trainer.make_worker(index)
        closing.callback(workers[index].close)
    return workers


def _open_writer(
    trainer: Trainer,
    folder: RunFolder,
    checkpoints: Checkpoints,
    start: _Start,
    pretrained: tuple[str, ...],
    flags: dict[str, str],
    states: list[State],
) -> RunWriter:
    """Makes the first changes to the folder, now that nothing can refuse the run any more."""
    if start.is_own:
        checkpoints.set_damaged_aside()
        for change in _changes(folder, flags):
            _log.warning("%s.", change)
    writer = RunWriter(trainer, folder, checkpoints, start.snapshot, pretrained)
    files.replace_text(folder.flags, flagfile.to_text(flags))
    for name, content in trainer.assets().items():
        files.replace_bytes(folder.assets / name, content)
    if not start.is_own:
        writer.summaries.add_flags(flags)
        if start.snapshot:  # So that a branch no longer depends on its source.
            writer.save(start.snapshot.count, states)
    return writer


def _test(settings: RunSettings, parts: dict[str, Any]) -> None:
    request = EvaluateSettings(checkpoint="all", episodes=settings.test_episodes)
    report = evaluation.evaluate(settings, request, **parts)
    if settings.verbosity >= 0:
        evaluation.print_report(report)


def _changes(folder: RunFolder, flags: dict[str, str]) -> list[str]:
    saved = folder.saved_flags()
    return [
        experiments.describe_change(name, text, saved[name])
        for name, text in flags.items()
        if saved.get(name, text) != text
    ]


def _decline(
    trainer: Trainer, folder: RunFolder, step: int, flags: dict[str, str], limit: str
) -> None:
    """Says that nothing is left to train. With other flags, that is not what was asked for."""
    advice = f"Raise {limit} to train on, or choose another --run_dir."
    if changes := _changes(folder, decisive_flags(flags)):
        raise InputError(
            f"{folder.path} is already at step {step:,}, so nothing would be trained, though "
            f"{changes[0]}. {advice}"
        )
    folder.write_record("finished", step, package_versions())
    _log.info("%s is already finished, at step %s. %s", folder.path, f"{step:,}", advice)
    if not folder.plot.exists():
        plot.draw_scores(folder, trainer)
    say_how_to_evaluate(trainer, folder)


def _meet(trainer: Trainer, flags: dict[str, str], start: Snapshot | None) -> None:
    """Checks that the processes of a cluster have the same flags, data and step."""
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
    """Returns the states of every process's workers, restored where they fit."""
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
    weights = run.trainer.network.trainable_weights
    model = [f"{settings.trainer}, {model_summary.size(weights):,} parameters"]
    names = ", ".join(device[1:].lower() for device in placement.devices)
    rounds = ", in rounds" * run.in_rounds
    if (processes := run.trainer.peers.size) > 1:
        names += f" in each of {processes} processes"
    for label, text in {
        "Model": ("\n" + " " * 13).join(model + model_summary.lines(weights)),
        "Devices": f"{names}; workers: {settings.workers}, threads: {threads}{rounds}",
        "Run folder": f"{folder.path}" + (f", resuming at step {run.step:,}" if run.step else ""),
        "TensorBoard": f"tensorboard --logdir={shlex.quote(str(folder.path))}",
    }.items():
        _log.info("%-12s %s", label + ":", text)
    if settings.live_view:
        _log.info("%-12s %s", "Live view:", (folder.live / live_view.PAGE).absolute().as_uri())
