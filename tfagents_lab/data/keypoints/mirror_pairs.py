"""The joints that change places in a mirror, from their names or from `--flip_pairs`."""

import re
from collections.abc import Sequence

from tfagents_lab.errors import InputError

NONE = ("none",)  # As `--flip_pairs`, it says that a mirror swaps no joints.

Pairs = list[tuple[str, str]]

# A side is a word, or a letter at either end of a word: `L_ear`, `earL`, `lknee`, `pawLF`.
_LEFT = re.compile(r"(?i:left)|(?<![A-Za-z])l|l(?![A-Za-z])|L(?![A-Z])|(?<![A-Z])L")
_SIDED = re.compile(r"(?<![a-z])(left|right|[lr](?![a-z]))")


def given(flag: Sequence[str], joints: Sequence[str]) -> Pairs:
    """Returns the pairs of `--flip_pairs`."""
    pairs = [pair.partition(":")[::2] for pair in flag if tuple(flag) != NONE]
    named = [name for pair in pairs for name in pair]
    if len(set(named) & set(joints)) < len(named):
        raise InputError(
            "--flip_pairs takes pairs of different joints, as a:b,c:d, or none. The joints are "
            f"{', '.join(joints)}."
        )
    return pairs


def by_name(joints: Sequence[str], words_only: bool = False) -> Pairs:
    """Pairs the names that differ only in `left` and `right`, or else in `L` and `R`."""
    free = {name.lower(): name for name in joints}
    pairs = []
    for name in joints:
        lower = name.lower()
        others = [lower.replace("left", "right")]
        for side in () if words_only else _LEFT.finditer(name):
            right = "right" if len(side[0]) > 1 else "r"
            others.append(lower[: side.start()] + right + lower[side.end() :])
        other = next((each for each in others if each != lower and each in free), None)
        if other and lower in free:
            pairs.append((free.pop(lower), free.pop(other)))
    return pairs


def require_complete(pairs: Pairs, joints: Sequence[str]) -> None:
    """Raises if the names leave it open whether a mirror swaps some joints."""
    paired = {name for pair in pairs for name in pair}
    words = {name: re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower() for name in joints}
    lone = [name for name in joints if name not in paired and _SIDED.search(words[name])]
    if lone or not pairs:
        cause = f"{lone[0]} has no counterpart" if lone else "no pair of left and right was found"
        raise InputError(
            f"--flip has to swap left and right joints, but {cause} among {', '.join(joints)}. "
            "List the pairs as --flip_pairs=a:b,c:d, or give --flip_pairs=none if there are none."
        )


def permutation(pairs: Pairs, joints: Sequence[str]) -> list[int]:
    """Returns the number of the joint that each becomes in a mirror."""
    swaps = {first: second for pair in pairs for first, second in (pair, pair[::-1])}
    return [joints.index(swaps.get(name, name)) for name in joints]
