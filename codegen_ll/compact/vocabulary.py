"""The pieces that a model writes, and the token details that it tells apart."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from codegen_ll.data.arrays import Array
from codegen_ll.data.shards import Shard

_CODE_SIZE = 2
_CONTINUES = " @@"
_KIND, _DETAIL = 0, 4
_FEWEST_USES = 5


@dataclass(frozen=True)
class Piece:
    """A common word, or one operation of a rare one."""

    codes: bytes
    ends_word: bool = True


def _detail_keys(tokens: Array) -> Array:
    return tokens[:, _KIND].astype(np.int64) << 16 | tokens[:, _DETAIL]


@dataclass
class Vocabulary:
    operations: list[str]
    pieces: list[Piece]
    details: list[int]
    """Sorted. A detail means something else for each kind of token, so each is a pair of both."""

    @classmethod
    def learn(cls, shards: Sequence[Shard], operations: list[str], most_words: int) -> "Vocabulary":
        words: Counter[bytes] = Counter()
        details: Counter[int] = Counter()
        for shard in shards:
            words.update(dict(zip(shard.lexicon, np.bincount(shard.words).tolist(), strict=True)))
            keys, counts = np.unique(_detail_keys(shard.tokens), return_counts=True)
            details.update(dict(zip(keys.tolist(), counts.tolist(), strict=True)))
        singles = [np.uint16(code).tobytes() for code, name in enumerate(operations) if name]
        common = [word for word, uses in words.most_common(most_words) if uses >= _FEWEST_USES]
        pieces = [Piece(b""), *(Piece(code, False) for code in singles)]
        pieces += [Piece(word) for word in dict.fromkeys(singles + common)]
        known_details = sorted(key for key, uses in details.items() if uses >= _FEWEST_USES)
        return cls(operations, pieces, known_details)

    @cached_property
    def _ids(self) -> dict[Piece, int]:
        return {piece: number for number, piece in enumerate(self.pieces)}

    @cached_property
    def ends_word(self) -> Array:
        return np.array([piece.ends_word for piece in self.pieces])

    def split(self, word: bytes) -> list[int]:
        """Single operations, until what is left is a common word."""
        ids = []
        while Piece(word) not in self._ids:
            ids.append(self._ids[Piece(word[:_CODE_SIZE], False)])
            word = word[_CODE_SIZE:]
        return [*ids, self._ids[Piece(word)]]

    def detail_ids(self, tokens: Array) -> Array:
        """Zero for a detail that training did not see."""
        known = np.array([*self.details, -1])
        keys = _detail_keys(tokens)
        found = np.searchsorted(known[:-1], keys)
        return np.where(known[found] == keys, found + 1, 0)

    def spell(self, codes: bytes) -> str:
        return " ".join(self.operations[code] for code in np.frombuffer(codes, np.uint16))

    def to_json(self) -> dict[str, Any]:
        pieces = [
            self.spell(one.codes) + ("" if one.ends_word else _CONTINUES) for one in self.pieces
        ]
        return {"operations": self.operations, "pieces": pieces, "details": self.details}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Vocabulary":
        codes = {name: np.uint16(code).tobytes() for code, name in enumerate(content["operations"])}
        pieces = [
            Piece(
                b"".join(codes[name] for name in text.removesuffix(_CONTINUES).split()),
                not text.endswith(_CONTINUES),
            )
            for text in content["pieces"]
        ]
        return cls(content["operations"], pieces, [int(key) for key in content["details"]])
