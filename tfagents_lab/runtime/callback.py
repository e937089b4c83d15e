"""The class that users subclass to hook into a run, and what its methods can do to the run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfagents_lab.config.budget import Count
from tfagents_lab.errors import InputError
from tfagents_lab.plumbing import plain_data
from tfagents_lab.runtime.contract import GLOBAL, Trainer


class RunControl:
    """A callback's view of the run, for the length of one call.

    It has the run's `step`, its count of `episodes`, its `settings`, and the `network`, which a
    callback may call but must not change. What it is asked to do is done once the call returns.
    """

    def __init__(self, trainer: Trainer, count: Count) -> None:
        self.step = count.steps
        self.episodes = count.episodes
        self.settings = trainer.settings
        self.network = trainer.network
        self.logged: dict[tuple[str, str], float] = {}  # By task and name.
        self.calls: list[tuple[str, str]] = []  # Each method's name, and its arguments as text.
        self.stopping = False

    def log(self, values: Mapping[str, float], task: str = GLOBAL) -> None:
        """Adds a point to a curve of each name, wherever the run's own scalars go."""
        self.logged |= {(str(task), str(name)): float(value) for name, value in values.items()}

    def stop(self) -> None:
        """Finishes the run at this step, which is validated and saved."""
        self.stopping = True

    def call_environments(self, method: str, /, *args: Any, **kwargs: Any) -> None:
        """Has a method of every training environment called, before its worker next collects.

        The arguments are plain data. A resume makes all calls again, in their order.
        """
        try:
            self.calls.append((str(method), plain_data.to_text((args, kwargs))))
        except TypeError as error:
            raise InputError(f"The arguments of {method} cannot be saved: {error}.") from None


class Callback:
    """Hooks into a run. Override the methods that you need. See docs/how-to/callbacks.md.

    No two calls overlap, and no update runs beside one. `scalars` has each curve's mean over all
    tasks under its name, such as `Episode Return`, and that of one task under `task/name`.
    """

    def on_start(self, run: RunControl) -> None:
        """Runs before the first step of a new or resumed run, once the state is restored."""

    def on_summary(self, run: RunControl, scalars: Mapping[str, float]) -> None:
        """Gets the means of training since the last call, every `--summary_every` steps."""

    def on_validation(self, run: RunControl, scalars: Mapping[str, float]) -> None:
        """Gets each validation's figures, with `Validation Score`, before any save of that step."""

    def on_save(self, run: RunControl, checkpoint: Path) -> None:
        """Gets the prefix of each checkpoint's files, once they are written."""

    def on_end(self, run: RunControl, status: str) -> None:
        """Runs after the last save, with the status `finished`, `interrupted` or `failed`."""

    def get_state(self) -> Any:
        """Returns plain data for checkpoints: by default, the attributes without a leading `_`."""
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def set_state(self, state: Any) -> None:
        """Takes back what `get_state` returned, when the run resumes."""
        vars(self).update(state)
