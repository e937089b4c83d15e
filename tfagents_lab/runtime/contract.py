"""What the runtime asks of an algorithm: workers that collect, and a trainer that learns."""

import abc
import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import keras
import numpy as np
from numpy.typing import ArrayLike

from tfagents_lab.config.run import RunSettings
from tfagents_lab.errors import InputError
from tfagents_lab.networks import pretrained, torch_layers
from tfagents_lab.plumbing.peers import ALONE, Peers
from tfagents_lab.runtime import devices
from tfagents_lab.runtime.tracking import Tracked
from tfagents_lab.serving.model import Served, signature_of

GLOBAL = "global"  # The task of scalars that describe the whole run.

State = Any  # Tensors, nested in tuples and dictionaries. Their shapes never change.


@dataclasses.dataclass(frozen=True)
class Scalars:
    """Totals to be logged. The runtime adds them up over a window, and writes their means."""

    tasks: tuple[str, ...]
    names: tuple[str, ...]
    sums: ArrayLike  # [tasks, names]
    counts: ArrayLike  # [tasks] how many episodes or updates each row sums over.

    @classmethod
    def of(cls, values: Mapping[str, float], task: str = GLOBAL) -> Self:
        return cls((task,), tuple(values), np.array([list(values.values())]), np.ones(1))


class EpisodeScalars(Scalars):
    """Totals over the episodes that have just ended, which count towards `--episodes`."""


@dataclasses.dataclass(frozen=True)
class Collected:
    """What one call of `Worker.collect` returns."""

    steps: int  # By how much the global step advances.
    experience: Any  # For `Trainer.learn`.
    state: State  # The worker's next state. It counts only once the experience is learnt.
    scalars: Sequence[Scalars] = ()


@dataclasses.dataclass(frozen=True)
class Validation:
    """A score on held-out data. `--best_by` may put the mean of one of `scalars` in its place."""

    score: float  # The checkpoint with the highest is the best. NaN is none, and never the best.
    scalars: Sequence[Scalars] = ()
    images: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)  # [H, W, 3] bytes.
    keep_images: bool = False  # As files in DIR/samples too.
    other_scalars: Sequence[Scalars] = ()  # Only logged: they are of another model or other data.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """The figures of a test, over all tasks and for each."""

    summary: Mapping[str, float]
    tasks: Mapping[str, Mapping[str, float]]
    files: Mapping[str, bytes] = dataclasses.field(default_factory=dict)  # For DIR/evaluation.


class Worker(abc.ABC):
    """A worker collects one stream of experience, and keeps only the state that it returns."""

    tasks: Sequence[str] = ()  # Named when the worker fails or stalls.

    def initial_state(self, step: int) -> State:
        """Returns the state that a worker begins with, unless a checkpoint has one for it."""
        return ()

    @abc.abstractmethod
    def collect(self, state: State, step: int) -> Collected:
        """Runs beside other workers and `learn`, so it writes to nothing shared."""

    def call_environments(self, method: str, /, *args: Any, **kwargs: Any) -> None:
        """Calls a method of each of its environments, for a callback.

        It runs between the worker's collects, and may also come before `initial_state`.
        """
        raise InputError("this trainer has no environments that take calls.")

    def close(self) -> None:  # noqa: B027 (optional)
        """Releases what the worker holds. Not called while it is collecting."""


