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
    steps: int  # By how much the global step advances.
    experience: Any  # For `Trainer.learn`.
    state: State  # The worker's next state. It counts only once the experience is learnt.
    scalars: Sequence[Scalars] = ()


@dataclasses.dataclass(frozen=True)
class Validation:
    score: float  # The checkpoint with the highest is kept as the best.
    scalars: Sequence[Scalars] = ()
    images: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)  # [H, W, 3] bytes.
    keep_images: bool = False  # As files in DIR/samples too.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    summary: Mapping[str, float]
    tasks: Mapping[str, Mapping[str, float]]
    files: Mapping[str, bytes] = dataclasses.field(default_factory=dict)  # For DIR/evaluation.


class Worker(abc.ABC):
    """One stream of experience. It keeps nothing between calls but the state that it returns."""

    tasks: Sequence[str] = ()  # Named when the worker fails or stalls.

    def initial_state(self, step: int) -> State:
        return ()

    @abc.abstractmethod
    def collect(self, state: State, step: int) -> Collected:
        """Runs beside other workers and `learn`, so it writes to nothing shared."""

    def close(self) -> None:  # noqa: B027 (optional)
        """Releases what the worker holds. Not called while it is collecting."""


class Trainer(abc.ABC):
    """Owns the global network and its optimizers. Built from an instance of `settings_class`."""

    settings_class: ClassVar[type[RunSettings]] = RunSettings
    needs_rounds: ClassVar[bool] = False  # Whether `learn` must have every worker's experience.
    headlines: Mapping[str, str] = {}  # Label in the progress line: scalar's name.
    plotted: Sequence[str] = ()  # The scalars in the run's plot, in place of the usual ones.
    goal: float | None = None  # The validation score at which the run is finished.
    network: keras.Model
    # Where the budget ends, for schedules. The runtime sets it: under `--episodes`, an estimate.
    final_step: float
    peers: Peers = ALONE  # The runtime sets it before `prepare`, here and in each `Updater`.

    def __init__(self, settings: Any) -> None:
        self.settings, self.final_step = settings, settings.steps
        self.devices = devices.IN_USE.get()

    @functools.cached_property
    def tracked(self) -> Tracked:
        """The layers, optimizers and variables that it holds, as found once it has been built."""
        return Tracked.of(self)

    def variables(self) -> Sequence[keras.Variable]:
        """Returns all that a checkpoint must hold. Each is saved under its `path`."""
        tracked = self.tracked
        return [*tracked.weights, *tracked.seed_states, *tracked.learning_state]

    def networks(self) -> Sequence[keras.Layer]:
        """Returns the layers that `--precision` and `--train_only` apply to."""
        return self.tracked.all(keras.Layer)

    def assets(self) -> Mapping[str, bytes]:
        """Files that the weights are useless without, such as a tokenizer, by their names.

        The run keeps them, and the trainer is built with `assets=` ever after.
        """
        return {}

    def epoch_size(self) -> int:
        """The steps of one pass over the training data, for a budget in epochs."""
        return 0

    def initialize(self) -> tuple[str, ...]:
        """Called for a new run only. Returns the paths of the pretrained weights that it loaded."""
        return ()

    def prepare(self) -> None:  # noqa: B027 (optional)
        """Sets up what only training needs. Called once, after the variables are restored."""

    @abc.abstractmethod
    def make_worker(self, index: int) -> Worker:
        """Called after `prepare`."""

    @abc.abstractmethod
    def learn(self, experiences: Sequence[Any], step: int) -> Sequence[Scalars]:
        """The only code that changes the variables. Calls never overlap.

        It gets one worker's experience, or in rounds every worker's, in their order. On a cluster,
        that is every worker of this process, and each process has as many.
        """

    def validate(self) -> Validation | None:
        """Scores the present weights. No `learn` runs meanwhile.

        It may set a variable that learning never reads, such as a fitted temperature.
        """
        return None

    def validation_rules(self) -> str:
        """What a score rests on besides the weights. Scores under other rules do not compete."""
        return ""

    def evaluate(self, episodes: int, videos: Path | None) -> Evaluation:
        raise InputError(f"--trainer={self.settings.trainer} has no evaluation.")

    def show(self, episodes: int) -> None:
        """Plays episodes in a live window."""
        raise InputError(f"--trainer={self.settings.trainer} has nothing to show in a window.")

    def predict(self, paths: Sequence[Path]) -> Iterable[tuple[str, bytes]]:
        """The name and content of each file that holds what it makes of these."""
        raise InputError(f"--trainer={self.settings.trainer} makes no predictions from files.")

    def served(self) -> Served:
        """What `export` writes. The trainer is not used again."""
        if (example := self.example_inputs()) is None:
            raise InputError(f"--trainer={self.settings.trainer} needs example_inputs to export.")
        named = example if isinstance(example, Mapping) else {"inputs": example}
        return Served(self.network, signature_of(named))

    def replay_arrays(self) -> Mapping[str, np.ndarray]:
        """State that is too large to keep with every checkpoint. Only the newest has it."""
        return {}

    def restore_replay(self, arrays: Mapping[str, np.ndarray]) -> None:  # noqa: B027 (optional)
        """Called after `prepare`, if they were saved. Reading one may raise: then keep none."""

    def identity(self) -> Mapping[str, str]:
        """Facts that the weights rest on. A checkpoint saved under others is refused."""
        return {}

    def worker_identity(self) -> str:
        """What only the workers' states rest on. A resume checks it, and an evaluation does not."""
        return ""

    def example_inputs(self) -> Any:
        """A batch for `network`, from which TensorBoard's graph is drawn; None for no graph."""
        return None
