"""A painter at work outside training: its scores, pictures, films and strokes."""

import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from PIL import Image

from tfagents_lab.acting import rollouts
from tfagents_lab.acting.policy import Policy
from tfagents_lab.config.trainers.spiral import TOY, SpiralSettings
from tfagents_lab.data import listing, splits
from tfagents_lab.data.records import Record
from tfagents_lab.data.vision import images, pictures
from tfagents_lab.data.vision.real_pictures import Drawings
from tfagents_lab.envs.painting.canvas import Canvases
from tfagents_lab.errors import InputError
from tfagents_lab.io import files, gifs
from tfagents_lab.metrics import samples
from tfagents_lab.runtime.compiled import Compiled
from tfagents_lab.runtime.contract import Evaluation, Scalars, Validation
from tfagents_lab.runtime.streams import Draws, Stream

_log = logging.getLogger(__name__)

_BATCH = 16
_SHOWN = 16
_MOST_COMPARED = 2000
_OWN_EASEL = -1  # No worker's.
_STROKE_MILLISECONDS = 200
_PAUSE_MILLISECONDS = 1500


class _Paintings(NamedTuple):
    targets: np.ndarray  # [N, S, S, 1]
    finished: np.ndarray  # Likewise.
    actions: np.ndarray  # [N, T]
    stages: np.ndarray  # [T, at most _BATCH, S, S, 1] the first few after each stroke.


def paint(
    env: Canvases,
    policy: Policy,
    targets: tf.Tensor,
    easel: tf.Tensor,
    draws: Draws,
    temperature: float = 1,
) -> rollouts.Rollout:
    """Paints each target to the end. The rollout's next observations are just the canvases."""
    batch = targets.shape[0]
    distribution = policy.distribution

    def act(observation: dict[str, tf.Tensor], memory: tf.Tensor, noise: tf.Tensor) -> tuple:
        outputs, memory = policy.step(observation, memory)
        return distribution.sample(outputs, noise), memory, ()

    noise = temperature * distribution.noise(
        draws.uniform([env.rules.strokes, batch, distribution.size])
    )
    return rollouts.roll_out(
        env, env.begin(targets, easel), policy.blank_memory(batch), act, noise, draws
    )[2]


