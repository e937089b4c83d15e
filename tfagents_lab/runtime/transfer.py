"""Starting from other weights, and choosing which weights learn, and how fast."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from tfagents_lab.errors import InputError
from tfagents_lab.networks.pretrained import read_weights
from tfagents_lab.optim.target import TargetWeights
from tfagents_lab.optim.updater import Updater
from tfagents_lab.plumbing.private import sublayers
from tfagents_lab.runtime.contract import Trainer
from tfagents_lab.runtime.storage.checkpoints import Checkpoints, load_chosen
from tfagents_lab.runtime.storage.snapshot import by_path

_log = logging.getLogger(__name__)

_MOST_LISTED = 20


def load_weights(trainer: Trainer, source: Path) -> tuple[str, ...]:
    """Assigns the source's weights that match by name and shape, and returns their names."""
    if trainer.settings.init_from_file:
        return _load_file(trainer, source)
    snapshot = load_chosen(source, best=True)
    weights = _weights(trainer)
    saved = trainer.adapt_weights(snapshot.variables, snapshot.identity)
    loaded, skipped = _assign(trainer, saved, source)

    models = {name.partition("/")[0] for name in weights}
    for name in sorted(saved.keys() - weights.keys()):
        if name.partition("/")[0] in models or name.startswith("moments_"):
            skipped[name] = f"{name}: only there"
    which = f"step {snapshot.step:,} of {source}"
    if source.is_dir() and snapshot.source:
        which += f", {Checkpoints(snapshot.source.parent).rank(snapshot)}"
    _log.info("Loaded from %s:%s", which, _listing(loaded))
    if skipped:
        _log.info("Skipped:%s", _listing(skipped.values()))
    facts = trainer.identity().items()
    other = [fact for fact, own in facts if snapshot.identity.get(fact, own) != own]
    if any(name.startswith("moments_") for name in skipped):
        other.append("the standardising of its observations")
    if other:
        _log.warning("That run differs from this one in %s.", ", ".join(other))
    return loaded


def _load_file(trainer: Trainer, source: Path) -> tuple[str, ...]:
    theirs = read_weights(str(source))
    found = trainer.import_weights(theirs)
    left = theirs.left_over(["*.num_batches_tracked"])
    if not found:
        raise InputError(
            f"--init_from={source}: no layer has the name of one of its modules, with underscores "
            f"for dots. It has:{_listing(left[:_MOST_LISTED])}"
        )
    if wrong := [name for name, array in found.items() if not np.isfinite(array).all()]:
        raise InputError(f"--init_from={source}: its weights for {wrong[0]} are not finite.")
    loaded, skipped = _assign(trainer, found, source)
    _log.info("Loaded from %s:%s", source, _listing(loaded))
    fresh = [line for name, line in skipped.items() if _weights(trainer)[name].trainable]
    if lines := [*fresh, *(f"{name}: only there" for name in left)]:
        _log.warning("Skipped:%s", _listing(lines))
    return loaded


def _assign(
    trainer: Trainer, saved: Mapping[str, Any], source: Path
) -> tuple[tuple[str, ...], dict[str, str]]:
    """Returns the names of the weights that it has set, and a line on each of the others."""
    weights = _weights(trainer)
    skipped = _mismatches(weights, saved)
    loaded = tuple(name for name in weights if name not in skipped)
    if not any(weights[name].trainable for name in loaded):
        raise InputError(
            f"--init_from={source}: no trainable weight matches by name and shape. "
            f"Here are:{_listing(skipped.values())}"
        )
    for name in loaded:
        weights[name].assign(saved[name])
    for target in trainer.tracked.all(TargetWeights):
        target.catch_up()
    return loaded, skipped


def arrange_learning(trainer: Trainer, pretrained: Collection[str]) -> None:
    """Tells the optimizers their peers and which weights were loaded. Refuses idle flags."""
    updaters = trainer.tracked.all(Updater)
    trained = [weight.path for updater in updaters for weight in updater.weights]
    for prefix in getattr(trainer.settings, "train_only", ()):
        if not any(name.startswith(prefix) for name in trained):
            names = [name for name, weight in _weights(trainer).items() if weight.trainable]
            raise InputError(
                f"--train_only={prefix}: no trainable weight's name begins so. They are:"
                f"{_listing(names)}"
            )
    has_own_rate = getattr(trainer.settings, "pretrained_learning_rate", None) is not None
    if has_own_rate and not set(pretrained) & set(trained):
        raise InputError(
            "--pretrained_learning_rate is for weights that --init_from or --pretrained loads, and "
            "this run trains none such."
        )
    for updater in updaters:
        updater.mark_pretrained(pretrained)
        updater.peers = trainer.peers
    if prefixes := getattr(trainer.settings, "train_only", ()):
        _freeze_batch_norm(trainer, prefixes)


def _freeze_batch_norm(trainer: Trainer, free: tuple[str, ...]) -> None:
    """A frozen layer normalises by its statistics and leaves them alone, as under `Model.fit`."""
    for layer in (layer for network in trainer.networks() for layer in sublayers(network)):
        is_free = any(weight.path.startswith(free) for weight in layer.weights)
        if isinstance(layer, keras.layers.BatchNormalization) and not is_free:
            layer.trainable = False


def _weights(trainer: Trainer) -> dict[str, keras.Variable]:
    """Returns the trainer's variables, but for counters, optimizers' slots and target copies."""
    others = {variable.path for variable in trainer.tracked.learning_state}
    return {
        name: variable
        for name, variable in by_path(trainer.variables()).items()
        if name not in others and "float" in variable.dtype
    }


def _mismatches(weights: Mapping[str, keras.Variable], saved: Mapping[str, Any]) -> dict[str, str]:
    """Returns a line on each weight that cannot be loaded. A layer's statistics go together."""
    reasons = {}
    statistics = defaultdict(list)
    for name, weight in weights.items():
        if name not in saved:
            reasons[name] = "only here"
        elif (found := np.shape(saved[name])) != (shape := tuple(weight.shape)):
            reasons[name] = f"{shape} here, {found} there"
        if not weight.trainable:
            statistics[name.rpartition("/")[0]].append(name)
    for names in statistics.values():
        if any(name in reasons for name in names):
            reasons |= {name: "goes with its layer" for name in names if name not in reasons}
    return {name: f"{name}: {reason}" for name, reason in reasons.items()}


def _listing(lines: Iterable[str]) -> str:
    return "".join(f"\n  {line}" for line in lines)
