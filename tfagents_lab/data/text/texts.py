"""Texts with one label each, as tokens."""

import functools
import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lab.config.data.texts import LabelledTextSettings
from tfagents_lab.data import classes, copies, stream
from tfagents_lab.data.dataset import Dataset, Random
from tfagents_lab.data.records import TRAIN, Parts, Record
from tfagents_lab.data.stream import Example
from tfagents_lab.data.tabular.labelled_tables import Layout
from tfagents_lab.data.text import text_files, tokenizer
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents
from tfagents_lab.networks import pretrained

_TOKENIZER = "tokenizer.model"


class Texts(Dataset):
    """The text trainer's data."""

    settings: LabelledTextSettings
    schema_keys = ("classes",)

    def __init__(
        self,
        settings: LabelledTextSettings,
        assets: Mapping[str, bytes],
        source_assets: Mapping[str, bytes] | None = None,
    ) -> None:
        self._source_assets = source_assets
        super().__init__(settings, assets, source_assets)

    @functools.cached_property
    def classes(self) -> classes.Classes:
        return classes.Classes(classes.given(self.settings.classes) or self.schema["classes"])

    @functools.cached_property
    def tokenizer(self) -> tokenizer.Tokenizer:
        """The run's own tokenizer, which a new run inherits, is given, or else learns."""
        source = f"The run's assets/{_TOKENIZER}"
        if _TOKENIZER not in self.assets:
            self.assets[_TOKENIZER], source = self._new_tokenizer()
        splits_commas = self.schema.get("splits_commas", False)
        return tokenizer.Tokenizer(self.assets[_TOKENIZER], source, splits_commas)

    def digest(self, record: Record) -> int:
        return copies.digest_of(_wording(record).encode())

    def copies_among(self, records: Sequence[Record], originals: Sequence[Record]) -> list[bool]:
        known = set(map(self._digest, originals))
        return [self._digest(record) in known for record in records]

    def read(self, path: Path) -> Parts:
        settings = self.settings
        layout = Layout(
            text_files.text_column(settings.text_column),
            settings.label_column,
            settings.group_column,
            settings.classes,
            needs_groups=path == settings.data,
        )
        parts = text_files.read(path, layout, self.reading)
        if not self.reading.stored:
            parts = classes.spelt_as_in_training(parts)
        if path == settings.data and _are_files(parts.get(TRAIN, [])):
            has_other_data = settings.validation_data or settings.test_data
            idle = ["group_column"] + ["label_column"] * (not has_other_data)
            settings.refuse(idle, "folders of .txt files")
        return {
            part: [each._replace(group=each.group or _wording(each)) for each in records]
            for part, records in parts.items()
        }

    def read_unlabelled(self, paths: Sequence[Path]) -> list[Record]:
        column = text_files.text_column(self.settings.text_column)
        whole_files = self.schema.get("whole_files", False)
        return text_files.read_unlabelled(paths, column, whole_files, self.reading)

    def describe(self, facts: Sequence[Any]) -> dict[str, Any]:
        train = self.splits.train
        return {
            "classes": classes.given(self.settings.classes) or classes.found(train),
            "whole_files": _are_files(train),
            "splits_commas": self._source_schema().get("splits_commas", False),
        }

    def overview(self) -> dict[str, str]:
        most = self.settings.max_tokens
        filled = np.count_nonzero(self._lengths == most)
        lines = {
            "Tokens": f"{self.tokenizer.size:,} in the vocabulary, a median of "
            f"{np.median(self._lengths):,.0f} in a text; {filled:,} reach --max_tokens={most}"
        }
        if not self.settings.group_column:
            sizes = Counter(record.group for record in self.splits.labelled)
            repeated = sum(count > 1 for count in sizes.values())
            rule = "" if self.reading.stored else ", and a text's copies are one group"
            lines["Groups"] = f"{repeated:,} text(s) occur more than once{rule}"
        return lines

    def check(self, record: Record, facts: Any) -> None:
        self.classes.number(record)

    def example(self, record: Record, random: Random | None) -> Example:
        return {"inputs": self._tokens(record), "label": self.classes.number(record)}

    def perturbed(self, inputs: np.ndarray, random: Random) -> np.ndarray:
        dropped = random.random(len(inputs)) < self.settings.token_dropout
        return np.where(dropped & (inputs > tokenizer.LAST), tokenizer.UNKNOWN, inputs)

    def order(self, seed: Sequence[int]) -> stream.Order:
        return stream.LengthOrder(self._lengths, self.settings.batch_size, seed)

    def reading_order(self, records: Sequence[Record]) -> np.ndarray:
        return np.argsort([len(self._tokens(record)) for record in records], kind="stable")

    @functools.cached_property
    def _lengths(self) -> np.ndarray:
        return np.array([len(self._tokens(record)) for record in self.splits.train])

    def _tokens(self, record: Record) -> np.ndarray:
        return self.tokenizer.encode(record.content, self.settings.max_tokens)

    def _new_tokenizer(self) -> tuple[bytes, str]:
        """Returns a SentencePiece model, and what to call it in a message."""
        settings = self.settings
        path = settings.tokenizer
        if settings.pretrained:
            path = pretrained.fetch(settings.pretrained, "spiece.model")
        given = documents.read_bytes(path) if path else None
        if inherited := (self._source_assets or {}).get(_TOKENIZER):
            self._require_fit(inherited, given)
            return inherited, f"The tokenizer of {settings.init_from}"
        if given is not None:
            return given, str(path)
        if self._source_assets is not None:
            raise InputError(
                f"--init_from={settings.init_from}: its assets/{_TOKENIZER} is not there, and its "
                "embeddings mean nothing without it. Name that file with --tokenizer."
            )
        texts = (record.content for record in self.splits.train)
        return tokenizer.learn(texts, settings.vocabulary_size), "The learnt tokenizer"

    def _source_schema(self) -> dict[str, Any]:
        """Returns the `--init_from` run's schema, or without one, today's rule for tokens."""
        if (content := (self._source_assets or {}).get("schema.json")) is None:
            return {"splits_commas": True}
        try:
            return dict(json.loads(content))
        except (ValueError, TypeError, RecursionError):
            raise InputError(f"{self.settings.init_from}: its schema.json is damaged.") from None

    def _require_fit(self, inherited: bytes, given: bytes | None) -> None:
        """Raises if a flag asks for another tokenizer than that of the `--init_from` run."""
        settings = self.settings
        source = f"--init_from={settings.init_from}"
        if given not in (None, inherited):
            flag = "--pretrained" if settings.pretrained else "--tokenizer"
            raise InputError(
                f"{flag} brings another tokenizer than that of {source}, whose embeddings would "
                "stand for the wrong words. Remove one of the two."
            )
        size = tokenizer.Tokenizer(inherited, source).size
        if "vocabulary_size" in settings.given and settings.vocabulary_size < size:
            raise InputError(f"{source} brings {size:,} tokens. Remove --vocabulary_size.")


def _are_files(records: Sequence[Record]) -> bool:
    return bool(records) and isinstance(records[0].key, str)


def _wording(record: Record) -> str:
    """Returns what all texts share that the tokenizer cannot tell apart: their start and a hash."""
    plain = tokenizer.plain(record.content)
    return f"{plain[:50]} {hashlib.blake2b(plain.encode(), digest_size=8).hexdigest()}"
