"""Plain data as JSON text and back, with its types kept. Reading it never runs code."""

import collections
import json
from typing import Any

import numpy as np

_COLLECTIONS = {"tuple": tuple, "set": set}


def to_text(value: Any) -> str:
    """Raises `TypeError` for all but numbers, text, NumPy arrays and built-in containers."""
    try:
        return json.dumps(_tagged(value))
    except RecursionError:
        raise TypeError("it contains itself, or is nested too deeply") from None


def from_text(text: str) -> Any:
    """Returns the value that `to_text` was given."""
    return json.loads(text, object_hook=_untagged)


def _tagged(value: Any) -> Any:
    """Returns the value with a JSON object, which names the type, for each that JSON lacks."""
    kind = type(value)  # A subclass would come back as its base, and so is refused.
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, np.bool_ | np.integer | np.floating | np.str_):
        return value.item()
    if kind is list:
        return [_tagged(item) for item in value]
    if kind is dict:
        return {"type": "dict", "items": [[_tagged(k), _tagged(v)] for k, v in value.items()]}
    if kind in _COLLECTIONS.values():
        return {"type": kind.__name__, "items": _tagged(list(value))}
    if kind is collections.deque:
        return {"type": "deque", "items": _tagged(list(value)), "maxlen": value.maxlen}
    if kind is np.ndarray and value.dtype.kind in "biuf":
        items = value.ravel().tolist()
        return {"type": "array", "items": items, "dtype": value.dtype.name, "shape": value.shape}
    raise TypeError(f"{kind.__name__} is not plain data")


def _untagged(tagged: dict[str, Any]) -> Any:
    kind, items = tagged["type"], tagged["items"]
    if kind == "dict":
        return dict(items)
    if kind == "deque":
        return collections.deque(items, tagged["maxlen"])
    if kind == "array":
        return np.array(items, tagged["dtype"]).reshape(tagged["shape"])
    return _COLLECTIONS[kind](items)
