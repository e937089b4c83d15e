"""Says in words how a run reads its spaces."""

import gymnasium
import numpy as np

from tfagents_lab.envs import bounds
from tfagents_lab.envs.spaces import Actions, Leaf, Observations, is_text

_LONGEST_SPACE = 70


def of_observations(observations: Observations, standardized: set[str], scaled: bool) -> list[str]:
    """Returns a line for each leaf. `scaled` says that the default encoder takes them."""
    lines = []
    for name, leaf in observations.leaves.items():
        use = "standardised by running moments" if name in standardized else _use(leaf, scaled)
        lines.append(f"{name}: " * bool(leaf.path) + f"{_space(leaf.space)}, {use}")
    return lines


def of_actions(actions: Actions) -> str:
    if actions.sizes:
        return _space(actions.space)
    ends = [_span(actions.centre + sign * actions.radius) for sign in (-1, 1)]
    clipped = (bounds.is_finite(actions.low) | bounds.is_finite(actions.high)).any()
    return (
        f"{_space(actions.space)}; the policy's -1 is {ends[0]}, and its 1 is {ends[1]}"
        + "; clipped to the bounds" * bool(clipped)
    )


def _use(leaf: Leaf, scaled: bool) -> str:
    if leaf.kind == "mask":
        return "the mask of the actions"
    if leaf.kind == "text":
        words = len(leaf.vocabulary.words)
        return f"up to {leaf.vocabulary.length} tokens, of a vocabulary of {words:,} words"
    if not scaled:
        return "given to the network as it is"
    if leaf.kind == "category":
        return "one-hot"
    if leaf.kind == "grid":
        return "a grid of codes, embedded"
    what = "a picture" if leaf.kind == "image" else "a vector"
    if not leaf.scale.keys() & {"smallest", "largest"}:
        return f"{what}, not scaled"
    smallest, largest = (_span(leaf.scale.get(*end)) for end in (("smallest", 0), ("largest", 1)))
    return f"{what}, scaled so that {smallest} is 0 and {largest} is 1"


def _space(space: gymnasium.Space) -> str:
    """Describes a space briefly. A Box by itself prints all of its bounds, if they differ."""
    if is_text(space):
        return type(space).__name__
    text = " ".join(str(space).split())
    if len(text) <= _LONGEST_SPACE:
        return text
    return f"{type(space).__name__}({getattr(space, 'shape', '')}, {getattr(space, 'dtype', '')})"


def _span(values: object) -> str:
    least = np.min(np.asarray(values))
    most = np.max(np.asarray(values))
    return f"{least:g}" if least == most else f"{least:g} to {most:g}"
