"""Following instructions as trainers see it: its environments, network and evaluation."""

import contextlib
import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import keras
import numpy as np
import tensorflow as tf

from tfagents_lab.acting.evaluator import EVALUATION_STREAM, VALIDATION_STREAM
from tfagents_lab.acting.experts import Expert, TensorExpert
from tfagents_lab.acting.policy import AuxiliaryLosses, Outputs, Policy, Term
from tfagents_lab.acting.rollouts import LENGTH, RETURN, SUCCESS
from tfagents_lab.config.run import RunSettings
from tfagents_lab.config.settings import names
from tfagents_lab.config.worlds.grounding import (
    DIFFICULTIES,
    GroundingSettings,
    GroundingWorldSettings,
)
from tfagents_lab.envs.grounding.batch_env import GroundingEnv
from tfagents_lab.envs.grounding.gym_env import ACTIONS, CAP, Lesson
from tfagents_lab.envs.grounding.instructions import GIVEN, TRAIN, Instructions
from tfagents_lab.envs.host.batches import Inline
from tfagents_lab.envs.host.episodes import film, play
from tfagents_lab.envs.host.recipes import Recipe
from tfagents_lab.envs.host.tasks import Tasks
from tfagents_lab.envs.tensor_env import Advice
from tfagents_lab.errors import InputError
from tfagents_lab.networks import original_grounding
from tfagents_lab.networks.gated_attention import GatedAttention
from tfagents_lab.networks.heads import RECONSTRUCTION_ERROR, VALUE, Heads
from tfagents_lab.networks.pretrained import Weights
from tfagents_lab.runtime.contract import Evaluation, Scalars, Validation
from tfagents_lab.worlds.host import HostWorld
from tfagents_lab.worlds.world import checksum

_log = logging.getLogger(__name__)

_EPISODES_AT_ONCE = 8
_EPISODES_PER_VIDEO = 6
_RECONSTRUCTIONS = 4
_LONGEST_LABEL = 60
_VOCABULARY = "the vocabulary"  # The key in a checkpoint's identity.


