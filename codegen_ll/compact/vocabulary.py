"""A model's output pieces, and the values of the `detail` column that it has embeddings for."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from codegen_ll.data.arrays import Array
from codegen_ll.data.schema import Schema
from codegen_ll.data.shards import Shard
from codegen_ll.search.beam import START

_CODE_SIZE = 2
_CONTINUES = " @@"
_FEWEST_USES = 5


@dataclass(frozen=True)
class Piece:
    """A common word, or one operation of a rare one."""

    codes: bytes
    ends_word: bool = True


def _detail_keys(tokens: Array, schema: Schema) -> Array:
    """A detail means something else for each kind of token, so a key holds both."""
    kinds, details = (tokens[:, schema.token_column[name]] for name in ("kind", "detail"))
    return kinds.astype(np.int64) << 16 | details


def _single_operations(schema: Schema) -> list[Piece]:
    codes = [schema.word([name]) for name in schema.operations if name]
    return [Piece(code, ends_word) for ends_word in (False, True) for code in codes]


def _common_words(shards: Sequence[Shard]) -> list[Piece]:
    """The commonest first."""
    words: Counter[bytes] = Counter()
    for shard in shards:
        words.update(dict(zip(shard.lexicon, np.bincount(shard.words).tolist(), strict=True)))
    return [Piece(word) for word, uses in words.most_common() if uses >= _FEWEST_USES]


def _common_details(shards: Sequence[Shard], schema: Schema) -> set[int]:
    details: Counter[int] = Counter()
    for shard in shards:
        keys, counts = np.unique(_detail_keys(shard.tokens, schema), return_counts=True)
        details.update(dict(zip(keys.tolist(), counts.tolist(), strict=True)))
    return {key for key, uses in details.items() if uses >= _FEWEST_USES}


@dataclass
class Vocabulary:
    schema: Schema
    """The schema of the tokens and states given to the model, and of the pieces' opcodes."""
    pieces: list[Piece]
    details: list[int]
    """The sorted keys of the details that have an embedding."""
    trained_with: Schema = field(kw_only=True)
    """The schema whose columns the weights have embeddings for."""

    @classmethod
    def learn(cls, shards: Sequence[Shard], schema: Schema, most_words: int) -> "Vocabulary":
        return cls(schema, [Piece(b"")], [], trained_with=schema).extended(
            shards, _common_words(shards)[:most_words]
        )

    def extended(self, shards: Sequence[Shard], words: Iterable[Piece]) -> "Vocabulary":
        """Adds `words`, every single operation, and the details that are common in `shards`."""
        pieces = [*dict.fromkeys([*self.pieces, *_single_operations(self.schema), *words])]
        details = sorted(_common_details(shards, self.schema).union(self.details))
        return Vocabulary(self.schema, pieces, details, trained_with=self.schema)

    def unknown_words(self, shards: Sequence[Shard]) -> list[Piece]:
        """The common words that are not yet single pieces, the commonest first."""
        return [word for word in _common_words(shards) if word not in self._ids]

    def matched_to(self, schema: Schema) -> "Vocabulary":
        """Converts to the opcodes of `schema`, dropping pieces with operations that it lacks."""
        if schema == self.schema:
            return self
        known = set(schema.operations)
        spelled = ((self.schema.names(piece.codes), piece.ends_word) for piece in self.pieces)
        pieces = [Piece(schema.word(names), ends) for names, ends in spelled if known >= {*names}]
        return replace(self, schema=schema, pieces=pieces)

    @cached_property
    def _ids(self) -> dict[Piece, int]:
        return {piece: number for number, piece in enumerate(self.pieces)}

    @cached_property
    def ends_word(self) -> Array:
        return np.array([piece.ends_word for piece in self.pieces])

    def split(self, word: bytes) -> list[int]:
        """Splits single operations off the front of a word until the rest is a known piece.

        An operation that is newer than the model becomes START, which no model writes.
        """
        ids = []
        while len(word) > _CODE_SIZE and Piece(word) not in self._ids:
            ids.append(self._ids.get(Piece(word[:_CODE_SIZE], False), START))
            word = word[_CODE_SIZE:]
        return [*ids, self._ids.get(Piece(word), START)]

    def detail_ids(self, tokens: Array) -> Array:
        """Each token's row among the details' embeddings; 0 for one not seen in training."""
        known = np.array([*self.details, -1])
        keys = _detail_keys(tokens, self.schema)
        found = np.searchsorted(known[:-1], keys)
        return np.where(known[found] == keys, found + 1, 0)

    def spell(self, piece: Piece) -> str:
        return " ".join(self.schema.names(piece.codes)) + ("" if piece.ends_word else _CONTINUES)

    def to_json(self) -> dict[str, Any]:
        pieces = [*map(self.spell, self.pieces)]
        return {"schema": self.trained_with.to_json(), "pieces": pieces, "details": self.details}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Vocabulary":
        own = (
            Schema.from_json(content["schema"])
            if "schema" in content
            else Schema.of_format_1(content["operations"])
        )
        pieces = [
            Piece(own.word(text.removesuffix(_CONTINUES).split()), not text.endswith(_CONTINUES))
            for text in content["pieces"]
        ]
        return cls(own, pieces, [int(key) for key in content["details"]], trained_with=own)
