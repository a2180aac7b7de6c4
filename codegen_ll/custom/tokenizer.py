"""Maps a model's inputs and outputs to ids. It is learned from data, and saved with the model."""

import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from codegen_ll.compact.inputs import Features, pack_source
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.arrays import Array
from codegen_ll.data.schema import Schema
from codegen_ll.data.shards import Dataset
from codegen_ll.levels import Level
from codegen_ll.representations import COMPACT
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import check_format, reading, write_json

AnyPath = str | PathLike[str]
_FORMAT_VERSION = 1


def open_compact(folder: AnyPath) -> Dataset:
    dataset = Dataset.open(Path(folder))
    if dataset.manifest.representation != COMPACT:
        raise InputError(f"{folder} is {dataset.manifest.representation}, not {COMPACT}")
    return dataset


def stacked(arrays: Sequence[Array]) -> Tensor:
    """One tensor of indices, in which the shorter arrays are padded with zeros."""
    return pad_sequence([torch.tensor(one, dtype=torch.long) for one in arrays], batch_first=True)


class Tokenizer:
    def __init__(self, vocabulary: Vocabulary, level: Level) -> None:
        self.vocabulary, self.level, self._features = vocabulary, level, Features(vocabulary)
        self.token_rows = self._features.source_table.size
        """The size of the embedding table for tokens."""
        self.state_rows = self._features.state_table.size
        """The size of the embedding table for states."""
        self.pieces = [*map(vocabulary.spell, vocabulary.pieces)]
        """The text of each piece, by number."""

    @classmethod
    def learn(cls, data: AnyPath, most_words: int = 2000) -> "Tokenizer":
        """The commonest training words become pieces.

        Others are spelled one operation at a time.
        """
        dataset = open_compact(data)
        vocabulary = Vocabulary.learn(dataset.shards("train"), dataset.manifest.schema, most_words)
        return cls(vocabulary, dataset.manifest.level)

    def save(self, path: AnyPath) -> None:
        content = {"format_version": _FORMAT_VERSION, "level": self.level}
        write_json(Path(path), content | self.vocabulary.to_json())

    @classmethod
    def load(cls, path: AnyPath) -> "Tokenizer":
        with reading(name := f"the tokenizer {path}"):
            content = json.loads(Path(path).read_bytes())
            check_format(content, _FORMAT_VERSION, name)
            return cls(Vocabulary.from_json(content), content["level"])

    def reading_from(self, schema: Schema, source: str) -> "Tokenizer":
        """A tokenizer with the same ids, for data from another version of codegen_ll."""
        if unknown := schema.lacks(self.vocabulary.schema):
            raise InputError(f"{source} is older than the tokenizer: it lacks {', '.join(unknown)}")
        return Tokenizer(self.vocabulary.matched_to(schema), self.level)

    def tokens(self, sources: Sequence[Array]) -> tuple[Tensor, Tensor]:
        """The arguments of `encode`, for the `tokens()` of some functions."""
        tokens = stacked([pack_source([one], self._features, len(one)).features for one in sources])
        return tokens, torch.arange(tokens.shape[1]) < torch.tensor([[len(s)] for s in sources])

    def states(self, states: Array) -> Array:
        return self._features.of_states(states)
