"""Lets the decoder copy names and strings from the IR, which it sees only as hashed words.

A graph's variables and strings are numbered in order of first mention. The number stands for the
text in the graph and in the source, so `sum += x` is written `#2 += #0`.
"""

import re
from collections.abc import Sequence

from codegen_ll.data.graphs import Graph

_COPIED = re.compile(rb'(?<= )(?:\$\S+|"\S*)')
_FIRST_MENTION = re.compile(rb' (#\d+) (\$\S+|"\S*)')


def _token(word: bytes) -> bytes:
    """The source's token for a graph's word. In a string, `_` is a space and `$` ends a line."""
    if word.startswith(b"$"):
        return word[1:]
    text = word[1:].replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    return b'"%b"' % text.replace(b"_", b" ").replace(b"$", b"\\n")


def with_placeholders(graph: Graph, source: Sequence[bytes]) -> tuple[Graph, list[bytes]]:
    """The numbers depend on the graph alone. It keeps each text beside its first mention."""
    placeholders: dict[bytes, bytes] = {}

    def numbered(word: re.Match[bytes]) -> bytes:
        if (token := _token(word[0])) in placeholders:
            return placeholders[token]
        placeholders[token] = b"#%d" % len(placeholders)
        return placeholders[token] + b" " + word[0]

    lines = [_COPIED.sub(numbered, line) for line in graph.instructions]
    return graph._replace(instructions=lines), [placeholders.get(one, one) for one in source]


def spelled_out(graph: Graph, source: Sequence[bytes]) -> list[bytes]:
    """Undoes `with_placeholders` for a source, such as one that the model wrote."""
    mentions = _FIRST_MENTION.findall(b"\n".join(graph.instructions))
    tokens = {placeholder: _token(word) for placeholder, word in mentions}
    return [tokens.get(one, one) for one in source]
