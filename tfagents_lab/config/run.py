"""Settings of the runtime, which every trainer has."""

import dataclasses
import math
import re
from pathlib import Path
from typing import NamedTuple

from tfagents_lab.config import imports, values
from tfagents_lab.config.budget import Budget
from tfagents_lab.config.settings import Settings, setting
from tfagents_lab.errors import InputError

EXPORTED = {"keras": "model.keras", "saved_model": "saved_model", "litert": "model.tflite"}
LOWEST = "min:"  # Before the metric of `--best_by`, if lower is better.
_WEIGHTS_FILES = (".safetensors", ".pth", ".pt", ".pth.tar", ".bin", ".dat")
_CHECKPOINT_HELP = (
    "best, latest or a step. If empty, the best, or the latest if none was validated."
)


def parse_device(text: str) -> str:
    device = text.lower().replace(" ", "")
    if not re.fullmatch(r"auto|gpu|cpu|cpu:[1-9]\d{0,2}|gpu:\d{1,3}(,gpu:\d{1,3})*", device):
        raise ValueError("expected auto, gpu, cpu, cpu:N (N logical CPUs) or a list: gpu:0,gpu:1")
    return device


def parse_callbacks(text: str) -> tuple[str, ...]:
    try:
        return tuple(map(imports.parse_function, values.split_list(text)))
    except ValueError:
        raise ValueError("expected module:name, or several with commas between them") from None


