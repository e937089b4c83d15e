"""Flag values between text and Python. A bad value raises `ValueError` with the remedy."""

import csv
import io
import math
import types
import typing
from collections.abc import Callable
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from absl import flags

_LARGEST_INTEGER = 2**62


def parse(kind: Any, text: str) -> Any:
    """Reads `text` as the annotated type `kind`. A class of our own brings a `parse` method."""
    if isinstance(kind, types.UnionType):  # Always `X | None`.
        return parse(typing.get_args(kind)[0], text) if text else None
    if typing.get_origin(kind) is tuple:
        return tuple(parse(typing.get_args(kind)[0], item) for item in split_list(text))
    if kind is bool:
        try:
            return flags.BooleanParser().parse(text)
        except ValueError:
            raise ValueError("expected true or false") from None
    if kind is int:
        return parse_integer(text)
    if kind is float:
        return parse_number(text)
    if kind is str:
        return text
    if kind is Path:
        if not text:
            raise ValueError("expected a path")
        try:
            return Path(text).expanduser()
        except RuntimeError:
            raise ValueError("no such home folder") from None
    return kind.parse(text)


def to_text(value: object) -> str:
    """Returns the text that `parse` reads back as this value."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple | list):
        row = io.StringIO()
        csv.writer(row, lineterminator="").writerow(map(to_text, value))
        return row.getvalue()
    return str(value)


def map_paths(function: Callable[[Path], Path], value: Any) -> Any:
    """Returns the value, with `function` applied to each path in it."""
    if isinstance(value, tuple):
        return tuple(map_paths(function, item) for item in value)
    return function(value) if isinstance(value, Path) else value


def split_list(text: str, keep_empty: bool = False) -> list[str]:
    """Splits at commas. An item that holds a comma is put in double quotes."""
    try:
        row = next(csv.reader([text], skipinitialspace=True), [])
    except csv.Error as error:
        raise ValueError(str(error)) from None
    return [item.strip() for item in row if keep_empty or item.strip()]


def split_form(text: str) -> tuple[str, dict[str, str]]:
    """Splits `linear,final=0.1,warmup=1e4` into its name and its arguments."""
    name, *items = split_list(text) or [""]
    pairs = (item.partition("=") for item in items)
    return name, {key.strip(): value.strip() for key, _, value in pairs}


def parse_number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        raise ValueError("expected a number such as 0.5 or 1e-3") from None
    if not math.isfinite(number):
        raise ValueError("expected a finite number")
    return number


def parse_integer(text: str) -> int:
    try:
        number = Decimal(text)
    except InvalidOperation:
        number = Decimal("nan")
    if not number.is_finite() or number != number.to_integral_value():
        raise ValueError("expected a whole number such as 1000, 1_000 or 1e3")
    if number.copy_abs() > _LARGEST_INTEGER:
        raise ValueError(f"expected at most {_LARGEST_INTEGER}")
    return int(number)
