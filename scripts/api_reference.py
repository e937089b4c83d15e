"""Writes docs/reference/api.md from the docstrings: `python -m scripts.api_reference`."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfagents_lab import api
from tfagents_lab.config.trainers.registry import BUILT_IN

PATH = Path(__file__).parents[1] / "docs" / "reference" / "api.md"
_INTRODUCTION = """# Python API reference

These are the names of `tfagents_lab.api`. [Using Python](../how-to/python.md) shows them at work.
`python -m scripts.api_reference` writes this page from their docstrings."""
_SETTINGS = """## Settings

Each settings class is a frozen dataclass with a field for each of its trainer's
[flags](flag-reference.md), as in `api.PPOSettings(env="CartPole-v1", steps=50_000)`.
A value may also be given as its flag's text."""
_SECTIONS = {
    "Training": ("read_settings", "train", "start", "Training", "Outcome"),
    "Using a run": ("evaluate", "predict", "export", "load", "Agent", "Predictor"),
    "Callbacks": ("Callback", "RunControl"),
    "Environments and worlds": ("TensorEnv", "check_tensor_env", "GymWorld", "World"),
    "Changing an algorithm": ("PPO", "Minibatch", "setting"),
    "Errors": ("InputError", "RunError"),
}
_BASES = {
    "RunSettings": "The base for a trainer of your own",
    "WorldSettings": "The base for a world of your own",
    "GymSettings": "The base for a world of Gymnasium environments",
}
# Of these classes, users call or override only some methods.
_METHODS: dict[str, tuple[str, ...]] = {
    "PPO": ("loss", "make_extra_layers"),
    "GymWorld": ("environments", "expert"),
}
_METHODS |= {"Predictor": ("predict",), "World": tuple(sorted(api.World.__abstractmethods__))}


def page() -> str:
    lines = [_INTRODUCTION]
    for title, names in _SECTIONS.items():
        lines += ["", f"## {title}"]
        lines += [line for name in names for line in _entry(name, getattr(api, name))]
    uses = {kind.__name__: f"`--trainer={name}`" for name, (kind, _) in BUILT_IN.items()} | _BASES
    lines += ["", _SETTINGS, "", "| Class | Use |", "|---|---|"]
    lines += [f"| `{name}` | {use} |" for name, use in uses.items()]
    return "\n".join(lines) + "\n"


def _entry(name: str, named: Any) -> Iterator[str]:
    yield from ("", f"### `{name}`", "")
    if not inspect.isclass(named):
        yield from ("```python", _signature(name, named), "```", "")
    yield _prose(named)
    members = _METHODS.get(name) or [each for each in vars(named) if not each.startswith("_")]
    rows: list[tuple[str, Any]] = []
    for member in members if inspect.isclass(named) else ():
        found = getattr(named, member)
        if isinstance(found, property) and found.__doc__:
            rows.append((member, found))
        elif inspect.isfunction(found) and inspect.getdoc(found):
            rows.append((_signature(member, found), found))
    if rows:
        yield from ("", "| Member | Meaning |", "|---|---|")
        yield from (f"| `{head}` | {' '.join(_prose(each).split())} |" for head, each in rows)


def _signature(name: str, function: Any) -> str:
    """Leaves out the types, whose full names would hide the rest."""
    parameters = inspect.signature(function).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(plain)}"


def _prose(named: Any) -> str:
    """Returns a docstring as Markdown, with its arguments as a list."""
    text, *rest = re.split(r"\n\n(?:Args|Attributes):\n", inspect.getdoc(named) or "")
    arguments = "".join(rest)
    listed = re.sub(r"^    (\w+):", r"- `\1`:", re.sub(r"\n {8}", " ", arguments), flags=re.M)
    return re.sub(r" See docs/\S+\.md\.", "", text) + f"\n\n{listed}" * bool(listed)


if __name__ == "__main__":
    PATH.write_text(page(), encoding="utf-8")
