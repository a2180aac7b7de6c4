"""Reads and edits the words that encode a function."""

from contextlib import suppress

import numpy as np

from codegen_ll import native
from codegen_ll.representations import compact

CODES = {name: np.uint16(code).tobytes() for code, name in enumerate(native.SCHEMA.operations)}


def spelled(function):
    words = (np.frombuffer(word, np.uint16) for _, word in function.encode()[0])
    return [" ".join(native.SCHEMA.operations[code] for code in word) for word in words]


def rewritten(function, old, new):
    """The function's own words, with some operations changed."""
    program, texts = function.encode()[0], spelled(function)
    assert any(old in f"{text} " for text in texts)
    changed = (
        b"".join(CODES[name] for name in f"{text} ".replace(old, new).split()) for text in texts
    )
    return [(position, word) for (position, _), word in zip(program, changed, strict=True)]


def encodable(functions):
    found = []
    for function in functions:
        with suppress(compact.NotEncodable):
            compact.encode(function)
            found.append(function)
    return found