class GroundingWorld(HostWorld):
    """With an expert, its training environments also observe the expert's action."""

    settings_class = GroundingWorldSettings
    settings: GroundingWorldSettings
    outcome = SUCCESS

    def __init__(
        self, settings: GroundingWorldSettings, run: RunSettings, with_expert: bool = False
    ) -> None:
        self._instructions = Instructions(settings.part(GroundingSettings))
        flags = {name: getattr(settings, name) for name in names(GroundingSettings)}
        self._recipe = Recipe(settings.difficulty, gymnasium.spec("LanguageGrounding-v0"), flags)
        super().__init__(settings, run, with_expert)

    def make_recipes(self) -> list[Recipe]:
        return [self._recipe]

    def make_training_env(self) -> GroundingEnv:
        if self.settings.instruction:
            raise InputError("--instruction is for evaluate. Training takes --train_instructions.")
        recipe = self._altered(split=TRAIN, expert=self.with_expert)
        return GroundingEnv(Tasks([recipe], self.settings.vectorization), self.batch)

    def make_expert(self, policy: Policy) -> Expert:
        assert isinstance(self.env, GroundingEnv)
        return TensorExpert(self.env.advise)

    def auxiliary_losses(self, network: keras.Model) -> AuxiliaryLosses:
        if self.settings.auto_encoder:
            return _ReconstructionLoss(self.settings.reconstruction_weight)
        return AuxiliaryLosses()

    def identity(self) -> dict[str, str]:
        """Leaves out the difficulty: a policy may well go on learning in a harder room."""
        flags = self.settings.as_text()
        return {
            _VOCABULARY: " ".join(self._instructions.vocabulary),
            **{f"--{name}": flags[name] for name in ("image_size", "strides", "fusion")},
            **({"--center_maps": "true"} if self.settings.center_maps else {}),
            **({"--gate_gain": flags["gate_gain"]} if self.settings.gate_gain != 1 else {}),
        }

    def adapt_weights(
        self, weights: Mapping[str, np.ndarray], identity: Mapping[str, str], network: keras.Model
    ) -> Mapping[str, np.ndarray]:
        """Moves each word's embedding to its number here. A new word keeps its fresh one."""
        known = identity.get(_VOCABULARY, "").split()
        if not known or known == self._instructions.vocabulary:
            return weights
        if not isinstance(network, GatedAttention):
            raise InputError(
                "--init_from names a run with another vocabulary, and the words of your own "
                "--policy cannot be renumbered. Give that run's instructions."
            )
        variable = network.words.embeddings
        saved = weights.get(variable.path)
        table = variable.numpy()
        if saved is None:
            return weights
        numbers = {word: number for number, word in enumerate(known, 1)}
        table[0] = saved[0]  # The padding.
        for number, word in enumerate(self._instructions.vocabulary, 1):
            if word in numbers:
                table[number] = saved[numbers[word]]
        return {**weights, variable.path: table}

    def import_weights(self, weights: Weights, network: keras.Model) -> Mapping[str, np.ndarray]:
        if not isinstance(network, GatedAttention):
            return {}
        return original_grounding.converted(network, weights, self._instructions.vocabulary)

    def validation_rules(self) -> list[str]:
        listed = repr(self._instructions.splits[TRAIN]).encode()
        own = self.settings.difficulty, checksum(np.frombuffer(listed, np.uint8))
        return [*super().validation_rules(), *own]

    def validate(self, policy: Policy, episodes: int) -> Validation:
        """Plays training instructions in new layouts, so that zero-shot ones choose nothing."""
        lesson = Lesson(self.settings.difficulty, TRAIN)
        with self._opened(episodes) as batch:
            figures = self._play(policy, batch, lesson, episodes, VALIDATION_STREAM)
            images = self._reconstructions(policy, batch) if self.settings.auto_encoder else {}
        task = f"{lesson.difficulty}-val"
        row = list(figures.values())
        scalars = Scalars((task,), (SUCCESS, RETURN, LENGTH), [row], [1])
        return Validation(figures["success"], [scalars], images)

    def evaluate(self, policy: Policy, episodes: int) -> Evaluation:
        """Tasks are each difficulty with each split. The summary is of the run's own difficulty."""
        summary: dict[str, float] = {}
        tasks = {}
        with self._opened(episodes) as batch:
            for difficulty in DIFFICULTIES:
                for label, lesson in self._lessons(difficulty).items():
                    figures = self._play(policy, batch, lesson, episodes, EVALUATION_STREAM)
                    tasks[self._task(label, lesson)] = figures
                    if difficulty == self.settings.difficulty:
                        summary |= {f"{label}_{n}".lstrip("_"): v for n, v in figures.items()}
        return Evaluation(summary, tasks)

    def film(self, policy: Policy, episodes: int, folder: Path) -> None:
        for label, lesson in self._lessons(self.settings.difficulty).items():
            if not lesson.shuffled:
                path = folder / f"{self._task(label, lesson)}.gif"
                recipe = self._altered(split=lesson.split)
                seed, player = self.evaluator.seeded_player(policy, EVALUATION_STREAM)
                cap = self.settings.evaluation_cap
                film(recipe, seed, player, cap, path, _EPISODES_PER_VIDEO)
                _log.info("Saved %s", path)

    def _lessons(self, difficulty: str) -> dict[str, Lesson]:
        splits = self._instructions.splits
        if GIVEN in splits:
            return {"": Lesson(difficulty, GIVEN)}
        lessons = {"" if name == TRAIN else name: Lesson(difficulty, name) for name in splits}
        return lessons | {"shuffled": Lesson(difficulty, TRAIN, shuffled=True)}

    def _task(self, label: str, lesson: Lesson) -> str:
        """Returns a lesson's name as a task, which is also that of its video."""
        if lesson.split == GIVEN:
            label = "_".join(self._instructions.splits[GIVEN][0].words)[:_LONGEST_LABEL]
        return f"{lesson.difficulty}-{label}".rstrip("-")

    def _opened(self, count: int) -> contextlib.closing[Inline]:
        return contextlib.closing(
            Inline(self._altered(living_reward=0), min(count, _EPISODES_AT_ONCE))
        )

    def _altered(self, **keywords: Any) -> Recipe:
        return dataclasses.replace(self._recipe, keywords={**self._recipe.keywords, **keywords})

    def _play(
        self, policy: Policy, batch: Inline, lesson: Lesson, count: int, stream: int
    ) -> dict[str, float]:
        for env in batch.envs:
            env.set_wrapper_attr("lesson", lesson)
        seed, player = self.evaluator.seeded_player(policy, stream)
        seeds = list(range(seed, seed + len(batch.envs)))
        cap = self.settings.evaluation_cap
        played = play(batch, seeds, player, count, cap, self.evaluator.goes_on)
        returns = played.returns
        figures = {"success": returns > 0, "return": returns, "length": played.lengths}
        return {name: float(values.mean()) for name, values in figures.items()}

    def _reconstructions(self, policy: Policy, batch: Inline) -> dict[str, np.ndarray]:
        """Draws some first views in a row, above what the decoder makes of them."""
        views = batch.reset(range(len(batch.envs)))["image"][:_RECONSTRUCTIONS]
        rebuilt = policy.network.reconstruct(tf.constant(views)).numpy().clip(0, 1) * 255
        rows = np.hstack(list(views)), np.hstack(list(rebuilt.round().astype(np.uint8)))
        return {"Reconstructions": np.vstack(rows)}

    def default_network(self, heads: Heads) -> keras.Model:
        settings = self.settings
        return GatedAttention(
            words=len(self._instructions.vocabulary),
            times=CAP + 1,
            actions=ACTIONS,
            convolutions=list(
                zip(settings.filters, settings.kernels, settings.strides, strict=True)
            ),
            gru=settings.gru_units,
            width=settings.width,
            lstm=settings.lstm_units,
            gated=settings.fusion == "gated",
            bearings=settings.bearing_maps,
            centred=settings.center_maps,
            gate_gain=settings.gate_gain,
            critic=VALUE in heads,
            decoder=settings.auto_encoder,
            name="network",
        )


class _ReconstructionLoss(AuxiliaryLosses):
    def __init__(self, weight: float) -> None:
        self._weight = weight

    def of_outputs(self, outputs: Outputs, advice: Advice | None) -> dict[str, Term]:
        return {"Reconstruction Loss": Term(self._weight, outputs[RECONSTRUCTION_ERROR])}
