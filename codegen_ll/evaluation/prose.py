"""Finds the IR in an answer that may also hold prose, code fences, C and earlier drafts.

This only decides which stretches of the text are IR. LLVM's parser reads them as they stand.
"""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

_NAME = r'(?:[-\w$.]+|"[^"\n]*")'
_BOUNDARY = re.compile(r"^[ \t]*(?:```|~~~)|</think>", re.MULTILINE)
_DEFINITION = rf"define[ \t](?:(?!define[ \t])[^@\n`;])*(?P<function>@{_NAME})[ \t]*\("
_OTHER_ENTITY = (
    rf"declare[ \t][^@\n]*(?P<declared>@{_NAME})[ \t]*\("
    rf"|(?P<type>%{_NAME})[ \t]*=[ \t]*type\b"
    rf"|attributes[ \t]+(?P<group>#\d+)[ \t]*="
    rf"|(?P<named>[@!$]{_NAME})[ \t]*="
)
# A definition may follow prose on its line. Any other entity must begin a line.
_START = re.compile(
    rf"^(?:[ \t]*(?:```\w*[ \t]+|<\w+>)*(?P<other>{_OTHER_ENTITY})"
    rf'|[^;"\n]*?\b(?P<definition>{_DEFINITION}))',
    re.MULTILINE,
)
_STRING_OR_COMMENT = r'"[^"\n]*"|;[^\n]*'
_IN_DEFINITION = re.compile(rf"{_STRING_OR_COMMENT}|[{{}}`]|\n(?=[ \t]*define[ \t])")
_IN_OTHER = re.compile(rf"{_STRING_OR_COMMENT}|[][{{}}()`\n]|</")
_ELLIPSIS = re.compile(r"(?:^|\{)[ \t]*(?:\.\.\.|…)[ \t\r]*(?:$|\})", re.MULTILINE)
_MENTION = re.compile(rf"[@%!$#]{_NAME}")
_IN_PARAMETERS = re.compile(rf"{_STRING_OR_COMMENT}|[()]")
_UP_TO_BODY = re.compile(r"[^{`\n]*+\s*\{")


class _Entity(NamedTuple):
    """A top-level entity of LLVM's grammar, such as a type, a global or a function."""

    name: str
    start: int
    end: int
    block: int
    is_function: bool
    is_whole: bool


def _start_of_body(text: str, start: int, limit: int) -> int | None:
    """`start` is within the list of parameters, which may hold braces too."""
    depth = 1
    for mark in _IN_PARAMETERS.finditer(text, start, limit):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if not depth:
            brace = _UP_TO_BODY.match(text, mark.end(), limit)
            return brace.end() if brace else None
    return None


def _end_of_definition(text: str, start: int, limit: int) -> tuple[int, bool]:
    """Also returns whether it has a body that is closed."""
    body, depth = _start_of_body(text, start, limit), 1
    if body is None:  # It is a mention in prose, or its header is wrong.
        end_of_line = text.find("\n", start, limit)
        return limit if end_of_line < 0 else end_of_line, False
    for mark in _IN_DEFINITION.finditer(text, body, limit):
        if mark[0] in "`\n":
            return mark.start(), False
        depth += {"{": 1, "}": -1}.get(mark[0], 0)
        if not depth:
            return mark.end(), True
    return limit, False


def _end_of_other(text: str, start: int, limit: int) -> int:
    """It goes on past the end of its line only while a bracket is open."""
    depth = 0
    for mark in _IN_OTHER.finditer(text, start, limit):
        depth += (mark[0] in "[{(") - (mark[0] in "]})")
        if mark[0] in ("`", "</") or (
            mark[0] == "\n" and (depth <= 0 or _START.match(text, mark.end(), limit))
        ):
            return mark.start()
    return limit


def _entities(text: str) -> Iterator[_Entity]:
    starts = [0, *(boundary.start() for boundary in _BOUNDARY.finditer(text))]
    for block, (position, limit) in enumerate(zip(starts, [*starts[1:], len(text)], strict=True)):
        # A block that begins at </think> begins within a line.
        position = (
            text.rfind("\n", 0, position) + 1 if text.startswith("</", position) else position
        )
        while found := _START.search(text, position, limit):
            if found["definition"]:
                start = found.start("definition")
                position, closed = _end_of_definition(text, found.end(), limit)
                is_whole = closed and not _ELLIPSIS.search(text, start, position)
                yield _Entity(found["function"], start, position, block, True, is_whole)
            else:
                name = found["declared"] or found["type"] or found["group"] or found["named"]
                start = found.start("other")
                position = _end_of_other(text, start, limit)
                yield _Entity(name, start, position, block, False, False)


def ir_within(answer: str, names: Collection[str]) -> str:
    """The answer with all but its IR blanked out, so that line numbers still hold.

    The IR is that of the last block (a code fence, or the text between two) with a whole definition
    of one of the functions `names`. The other blocks add only what that one lacks. Where a name is
    given twice, the last counts. The result is empty if no function is defined.
    """
    entities, wanted = list(_entities(answer)), {f"@{name}" for name in names}
    functions = [entity for entity in entities if entity.is_function]
    if not functions:
        return ""
    main = max(
        functions,
        key=lambda one: (
            one.name in wanted,
            one.is_whole,
            one.start if one.is_whole else one.end - one.start,
        ),
    )
    # A truncated definition is kept only if there is no whole one, so that LLVM reports its error.
    usable = [one for one in entities if one.is_whole or not one.is_function or one is main]
    usable.sort(key=lambda one: (one.is_function, one.block == main.block))
    by_name = {one.name: one for one in usable}
    waiting = [one for one in by_name.values() if one.block == main.block or one.name in wanted]
    kept = set(waiting)
    while waiting and len(kept) < len(by_name):
        user = waiting.pop()
        for name in _MENTION.findall(answer, user.start, user.end):
            if (used := by_name.get(name)) and used not in kept:
                kept.add(used)
                waiting.append(used)
    parts, position = [], 0
    for entity in sorted(kept, key=lambda one: one.start):
        parts += [
            "\n" * answer.count("\n", position, entity.start),
            answer[entity.start : entity.end],
        ]
        position = entity.end
    return "".join(parts)