class Footprint(NamedTuple):
    """What one update holds, from which the runtime tells at the start whether it fits."""

    rows: int = 0  # That go through the network together.
    rows_held: int = 0  # Whose inputs are in memory meanwhile, if those are more.
    gradients: int = 1  # That workers hold at once.
    flags: str = ""  # Those that set the rows, for a message.


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    """Run"""

    trainer: str = setting("", "A built-in trainer, or a class of your own as module:Class.")
    run_dir: Path | None = setting(
        None,
        "The run's folder; a run found there is resumed. If empty, runs/<flag file's stem>, or if "
        "another experiment is there, the next free one.",
        at_evaluation=True,
        may_change=True,
    )
    resume: bool = setting(
        False,
        "Go on with the run in --run_dir even if the flags describe another experiment. It is "
        "never saved.",
        may_change=True,
    )
    resume_from: Path | None = setting(
        None, "A checkpoint, or a run folder for its latest, to continue in a new --run_dir."
    )
    init_from: Path | None = setting(
        None,
        "A checkpoint, a run folder for its best, or a file of PyTorch's, whose weights start a "
        "new run.",
    )
    steps: int = setting(
        1_000_000, "The budget in global steps, resumed ones included.", low=1, may_change=True
    )
    workers: int = setting(
        4, "Independent streams of experience.", low=1, high=1024, may_change=True
    )
    threads: int | None = setting(
        None,
        "Threads that run the workers. If empty, one per usable core.",
        low=1,
        high=1024,
        may_change=True,
    )
    op_threads: int = setting(
        1,
        "Threads that share each large op, such as a convolution; 0 is one per core.",
        low=0,
        high=1024,
        may_change=True,
    )
    deterministic: bool = setting(
        False, "Advance in rounds, so that the result depends on no timing, thread count or stop."
    )
    device: str = setting(
        "auto",
        "auto, gpu, cpu, cpu:N (N logical CPUs) or a list such as gpu:0,gpu:1.",
        parse=parse_device,
        at_evaluation=True,
        may_change=True,
    )
    cluster: str = setting(
        "auto",
        "Where to find the run's other processes. auto reads TF_CONFIG, if that is set.",
        choices=("auto", "slurm", "none"),
        may_change=True,
    )
    cluster_port: int = setting(
        8888,
        "Under slurm, the port of each node's first process.",
        low=1,
        high=65_535,
        may_change=True,
    )
    trust_network: bool = setting(
        False,
        "Let a cluster listen on addresses that other machines can reach. It is never saved.",
        may_change=True,
    )
    cluster_timeout: float = setting(
        900.0,
        "The seconds that a process waits for the others, a validation included.",
        low=1,
        high=1e6,
        may_change=True,
    )
    seed: int = setting(0, "Fixes every random source.", low=0, below=2**32, at_evaluation=True)
    checkpoint_every: int | None = setting(
        None, "Global steps between saves. If empty, a tenth of the budget.", low=1, may_change=True
    )
    checkpoint_minutes: float = setting(
        10.0, "Also save after this long without a save.", above=0, may_change=True
    )
    keep_checkpoints: int = setting(
        10, "Newest saves to keep, besides the best.", low=1, may_change=True
    )
    validate_every: int | None = setting(
        None,
        "Global steps between validations; 0 is never. If empty, a tenth of the budget.",
        low=0,
        may_change=True,
    )
    validation_episodes: int = setting(
        10, "Episodes per task in a validation.", low=1, high=100_000, may_change=True
    )
    best_by: str = setting(
        "",
        "The validation metric that chooses the best checkpoint, such as success, or "
        f"{LOWEST}length if lower is better. If empty, the trainer's own score.",
        may_change=True,
    )
    test_episodes: int = setting(
        100,
        "Episodes per task in a test, unless evaluate is given --episodes.",
        low=1,
        high=100_000,
        may_change=True,
    )
    test_after_train: bool = setting(
        False, "When the run finishes, do what `evaluate --checkpoint=all` does.", may_change=True
    )
    summary_every: int | None = setting(
        None,
        "Global steps that one logged mean covers. If empty, a 200th of the budget.",
        low=1,
        may_change=True,
    )
    callbacks: tuple[str, ...] = setting(
        (),
        "Subclasses of api.Callback, as module:name, which hook into the run.",
        parse=parse_callbacks,
        from_python=True,
    )
    wandb: bool = setting(
        False, "Mirror the flags and scalars to Weights & Biases.", may_change=True
    )
    mlflow: bool = setting(False, "Mirror the flags and scalars to MLflow.", may_change=True)
    live_view: bool = setting(
        False,
        "At each validation, put videos, pictures and curves on the page DIR/live/index.html.",
        may_change=True,
    )
    stall_seconds: float = setting(
        120.0, "Name a worker that is silent for this long.", above=0, may_change=True
    )
    profile: bool = setting(
        False, "Write a short trace for TensorBoard's Profile tab.", may_change=True
    )
    verbosity: int = setting(
        0,
        "-1 shows only warnings, 0 adds progress, 1 adds TensorFlow's own log.",
        low=-1,
        at_evaluation=True,
        may_change=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cluster != "slurm":
            self.refuse(["cluster_port"], f"--cluster={self.cluster}")
        if self.validate_every == 0:
            self.refuse(["best_by", "live_view"], "--validate_every=0")

    def budget(self, epoch_size: int = 0) -> Budget:
        """Returns the run's length, given the steps of one pass over any training data."""
        if episodes := self.episode_budget:
            return Budget(episodes, "episodes", "--episodes")
        if epochs := self.epoch_budget:
            return Budget(math.ceil(epochs * epoch_size), "steps", "--epochs")
        if self.steps:
            return Budget(self.steps, "steps", "--steps")
        return Budget(self.default_steps(epoch_size), "steps", "--epochs")

    def default_steps(self, examples: int) -> int:
        """Returns the budget of a trainer on this many examples, if its `steps` is empty."""
        raise InputError("Give --steps.")

    @property
    def init_from_file(self) -> Path | None:
        """`--init_from`, if it names PyTorch's weights."""
        source = self.init_from
        if not source or source.is_dir():
            return None
        is_whole = source.is_file() and source.suffix in ("", ".ckpt")  # Ours are only prefixes.
        return source if is_whole or source.name.lower().endswith(_WEIGHTS_FILES) else None

    @property
    def init_from_run(self) -> Path | None:
        """`--init_from`, if it names a run or one of its checkpoints."""
        return None if self.init_from_file else self.init_from

    @property
    def footprint(self) -> Footprint:
        return Footprint()

    @property
    def suits_onednn(self) -> bool:
        """Whether its network is known to learn faster with oneDNN's convolutions."""
        return False

    @property
    def may_suit_cpu(self) -> bool:
        """Whether `--device=auto` should build the trainer, and ask its `suits_cpu`."""
        return False

    @property
    def overlaps(self) -> bool:
        """Whether each round is collected while the one before it is learnt."""
        return False

    @property
    def episode_budget(self) -> int | None:
        """The budget in place of `steps`, of a trainer that counts episodes."""
        return None

    @property
    def epoch_budget(self) -> float | None:
        """The budget in place of `steps`, of a trainer on a data set."""
        return None

    @property
    def episodes_between_saves(self) -> int | None:
        return None


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvaluateSettings(Settings):
    """Evaluation"""

    checkpoint: str = setting(
        "",
        "best, latest, a step, or all: validate each one kept and report on the best. If empty, "
        "the best, or the latest if none was validated.",
    )
    episodes: int = setting(
        100,
        "Episodes per task, in place of the run's --test_episodes.",
        low=1,
        high=100_000,
        may_change=True,
    )
    video: bool = setting(False, "Save GIFs of some episodes in the run's videos folder.")
    render: bool = setting(False, "Play the episodes in a window, and write nothing.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class PredictSettings(Settings):
    """Prediction"""

    checkpoint: str = setting("", _CHECKPOINT_HELP)
    out: Path | None = setting(None, "The folder to write in. If empty, DIR/predictions.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExportSettings(Settings):
    """Export"""

    checkpoint: str = setting("", _CHECKPOINT_HELP)
    format: tuple[str, ...] = setting((*EXPORTED,), "What to write.", choices=(*EXPORTED,))
    out: Path | None = setting(None, "The folder to write in. If empty, DIR/export.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.format:
            raise InputError(f"--format takes one or more of {', '.join(EXPORTED)}.")


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReportSettings(Settings):
    """Report"""

    out: Path = setting(Path("report.html"), "The page to write.")
