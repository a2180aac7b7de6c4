"""Byte-pair encoding, learned and applied by `tokenizers`, in fastBPE's formats."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from codegen_ll.system.errors import InputError

CONTINUES, _END = "@@", "</w>"
ALPHABET = [chr(code) for code in range(ord("!"), ord("~") + 1)]
# These bytes are escaped: spaces, control and non-ASCII bytes, the backtick that begins an escape,
# and the start of anything that looks like a BPE marker (`@@`, `</w>`, `<s>`).
_SPECIAL = re.compile(rb"[^!-~]|`|@(?=@|$)|<(?=/?[a-z]+>)")
_ESCAPED = re.compile(rb"`([0-9A-F]{2})")


def escape(token: bytes) -> str:
    """Escapes a token to printable ASCII, so that fastBPE accepts it and no byte is unknown."""
    return _SPECIAL.sub(lambda found: b"`%02X" % found[0][0], token).decode()


def unescape(word: str) -> bytes:
    return _ESCAPED.sub(lambda found: bytes([int(found[1], 16)]), word.encode())


def join(pieces: Iterable[str]) -> list[str]:
    return "".join(
        piece.removesuffix(CONTINUES) if piece.endswith(CONTINUES) else f"{piece} "
        for piece in pieces
    ).split()


def _as_piece(symbol: str) -> str:
    return symbol.removesuffix(_END) if symbol.endswith(_END) else symbol + CONTINUES


@dataclass
class Codes:
    merges: list[tuple[str, str]]

    @classmethod
    def learn(cls, words: Mapping[str, int], count: int) -> "Codes":
        # `tokenizers` breaks ties by symbol id, and assigns ids in a random order unless it is
        # given all the symbols first.
        symbols = cls([]).symbols
        trainer = trainers.BpeTrainer(
            vocab_size=len(symbols) + count,
            special_tokens=symbols,
            end_of_word_suffix=_END,
            min_frequency=2,
            show_progress=False,
        )
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        lines = (
            f"{word} " * min(uses - done, 4096)
            for word, uses in words.items()
            for done in range(0, uses, 4096)
        )
        tokenizer.train_from_iterator(lines, trainer)
        return cls(
            [(left, right) for left, right in json.loads(tokenizer.to_str())["model"]["merges"]]
        )

    @classmethod
    def parse(cls, text: str) -> "Codes":
        rows = [line.split() for line in text.splitlines() if line.strip()]
        if not all(len(row) == 3 and row[2].isdecimal() for row in rows):
            raise InputError(
                "these are not fastBPE's codes: each line must be two symbols and a count"
            )
        return cls([(left, right) for left, right, _ in rows])

    def format(self) -> str:
        """The text of fastBPE's codes file.

        Its counts are 0: `tokenizers` does not report them, and fastBPE ignores them.
        """
        return "".join(f"{left} {right} 0\n" for left, right in self.merges)

    @cached_property
    def symbols(self) -> list[str]:
        merged = (one for left, right in self.merges for one in (left, right, left + right))
        return list(dict.fromkeys([*ALPHABET, *(one + _END for one in ALPHABET), *merged]))

    @cached_property
    def pieces(self) -> list[str]:
        return [_as_piece(symbol) for symbol in self.symbols]

    @cached_property
    def _model(self) -> models.BPE:
        numbers = {symbol: number for number, symbol in enumerate(self.symbols)}
        return models.BPE(numbers, self.merges, end_of_word_suffix=_END)

    def numbers(self, word: str) -> list[int]:
        """Splits a word, and returns indices into `pieces`."""
        return [token.id for token in self._model.tokenize(word)]

    def split(self, word: str) -> list[str]:
        return [self.pieces[number] for number in self.numbers(word)]

    def vocabulary(self, words: Mapping[str, int]) -> str:
        """What fastBPE's `getvocab` prints for the encoded text."""
        uses: Counter[str] = Counter()
        for word, count in words.items():
            for piece in self.split(word):
                uses[piece] += count
        return "".join(
            f"{piece} {count}\n"
            for piece, count in sorted(uses.items(), key=lambda row: (-row[1], row[0]))
        )
