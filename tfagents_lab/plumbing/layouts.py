"""A nest's layout is the same nest with a name for each leaf, which JSON can hold."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfagents_lab.errors import InputError


def leaf_names(nest: Any, default: str) -> Any:
    """Returns the layout. A leaf is named by its keys, or else as `default` and its indices."""

    def named(node: Any, path: str) -> Any:
        if isinstance(node, Mapping):
            return {
                key: named(each, f"{path}_{key}" if path else key) for key, each in node.items()
            }
        if isinstance(node, tuple | list):
            return tuple(named(each, f"{path or default}_{n}") for n, each in enumerate(node))
        return path or default

    names = tf.nest.flatten(layout := named(nest, ""))
    if len(set(names)) < len(names):
        raise InputError(f"Two of the {default} have one name: {', '.join(names)}. Rename one.")
    return layout


def from_names(layout: Any, leaves: Mapping[str, Any]) -> Any:
    """Returns the named leaves in the layout's nest, whose sequences are tuples."""
    if isinstance(layout, Mapping):
        return {key: from_names(each, leaves) for key, each in layout.items()}
    if isinstance(layout, tuple | list):
        return tuple(from_names(each, leaves) for each in layout)
    return leaves[layout]


def by_name(layout: Any, nest: Any) -> dict[str, Any]:
    """Does the reverse of `from_names`. A nest of another form raises `ValueError`."""
    if isinstance(layout, str):
        return {layout: nest}
    if isinstance(layout, Mapping) and isinstance(nest, Mapping) and layout.keys() <= nest.keys():
        pairs = [(each, nest[key]) for key, each in layout.items()]
    elif isinstance(layout, tuple | list) and isinstance(nest, tuple | list):
        pairs = list(zip(layout, nest, strict=True))
    else:
        raise ValueError(f"Expected {layout}.")
    return {name: leaf for pair in pairs for name, leaf in by_name(*pair).items()}