class PaintingEvaluator:
    def __init__(
        self, settings: SpiralSettings, dataset: Drawings, env: Canvases, policy: Policy
    ) -> None:
        self._settings = settings
        self._dataset = dataset
        self._env = env
        given = settings.evaluation_temperature
        self.temperature = temperature = float(not settings.conditional) if given is None else given

        def batch(targets: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            rollout = paint(env, policy, targets, tf.constant(_OWN_EASEL), Draws(seed), temperature)
            return rollout.next_observation, rollout.action

        self._batch = Compiled(batch)

    def validate(self) -> Validation:
        parts = self._dataset.splits
        count = self._settings.validation_episodes
        done, scores = self._scored(splits.spread(parts.validation or parts.train, count), count)
        error = (scores["l2"] + scores.get("coverage_l2", scores["l2"])) / 2
        scalars = [Scalars.of({"L2": scores["l2"]}, "validation")]
        return Validation(
            -error, scalars, {"Paintings": self._sheet(done, done.finished)}, keep_images=True
        )

    def evaluate(self, episodes: int) -> tuple[Evaluation, np.ndarray]:
        """Returns the scores of some paintings, and their ink.

        In the toy world, `unseen_` marks the pattern that was not trained on.
        """
        dataset = self._dataset
        toy = self._settings.env == TOY
        tasks = {}
        records = self._test_records(episodes)
        done, summary = self._scored(records, episodes)
        if toy and self._settings.conditional:
            unseen = dataset.test_records()
            summary |= {
                f"unseen_{name}": value for name, value in self._scored(unseen, episodes)[1].items()
            }
            tasks = {
                f"pattern {each.key}": self._scored([each], 1)[1] for each in (*records, *unseen)
            }
        elif self._settings.conditional:
            some = splits.spread(dataset.splits.train, _MOST_COMPARED)
            mean = dataset.pictures(some).mean(axis=0)
            summary["mean_picture_l2"] = float(np.mean((done.targets - mean) ** 2))
        summary["blank_l2"] = float(np.mean(dataset.pictures(records) ** 2))
        sheet = images.to_png(self._sheet(done, done.finished))
        return Evaluation(summary, tasks, {"paintings.png": sheet}), done.finished

    def film(self, episodes: int, folder: Path) -> None:
        """Saves a GIF of the first paintings of an evaluation, stroke by stroke."""
        done, _ = self._scored(self._test_records(episodes)[:_BATCH], min(episodes, _BATCH))
        files.replace_bytes(folder / "paintings.gif", self._gif(done))
        _log.info("Saved %s", folder / "paintings.gif")

    def predict(self, paths: Sequence[Path]) -> Iterator[tuple[str, bytes]]:
        if not self._settings.conditional:
            raise InputError(
                "This run has --noconditional, so it copies no picture. Use `evaluate`."
            )
        records = self._dataset.records_to_predict(paths)
        env = self._env
        done = self._paint(np.stack([self._dataset.of_user(record) for record in records]))
        for name, ink, actions in zip(
            listing.output_names(records), done.finished, done.actions, strict=True
        ):
            moves = [
                dict(zip(("x", "y", "draw"), env.move(each), strict=True))
                for each in (0, *actions.tolist())
            ]
            yield (
                f"{name}_painting.png",
                images.to_png(np.round(255 * (1 - ink[..., 0])).astype("uint8")),
            )
            strokes = {"canvas_size": env.side, "strokes": moves}
            yield f"{name}_strokes.json", (json.dumps(strokes, indent=2) + "\n").encode()

    def _test_records(self, episodes: int) -> Sequence[Record]:
        if self._settings.env == TOY:
            return self._dataset.splits.train
        most = episodes if self._settings.conditional else _MOST_COMPARED
        return splits.spread(self._dataset.test_records(), most)

    def _scored(self, records: Sequence[Record], count: int) -> tuple[_Paintings, dict[str, float]]:
        """Paints and scores. Without targets, each painting is held against the nearest picture."""
        real = self._dataset.pictures(records)
        if self._settings.conditional:
            done = self._paint(real)
            scores = {}
            errors = np.mean((done.finished - real) ** 2, axis=(1, 2, 3))
        else:
            done = self._paint(np.zeros((count, *real.shape[1:]), np.float32))
            distances = samples.squared_distances(done.finished, real[:_MOST_COMPARED])
            errors = distances.min(axis=1)
            scores = {"coverage_l2": float(distances.min(axis=0).mean())}
        exact = {"success": float(np.mean(errors == 0))} if self._settings.env == TOY else {}
        return done, {"l2": float(errors.mean()), **exact, **scores}

    def _paint(self, targets: np.ndarray) -> _Paintings:
        count = len(targets)
        stream = Stream(self._settings.seed, 0, purpose=1)
        finished, actions = [], []
        padded = np.pad(targets, [(0, -count % _BATCH), *[(0, 0)] * 3])
        for start in range(0, count, _BATCH):
            canvases, taken = self._batch(
                tf.constant(padded[start : start + _BATCH]), stream.seed(start)
            )
            if not start:
                stages = canvases.numpy()[:, :count]
            finished.append(canvases[-1])
            actions.append(taken.numpy().T)
        return _Paintings(
            targets, np.concatenate(finished)[:count], np.concatenate(actions)[:count], stages
        )

    def _sheet(self, done: _Paintings, canvases: np.ndarray) -> np.ndarray:
        """Draws the first few canvases, each to the right of its target."""
        shown = canvases[:_SHOWN]
        if self._settings.conditional:
            shown = np.stack([done.targets[:_SHOWN], shown], axis=1).reshape(-1, *shown.shape[1:])
        return pictures.sheet(1 - shown)

    def _gif(self, done: _Paintings) -> bytes:
        frames = [
            Image.fromarray(self._sheet(done, stage))
            for stage in (0 * done.stages[0], *done.stages)
        ]
        durations = [_STROKE_MILLISECONDS] * len(done.stages) + [_PAUSE_MILLISECONDS]
        return gifs.encode(frames, durations)
