"""The numbers in the `info` of an episode's last step, and their totals over many episodes."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

_log = logging.getLogger(__name__)

Numbers = dict[str, float]
Totals = dict[str, np.ndarray]  # By name, `[2, tasks]`: the sum, and the episodes that gave one.

SUCCESS_KEY = "is_success"
MOST_NAMES = 32
_LARGEST = float(np.finfo(np.float32).max)  # As TensorBoard holds them.
# Gymnasium's wrappers write these, and they repeat the return, the length and the flags.
_RECORDS = frozenset({"episode", "TimeLimit.truncated", "final_obs", "final_info", "action_mask"})
_RECORDS |= {"expert_action"}  # A label, and no score.
_ATARI_FRAMES = "episode_frame_number"
_ATARI_RECORDS = _RECORDS | {_ATARI_FRAMES, "frame_number", "lives", "env_id", "seeds"}


def numbers(info: Any, prefix: str = "") -> Numbers:
    """Returns its finite numbers and flags. Those of an inner dictionary are `outer/inner`."""
    if not isinstance(info, Mapping):
        return {}
    skipped = _ATARI_RECORDS if _ATARI_FRAMES in info else _RECORDS
    found = {}
    for key, value in info.items():
        if not isinstance(key, str) or key in skipped or key.startswith("_"):
            continue
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, int | float):
            if abs(value) < _LARGEST:  # Which NaN is not.
                found[prefix + key] = float(value)
        elif not prefix:
            found |= numbers(value, f"{key}/")
    return found


def of_row(info: Any, row: int) -> Any:
    """Returns one environment's part of a vector environment's `info`."""
    if not isinstance(info, Mapping):
        return info[row] if isinstance(info, list | tuple) or np.ndim(info) else None
    return {
        key: of_row(value, row)
        for key, value in info.items()
        if f"_{key}" not in info or info[f"_{key}"][row]
    }


class Names:
    """Admits the first few names, so that an `info` with ever new keys cannot flood the logs."""

    def __init__(self) -> None:
        self._admitted = {SUCCESS_KEY}
        self._reporting_success: set[int] = set()
        self._has_warned = False

    def admits(self, name: str) -> bool:
        if name in self._admitted or len(self._admitted) <= MOST_NAMES:
            self._admitted.add(name)
            return True
        if not self._has_warned:
            self._has_warned = True
            _log.warning(
                "Only the first %d numbers in the episodes' info are logged, and not %r. A key "
                "that begins with _ is left out.",
                MOST_NAMES,
                name,
            )
        return False

    def add(self, totals: Totals, found: Numbers, task: int, tasks: int) -> None:
        """Adds one episode of one of so many `tasks` to the `totals`.

        Once a task has reported `is_success`, an episode of it that says nothing has failed.
        """
        if SUCCESS_KEY in found:
            self._reporting_success.add(task)
        elif task in self._reporting_success:
            found = {**found, SUCCESS_KEY: 0.0}
        for name, value in found.items():
            if name not in totals:
                if not self.admits(name):
                    continue
                totals[name] = np.zeros((2, tasks))
            totals[name][0, task] += value
            totals[name][1, task] += 1
