"""Texts with one label each, as tokens."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.config.trainers.text import TextSettings
from tfagents_lab.data import classes, listing, stream, text_files, tokenizer
from tfagents_lab.data.dataset import Dataset, Random
from tfagents_lab.data.records import TRAIN, Parts, Record
from tfagents_lab.data.stream import Example
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents
from tfagents_lab.networks import pretrained

_TOKENIZER = "tokenizer.model"


class Texts(Dataset):
    settings: TextSettings
    schema_keys = ("classes",)

    @functools.cached_property
    def classes(self) -> classes.Classes:
        return classes.Classes(classes.given(self.settings.classes) or self.schema["classes"])

    @functools.cached_property
    def tokenizer(self) -> tokenizer.Tokenizer:
        """The run's own. A new run's is given, or else learnt from the training texts."""
        settings, source = self.settings, f"The run's assets/{_TOKENIZER}"
        if _TOKENIZER not in self.assets:
            path = (
                pretrained.fetch(settings.pretrained, "spiece.model")
                if settings.pretrained
                else settings.tokenizer
            )
            if path:
                self.assets[_TOKENIZER], source = documents.read_bytes(path), str(path)
            else:
                texts = (record.content for record in self.splits.train)
                self.assets[_TOKENIZER] = tokenizer.learn(texts, settings.vocabulary_size)
        return tokenizer.Tokenizer(self.assets[_TOKENIZER], source)

    def read(self, path: Path) -> Parts:
        files = [path]
        if path.is_dir():
            files = listing.having(listing.entries(path), text_files.SUFFIXES)
        parts = {TRAIN: files[0]} if len(files) == 1 else listing.by_part(files)
        if not parts:
            raise InputError(
                f"{path}: expected train.csv, train.tsv or train.jsonl there. Name a file."
            )
        columns = {"text": self.settings.text_column, "label": self.settings.label_column}
        return {part: text_files.read(file, columns) for part, file in parts.items()}

    def read_unlabelled(self, paths: Sequence[Path]) -> list[Record]:
        records = []
        for file in listing.unlabelled(paths, (*text_files.SUFFIXES, ".txt")):
            if file.path.suffix.lower() == ".txt":
                records += text_files.read_plain(file.path)
            else:
                records += text_files.read(file.path, {"text": self.settings.text_column})
        return records

    def describe(self, facts: Sequence[Any]) -> dict[str, Any]:
        return {"classes": classes.given(self.settings.classes) or classes.found(self.splits.train)}

    def check(self, record: Record, facts: Any) -> None:
        self.classes.number(record)

    def example(self, record: Record, random: Random | None) -> Example:
        return {"inputs": self._tokens(record), "label": self.classes.number(record)}

    def perturbed(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        dropped = (random.random(len(inputs)) < self.settings.token_dropout) & (
            inputs > tokenizer.LAST
        )
        return np.where(dropped, tokenizer.UNKNOWN, inputs)

    def order(self, seed: Sequence[int]) -> stream.Order:
        lengths = np.array([len(self._tokens(record)) for record in self.splits.train])
        return stream.LengthOrder(lengths, self.settings.batch_size, seed)

    def reading_order(self, records: Sequence[Record]) -> np.ndarray:
        return np.argsort([len(self._tokens(record)) for record in records], kind="stable")

    def _tokens(self, record: Record) -> np.ndarray:
        return self.tokenizer.encode(record.content, self.settings.max_tokens)
