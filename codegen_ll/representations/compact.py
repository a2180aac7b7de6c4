"""Typed C tokens in; words of stack-machine operations, each at a source token, out."""

from collections.abc import Sequence

import numpy as np

from codegen_ll import native
from codegen_ll.data.fingerprint import fingerprint
from codegen_ll.data.shards import Example
from codegen_ll.representations.difference import difference

# States are stored in bytes. Only a count can be larger, such as the depth of the stack.
_LARGEST_COUNT = 255


class NotEncodable(Exception):
    """The function's IR does not come back exactly from its words."""


def encode(function: native.Function) -> Example:
    """A training example, checked by decoding it."""
    try:
        program, states = function.encode()
    except (native.Unsupported, native.InvalidProgram) as error:
        raise NotEncodable(str(error)) from None
    decoded = function.compare(program)
    if not decoded.exact:
        reference = function.reference(native.Rendering.COMMON)
        raise NotEncodable(
            decoded.problem or decoded.objection or difference(reference, decoded.text)
        )
    tokens = function.tokens()
    positions, words = zip(*program, strict=True)
    states = np.minimum(states, _LARGEST_COUNT).astype(np.uint8)
    return Example(tokens, np.array(positions, np.int32), words, states, fingerprint(tokens))


def decode(function: native.Function, words: Sequence[tuple[int, bytes]]) -> native.Body:
    """The extension's stack machine takes the words as they are."""
    return words
