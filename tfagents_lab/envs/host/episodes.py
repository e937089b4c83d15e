"""Whole episodes of Gymnasium environments: for scores, videos and a live window."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from tfagents_lab.envs.host import opengl
from tfagents_lab.envs.host.batches import Batch, Inline
from tfagents_lab.envs.host.infos import Numbers
from tfagents_lab.envs.host.recipes import Recipe
from tfagents_lab.envs.spaces import Arrays
from tfagents_lab.errors import InputError
from tfagents_lab.io import files, gifs

# From observations, and `[B]` flags of the rows where an episode begins, to actions.
Player = Callable[[Arrays, np.ndarray], np.ndarray]

_MOST_FRAMES = 1000
_LONGEST_SIDE = 400
_SHORTEST_FRAME_MILLISECONDS = 20  # Browsers slow a GIF with shorter ones right down.


class Episodes(NamedTuple):
    returns: np.ndarray
    lengths: np.ndarray
    numbers: list[Numbers]  # Of the last `info` of each episode.


def play(
    batch: Batch,
    seeds: list[int],
    player: Player,
    episodes: int,
    cap: int,
    before_step: Callable[[], bool] = lambda: True,
) -> Episodes:
    """Plays waves of one episode a row, so that short episodes count no more than long ones.

    An episode is cut off after `cap` steps, or when `before_step` returns False.
    """
    size = len(seeds)
    waves = []
    numbers = []
    for wave in range(-(-episodes // size)):
        observation = batch.reset([seed + wave * size for seed in seeds])
        live = np.arange(size) < episodes - wave * size
        wanted = live.sum()
        first = np.ones(size, bool)
        totals = np.zeros((2, size))
        for _ in range(cap):
            if not before_step():
                break
            stepped = batch.step(player(observation, first))
            totals += live * np.array([stepped.reward, live])
            numbers += [found for row, found in stepped.numbers.items() if live[row]]
            observation = stepped.observation
            first = stepped.terminated | stepped.truncated
            if not (live := live & ~first).any():
                break
        else:
            latest = batch.latest_numbers()
            numbers += [latest[row] for row in np.flatnonzero(live)]
        waves.append(totals[:, :wanted])
    returns, lengths = np.concatenate(waves, axis=1)
    return Episodes(returns, lengths, numbers)


def film(
    recipe: Recipe, seed: int, player: Player, cap: int, path: Path, episodes: int = 1
) -> None:
    """Saves a GIF of each episode's first steps."""
    frames = []
    with contextlib.closing(_rendering(recipe, "rgb_array")) as batch:
        (env,) = batch.envs

        def shoot() -> bool:
            with opengl.for_mujoco(recipe.task):
                pixels = env.render()
            if pixels is None:
                raise InputError(f"{recipe.task} gave no picture for render_mode=rgb_array.")
            frame = Image.fromarray(np.asarray(pixels, np.uint8))
            frame.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            frames.append(frame.quantize(method=Image.Quantize.FASTOCTREE))
            return True

        play(batch, [seed], player, episodes, min(cap, _MOST_FRAMES), shoot)
    duration = max(_SHORTEST_FRAME_MILLISECONDS, 1000 // (env.metadata.get("render_fps") or 30))
    files.replace_bytes(path, gifs.encode(frames, duration))


def show(recipe: Recipe, seed: int, player: Player, episodes: int, cap: int) -> Episodes:
    with contextlib.closing(_rendering(recipe, "human")) as batch:
        return play(batch, [seed], player, episodes, cap)


def _rendering(recipe: Recipe, mode: str) -> Inline:
    with contextlib.closing(recipe.make()) as env:
        modes = env.metadata.get("render_modes", ())
    # For a registered environment, Gymnasium shows pictures in a window of its own.
    if mode not in modes and "rgb_array" not in modes:
        raise InputError(f"{recipe.task} does not render: its render_modes are {list(modes)}.")
    return Inline(recipe, 1, mode)
