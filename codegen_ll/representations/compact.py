"""Typed C tokens in; words of stack-machine operations, each at a source token, out."""

import difflib

import numpy as np

from codegen_ll import native
from codegen_ll.representations.fingerprint import fingerprint
from codegen_ll.shards import Example

NAME = "compact"
_LARGEST_STATE = 255


class NotEncodable(Exception):
    """The function's IR does not come back exactly from its words."""


def difference(reference: str, candidate: str, most_lines: int = 12) -> str:
    """The first lines at which a candidate departs from Clang's function."""
    lines = difflib.unified_diff(
        reference.splitlines(), candidate.splitlines(), "Clang", "model", n=1, lineterm=""
    )
    return "\n".join(line for line, _ in zip(lines, range(most_lines), strict=False))


def encode(function: native.Function) -> Example:
    """A training example, checked by decoding it."""
    try:
        program, states = function.encode()
    except (native.Unsupported, native.InvalidProgram) as error:
        raise NotEncodable(str(error)) from None
    decoded, problem = function.judge(program)
    reference = function.reference()
    if decoded != reference:
        raise NotEncodable(problem or difference(reference, decoded))
    tokens = function.tokens()
    positions, words = zip(*program, strict=True)
    states = np.minimum(states, _LARGEST_STATE).astype(np.uint8)
    return Example(tokens, np.array(positions, np.int32), words, states, fingerprint(tokens))
