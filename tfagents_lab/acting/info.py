"""The names under which the numbers in an episode's last `info` are logged and reported."""

from collections.abc import Collection, Sequence

from tfagents_lab.acting.rollouts import LENGTH, RETURN, SUCCESS
from tfagents_lab.envs.host.infos import SUCCESS_KEY, Totals
from tfagents_lab.runtime.contract import Scalars

# The run's own figures, with which a key of the same name must not be mixed.
_TAKEN = frozenset({RETURN, LENGTH, SUCCESS, "return", "return_std", "length"})


def tags(keys: Collection[str], taken: Collection[str] = ()) -> tuple[str, ...]:
    """Returns each key's tag in the logs. `taken` are tags that the run logs already."""
    success = SUCCESS if SUCCESS not in taken else SUCCESS_KEY
    return tuple(success if key == SUCCESS_KEY else _free(key, keys, taken) for key in keys)


def figures(keys: Collection[str]) -> tuple[str, ...]:
    """Returns each key's name in an evaluation."""
    return tuple("success" if key == SUCCESS_KEY else _free(key, keys) for key in keys)


def scalars(totals: Totals, tasks: Sequence[str], taken: Collection[str] = ()) -> list[Scalars]:
    """Returns the mean of each number over the episodes that gave it."""
    named = zip(tags(totals, taken), totals.values(), strict=True)
    return [Scalars(tuple(tasks), (tag,), sums[:, None], counts) for tag, (sums, counts) in named]


def _free(key: str, keys: Collection[str], taken: Collection[str] = ()) -> str:
    clashes = key in _TAKEN or key in taken or (key == "success" and SUCCESS_KEY in keys)
    return f"info/{key}" if clashes else key
