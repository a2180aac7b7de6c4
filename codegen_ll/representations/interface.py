"""What every representation can do."""

from collections.abc import Sequence
from typing import Protocol

from codegen_ll import native
from codegen_ll.data.shards import Example
from codegen_ll.representations import COMPACT, compact, text


class Representation(Protocol):
    def encode(self, function: native.Function) -> Example:
        """Raises NotEncodable."""

    def decode(self, function: native.Function, words: Sequence[tuple[int, bytes]]) -> native.Body:
        """The way back from words, each with its source position, to a body."""


def representation(name: str) -> Representation:
    return compact if name == COMPACT else text.Text(name)
