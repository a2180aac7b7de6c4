"""Guo & Moses's transforms of IR, each a function from tokens to tokens.

They accept both LLVM 19's `ptr` and the typed pointers (`i32*`) of their paper.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from urllib.parse import unquote

Tokens = list[str]
CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}
_ACCESSES = ("load", "store", "getelementptr")
_ACCESS_FLAGS = ("atomic", "volatile", "inbounds", "nusw", "nuw", "(")
_ORDERINGS = ("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst")
_STRING = re.compile(r"@(\.str|__func__|__FUNCTION__|__PRETTY_FUNCTION__)(\..*)?")
STRING_PLACEHOLDER = "STR"
STRUCT_NAME = re.compile(r'%"?(struct|union)\..*')


def name_in(token: str) -> str:
    """The name that a token such as `@f` or `%"struct.caf\\C3\\A9"` stands for."""
    if token[1:2] != '"':
        return token[1:]
    escaped = token[2:-1].replace("%", "%25").replace("\\\\", "%5C").replace("\\", "%")
    return unquote(escaped, errors="backslashreplace").removeprefix("\x01")


def _global_token(name: str) -> str:
    return f"@{name}" if re.fullmatch(r"[-.\w]+", name, re.ASCII) else f'@"{name}"'


def _end_of_group(tokens: Sequence[str], start: int) -> int:
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens[index] in CLOSER) - (tokens[index] in CLOSER.values())
        if depth <= 0:
            return index + 1
    return len(tokens)


def _end_of_type(tokens: Sequence[str], start: int) -> int:
    end = _end_of_group(tokens, start)
    while end < len(tokens) and tokens[end] in ("*", "(", "addrspace"):
        end = _end_of_group(tokens, end)
    return end


def _next_comma(tokens: Sequence[str], index: int) -> int:
    while index < len(tokens) and tokens[index] != ",":
        index = _end_of_group(tokens, index)
    return index


def drop_hints(tokens: Tokens) -> Tokens:
    """Drops attribute groups, metadata and `noundef`. The IR is valid without them."""
    kept: Tokens = []
    for token in tokens:
        if token.startswith("!") and len(token) > 1:
            kept.append("!attached")
        elif not re.fullmatch(r"#\d+|noundef", token):
            kept.append(token)
        if kept[-3:-1] == ["!attached", "!"]:
            del kept[-4 if kept[-4:-3] == [","] else -3 :]
    return kept


def drop_alignments(tokens: Tokens) -> Tokens:
    """Drops `, align N`, except from atomic accesses, where LLVM requires it."""
    kept: Tokens = []
    for token in tokens:
        kept.append(token)
        if kept[-3:-1] == [",", "align"] and kept[-4] not in _ORDERINGS:
            del kept[-3:]
    return kept


def _pointer_operands(tokens: Tokens) -> Iterator[tuple[Tokens, int]]:
    """Yields each access's value type, and the index where its pointer's type belongs."""
    for index, token in enumerate(tokens):
        if token in _ACCESSES:
            start = index + 1
            while start < len(tokens) and tokens[start] in _ACCESS_FLAGS:
                start += 1
            end = _end_of_type(tokens, start)
            yield tokens[start:end], _next_comma(tokens, end) + 1 if token == "store" else end


def drop_pointer_types(tokens: Tokens) -> Tokens:
    """`load i32, i32* %2` becomes `load i32 %2`."""
    dropped: set[int] = set()
    for _, start in _pointer_operands(tokens):
        end = _end_of_type(tokens, start + (tokens[start] == ","))
        if "addrspace" not in tokens[start:end]:
            dropped.update(range(start, end))
    return [token for index, token in enumerate(tokens) if index not in dropped]


def restore_pointer_types(tokens: Tokens, typed_pointers: bool = False) -> Tokens:
    inserted: dict[int, Tokens] = {}
    for accessed, start in _pointer_operands(tokens):
        if tokens[start : start + 1] not in ([","], ["ptr"]):
            comma = [] if tokens[start - 1 : start] == [","] else [","]
            inserted[start] = comma + ([*accessed, "*"] if typed_pointers else ["ptr"])
    return [one for index, token in enumerate(tokens) for one in (*inserted.get(index, ()), token)]


def inline_structs(tokens: Tokens, body_of: Callable[[str], Tokens | None]) -> Tokens:
    """Replaces each named struct by its body, unless it is opaque or refers to itself."""

    def expanded(token: str, within: tuple[str, ...]) -> Tokens | None:
        if token in within:
            return None
        body = body_of(token) if STRUCT_NAME.match(token) else None
        parts = [expanded(part, (*within, token)) for part in body or ()]
        if None in parts:
            return None
        return [one for part in parts for one in part or ()] if body else [token]

    known = {token: expanded(token, ()) or [token] for token in set(tokens)}
    return [one for token in tokens for one in known[token]]


def hide_strings(tokens: Tokens, strings: Sequence[tuple[str, int]]) -> Tokens:
    """Replaces `@.str.7` by `STR 14`. `strings` has each source string's name and size."""
    sizes = {name: str(size) for name, size in strings if _STRING.fullmatch(f"@{name}")}
    hidden: Tokens = []
    for token in tokens:
        size = sizes.get(name_in(token)) if token.startswith("@") else None
        hidden += (STRING_PLACEHOLDER, size) if size else (token,)
    return hidden


def fill_strings(tokens: Tokens, strings: Sequence[tuple[str, int]]) -> Tokens:
    """Replaces each `STR n` by the source's next string of size n."""
    waiting: dict[str, Tokens] = {}
    for name, size in strings:
        waiting.setdefault(str(size), []).append(_global_token(name))
    filled: Tokens = []
    for token in tokens:
        if filled[-1:] == [STRING_PLACEHOLDER] and token in waiting:
            names = waiting[token]
            filled[-1] = names.pop(0) if len(names) > 1 else names[0]
        else:
            filled.append(token)
    return filled
