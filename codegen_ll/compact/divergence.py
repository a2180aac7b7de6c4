"""Finds the first word at which the model's words depart from the encoding of Clang's body."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from codegen_ll import native

Program = Sequence[tuple[int, bytes]]
# These operations depend on the token that they are written at. For the others, a different
# position is no mistake.
_READ_THEIR_TOKEN = frozenset((
    "sym", "folded", "declare", "param", "field", "bits", "quote", "type.of", "type.abi", "back",
    "bind", "var", "value", "offset", "ordinal", "length", "line", "phi.of", "from",
))  # fmt: skip


class _Operation(NamedTuple):
    meaning: tuple[str, tuple[str, str] | None]
    step: int


@dataclass(frozen=True)
class Divergence:
    step: int
    """The index of the model's first wrong word."""
    expected_position: int
    written: str
    expected: str
    """The operations of each side from the first that differs to the end of its word."""

    @property
    def kind(self) -> str:
        """A short name that groups like mistakes."""
        written, expected = (text.partition(" ")[0] for text in (self.written, self.expected))
        if written == expected:
            return f"`{written}` at another token"
        return f"`{_without_bytes(self.written)}` for `{_without_bytes(self.expected)}`"


def _without_bytes(operations: str) -> str:
    names = [name for name in operations.split() if not name.startswith("#")]
    return " ".join(names[:2]) or "#"


def _operations(program: Program, tokens: Sequence[tuple[str, str]]) -> list[_Operation]:
    return [
        _Operation((name, tokens[position] if name in _READ_THEIR_TOKEN else None), step)
        for step, (position, word) in enumerate(program)
        for name in native.SCHEMA.names(word)
    ]


def _rest_of_word(operations: Sequence[_Operation], first: int) -> str:
    return " ".join(
        one.meaning[0] for one in operations[first:] if one.step == operations[first].step
    )


def first_divergence(
    function: native.Function, written: Program, clangs: Program
) -> Divergence | None:
    """Returns None if the two differ only in word boundaries and in irrelevant positions."""
    tokens = function.token_texts()
    own, right = _operations(written, tokens), _operations(clangs, tokens)
    for index, (one, other) in enumerate(zip(own, right, strict=False)):
        if one.meaning != other.meaning:
            return Divergence(
                one.step,
                clangs[other.step][0],
                _rest_of_word(own, index),
                _rest_of_word(right, index),
            )
    return None