class Trainer(abc.ABC):
    """Owns the global network and its optimizers. Built from an instance of `settings_class`."""

    settings_class: ClassVar[type[RunSettings]] = RunSettings
    needs_rounds: ClassVar[bool] = False  # Whether `learn` must have every worker's experience.
    has_videos: ClassVar[bool] = True  # Whether `evaluate` takes `--video`.
    headlines: Mapping[str, str] = {}  # Label in the progress line: scalar's name.
    plotted: Sequence[str] = ()  # The scalars in the run's plot, in place of the usual ones.
    goal: float | None = None  # The validation score at which the run is finished.
    network: keras.Model
    # Where the budget ends, for schedules. The runtime sets it: under `--episodes`, an estimate.
    final_step: float
    peers: Peers = ALONE  # The runtime sets it before `prepare`, here and in each `Updater`.

    def __init__(self, settings: Any) -> None:
        self.settings = settings
        self.final_step = settings.steps
        self.overlaps: bool = settings.overlaps
        self.devices = devices.IN_USE.get()

    @functools.cached_property
    def tracked(self) -> Tracked:
        """Finds the layers, optimizers and variables that it holds, once it has been built."""
        return Tracked.of(self)

    def variables(self) -> Sequence[keras.Variable]:
        """Returns all that a checkpoint must hold. Each is saved under its `path`."""
        tracked = self.tracked
        return [*tracked.weights, *tracked.seed_states, *tracked.learning_state]

    def networks(self) -> Sequence[keras.Layer]:
        """Returns the layers that `--precision` and `--train_only` apply to."""
        return self.tracked.all(keras.Layer)

    def assets(self) -> Mapping[str, bytes]:
        """Returns the files that the weights are useless without, such as a tokenizer, by name.

        The run keeps them, and the trainer is built with `assets=` ever after. Exports have them
        too, unless a name ends in `.private`.
        """
        return {}

    def suits_cpu(self) -> bool:
        """Says whether it would spend more time in reaching a GPU than it would save there."""
        return False

    def epoch_size(self) -> int:
        """Returns the steps of one pass over the training data, for a budget in epochs."""
        return 0

    def initialize(self) -> tuple[str, ...]:
        """Loads pretrained weights, for a new run only, and returns their paths."""
        return ()

    def adapt_weights(
        self, weights: Mapping[str, np.ndarray], identity: Mapping[str, str]
    ) -> Mapping[str, np.ndarray]:
        """Returns the weights of a run of this `identity` as `--init_from` should load them."""
        return weights

    def import_weights(self, weights: pretrained.Weights) -> Mapping[str, np.ndarray]:
        """Returns PyTorch's weights by the paths of the variables that `--init_from` should set."""
        return torch_layers.by_name(self.networks(), weights)

    def prepare(self) -> None:  # noqa: B027 (optional)
        """Sets up what only training needs. Called once, after the variables are restored."""

    @abc.abstractmethod
    def make_worker(self, index: int) -> Worker:
        """Returns the worker of this index. It is called after `prepare`."""

    @abc.abstractmethod
    def learn(self, experiences: Sequence[Any], step: int) -> Sequence[Scalars]:
        """Updates the variables, which nothing else changes. Calls never overlap.

        It gets one worker's experience, or in rounds every worker's, in their order. On a cluster,
        that is every worker of this process, and each process has as many.
        """

    def hand_over(self) -> None:  # noqa: B027 (optional)
        """Fixes the weights that workers will act with while the coming `learn` runs.

        It is called only if the settings have `overlaps`, and while no worker is collecting.
        """

    def validate(self) -> Validation | None:
        """Scores the present weights. No `learn` runs meanwhile.

        It may set a variable that learning never reads, such as a fitted temperature.
        """
        return None

    def validation_rules(self) -> str:
        """Returns what a score rests on besides the weights. Only like scores compete."""
        return ""

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        """Tests the present weights. `videos` is None unless `film` is the caller."""
        raise InputError(f"--trainer={self.settings.trainer} has no evaluation.")

    def evaluation_conditions(self, episodes: int) -> Mapping[str, Any]:
        """Returns what an evaluation's figures rest on, which `evaluation.json` records by name."""
        return {"episodes": episodes}

    def film(self, episodes: int, videos: Path) -> None:
        """Saves videos of some episodes in this folder. It is called once the scores are written.

        Unless a trainer overrides it, this evaluates again, and now gives `evaluate` the folder.
        """
        self.evaluate(episodes, videos)

    def show(self, episodes: int) -> None:
        """Plays episodes in a live window."""
        raise InputError(f"--trainer={self.settings.trainer} has nothing to show in a window.")

    def predict(self, paths: Sequence[Path]) -> Iterable[tuple[str, bytes]]:
        """Yields the name and content of each file of predictions for these inputs."""
        raise InputError(f"--trainer={self.settings.trainer} makes no predictions from files.")

    def served(self) -> Served:
        """Returns the model that `export` writes. The trainer is not used again."""
        if (example := self.example_inputs()) is None:
            raise InputError(f"--trainer={self.settings.trainer} needs example_inputs to export.")
        named = example if isinstance(example, Mapping) else {"inputs": example}
        return Served(self.network, signature_of(named))

    def replay_arrays(self) -> Mapping[str, np.ndarray]:
        """Returns state that is so large that only the newest checkpoint keeps it."""
        return {}

    def restore_replay(self, arrays: Mapping[str, np.ndarray]) -> None:  # noqa: B027 (optional)
        """Takes saved arrays back, after `prepare`. Reading one may raise: then keep none."""

    def identity(self) -> Mapping[str, str]:
        """Returns facts that the weights rest on. A checkpoint saved under others is refused."""
        return {}

    def worker_identity(self) -> str:
        """Returns what only the workers' states rest on, which only a resume checks."""
        return ""

    def example_inputs(self) -> Any:
        """Returns a batch for `network`, from which TensorBoard's graph is drawn, or None."""
        return None
