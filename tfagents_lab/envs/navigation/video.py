"""A GIF of episodes: the agent's view, the target, and the path on a map."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tfagents_lab.io import files, gifs

_PANEL, _CAPTION = (256, 192), 22  # Pixels.
_STEP_MILLISECONDS = 200
_PAUSE_MILLISECONDS = 1000
_MOST_STEPS = 100  # Shown of one episode.
_INK, _PAPER, _FLOOR, _PATH, _GOAL = "#eceff4", "#22262e", "#4c566a", "#ffc857", "#5fe08b"


class Place(Protocol):
    """As `scene.Scene` describes these."""

    @property
    def location(self) -> np.ndarray: ...

    @property
    def rotation(self) -> np.ndarray: ...

    def frames(self, states: Sequence[int]) -> list[np.ndarray]: ...


class Take(NamedTuple):
    """One episode, with states as they are numbered within its scene."""

    scene: Place
    route: Sequence[int]
    goal: int
    goal_caption: str
    outcome: str


def save_gif(path: Path, scene: Place, episodes: Sequence[tuple[Sequence[int], int]]) -> None:
    """Saves a GIF. An episode is its states and its goal, as numbered within the scene."""
    takes = [
        Take(scene, route, goal, "target", "arrived" if route[-1] == goal else "gave up")
        for route, goal in episodes
    ]
    save_takes(path, takes)


def save_takes(path: Path, takes: Sequence[Take]) -> None:
    frames, durations = [], []
    for take in takes:
        drawn = list(_frames(take))
        frames += drawn
        durations += [_STEP_MILLISECONDS] * (len(drawn) - 1) + [_PAUSE_MILLISECONDS]
    files.replace_bytes(path, gifs.encode(frames, durations))


def _frames(take: Take) -> Iterator[Image.Image]:
    scene, route, goal, goal_caption, outcome = take
    shown = route[: _MOST_STEPS + 1]
    target, *views = scene.frames([goal, *shown])
    plan = _Map(scene)
    font = ImageFont.load_default(13)
    for step, view in enumerate(views):
        state = f"step {step}"
        if step == len(shown) - 1:
            state = f"{outcome} at step {len(route) - 1}"
        panels = {
            "view": Image.fromarray(view).resize(_PANEL),
            goal_caption: Image.fromarray(target).resize(_PANEL),
            state: plan.draw(shown[: step + 1], goal),
        }
        frame = Image.new("RGB", (3 * _PANEL[0] + 8, _PANEL[1] + _CAPTION), _PAPER)
        for column, (caption, panel) in enumerate(panels.items()):
            left = column * (_PANEL[0] + 4)
            frame.paste(panel, (left, _CAPTION))
            ImageDraw.Draw(frame).text(
                (left + _PANEL[0] / 2, _CAPTION / 2), caption, _INK, font, "mm"
            )
        yield frame.quantize(method=Image.Quantize.FASTOCTREE)


class _Map:
    """The scene from above, with rotation 0 pointing up and 90 to the right."""

    def __init__(self, scene: Place) -> None:
        self._rotation = np.radians(scene.rotation.astype(float))
        low = scene.location.min(axis=0)
        high = scene.location.max(axis=0)
        gaps = np.concatenate([np.diff(np.unique(axis.round(2))) for axis in scene.location.T])
        spacing = np.median(gaps) if len(gaps) else 1.0
        scale = min(np.array(_PANEL) / (high - low + 2 * spacing))
        self._radius = max(1.0, scale * spacing / 2)
        self._points = (scene.location - (low + high) / 2) * (scale, -scale) + np.array(_PANEL) / 2
        self._floor = Image.new("RGB", _PANEL, _PAPER)
        for point in np.unique(self._points, axis=0):
            box = (*(point - self._radius + 0.5), *(point + self._radius - 0.5))
            ImageDraw.Draw(self._floor).rectangle(box, _FLOOR)

    def draw(self, route: Sequence[int], goal: int) -> Image.Image:
        image = self._floor.copy()
        pen = ImageDraw.Draw(image)
        pen.line([tuple(self._points[state]) for state in route], _PATH, width=2)
        pen.polygon(self._arrow(goal), _GOAL)
        pen.polygon(self._arrow(route[-1]), _PATH)
        return image

    def _arrow(self, state: int) -> list[tuple[float, float]]:
        (x, y) = self._points[state]
        size = max(self._radius, 5)
        angles = self._rotation[state] + np.array([0, 2.5, -2.5])
        return [(x + size * math.sin(angle), y - size * math.cos(angle)) for angle in angles]
