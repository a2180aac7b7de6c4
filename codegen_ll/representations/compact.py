"""The compact representation: typed C tokens as input, stack-machine words as output."""

from collections.abc import Sequence

import numpy as np

from codegen_ll import native
from codegen_ll.data.fingerprint import fingerprint
from codegen_ll.data.shards import Example
from codegen_ll.representations.difference import difference

# Each state column is stored in one byte. Only counts, such as the stack's depth, can exceed it.
_LARGEST_COUNT = 255


class NotEncodable(Exception):
    """The function cannot be encoded so that decoding gives exactly its IR."""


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
    """Returns the words unchanged, since the extension's stack machine decodes them itself."""
    return words
