"""The interface that all representations share."""

from collections.abc import Sequence
from typing import Protocol

from codegen_ll import native
from codegen_ll.data.shards import Example
from codegen_ll.representations import COMPACT, compact, text


class Representation(Protocol):
    def encode(self, function: native.Function) -> Example:
        """Makes a training example, or raises NotEncodable."""

    def decode(self, function: native.Function, words: Sequence[tuple[int, bytes]]) -> native.Body:
        """Turns (source position, word) pairs back into a function body."""


def representation(name: str) -> Representation:
    return compact if name == COMPACT else text.Text(name)
