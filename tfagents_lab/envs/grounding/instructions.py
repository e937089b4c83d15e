"""A run's instructions by split, from the grammar or a user's files, and their vocabulary."""

from pathlib import Path

import numpy as np

from tfagents_lab.config.worlds.grounding import GroundingSettings
from tfagents_lab.envs.grounding import grammar
from tfagents_lab.envs.grounding.grammar import DISTRACTORS, Instruction
from tfagents_lab.envs.grounding.objects import OBJECTS
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents

TRAIN = "train"
UNSEEN = "unseen"
NOVEL = "novel"
GIVEN = "given"
MOST_WORDS = 32
MOST_INSTRUCTIONS = 10_000


class Instructions:
    """`splits` has those that are not empty. Novel ones reorder no training instruction."""

    def __init__(self, settings: GroundingSettings) -> None:
        train, unseen = grammar.built_in()
        if settings.train_instructions:
            train = read(settings.train_instructions)
            unseen = []
        self.vocabulary = sorted({word for each in train for word in each.words})
        self._numbers = {word: number for number, word in enumerate(self.vocabulary, start=1)}
        if path := settings.test_instructions:
            unseen = read(path)
            trained = {each.words for each in train}
            for each in unseen:
                self._check_words(each.text, str(path))
                if each.words in trained:
                    raise InputError(f'{path}: "{each.text}" is a training instruction too.')
        bags = {tuple(sorted(each.words)) for each in train}
        novel = [each for each in unseen if tuple(sorted(each.words)) not in bags]
        given = [self._find(settings.instruction, train + unseen)] if settings.instruction else []
        splits = {TRAIN: train, UNSEEN: unseen, NOVEL: novel, GIVEN: given}
        self.splits = {name: each for name, each in splits.items() if each}
        self.longest = max(len(each.words) for each in train + unseen + given)

    def encode(self, instruction: Instruction) -> np.ndarray:
        """Returns the words' numbers, which count from 1, padded with zeros to `[longest]`."""
        numbers = [self._numbers[word] for word in instruction.words]
        return np.array(numbers + [0] * (self.longest - len(numbers)))

    def _find(self, text: str, listed: list[Instruction]) -> Instruction:
        self._check_words(text, "--instruction")
        if same := [each for each in listed if each.words == grammar.split(text)]:
            return Instruction(text, same[0].targets)
        meant = grammar.understand(text)
        if strange := [word for word in meant.words if word not in grammar.WORDS]:
            raise InputError(
                f'--instruction: "{text}" is in no list, and "{strange[0]}" has no built-in '
                "meaning. Give it with its targets in --test_instructions."
            )
        if not meant.targets:
            raise InputError(f'--instruction: "{text}" is in no list, and describes no object.')
        playable = [each for each in meant.targets if len(meant.distractors(each)) >= DISTRACTORS]
        return _checked(Instruction(text, tuple(playable) or meant.targets), "--instruction")

    def _check_words(self, text: str, where: str) -> None:
        if unknown := [word for word in grammar.split(text) if word not in self._numbers]:
            raise InputError(
                f'{where}: no training instruction has the word "{unknown[0]}". The vocabulary '
                f"is: {' '.join(self.vocabulary)}."
            )


def read(path: Path) -> list[Instruction]:
    entries = documents.read_json(path)
    if not isinstance(entries, list) or not 0 < len(entries) <= MOST_INSTRUCTIONS:
        raise InputError(f"{path}: expected a list of 1 to {MOST_INSTRUCTIONS:,} instructions.")
    instructions = []
    for number, entry in enumerate(entries, start=1):
        where = f"{path}, entry {number}"
        match entry:
            case {"instruction": str(text), "targets": [_, *_] as targets}:
                names = tuple(dict.fromkeys(map(str, targets)))
                instructions.append(_checked(Instruction(text, names), where))
            case _:
                raise InputError(
                    f'{where}: expected the form {{"instruction": "Go to the armor", '
                    '"targets": ["GreenArmor", "BlueArmor"]}.'
                )
    return instructions


def _checked(instruction: Instruction, where: str) -> Instruction:
    if not 0 < len(instruction.words) <= MOST_WORDS:
        raise InputError(f"{where}: an instruction has 1 to {MOST_WORDS} words.")
    for target in instruction.targets:
        if target not in OBJECTS:
            raise InputError(f"{where}: {target:.50} is none of {', '.join(OBJECTS)}.")
        if len(instruction.distractors(target)) < DISTRACTORS:
            raise InputError(
                f'{where}: "{instruction.text}" fits too many objects: it leaves fewer than '
                f"{DISTRACTORS} wrong objects to stand beside {target}."
            )
    return instruction
