"""Arrays and structs in prefix notation: `[3 x i32]` is `ARR 3 3 x i32`.

The number after the marker counts the items that follow, without commas. As in figure 5 of Guo &
Moses, a nested array adds the count of its own items, and any other nested bracket adds one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from codegen_ll.representations.steps import CLOSER, STRUCT_NAME, Tokens

_MARKERS = {"[": "ARR", "{": "STRUCT"}
_OPENERS = {marker: opener for opener, marker in _MARKERS.items()}
_TYPE = re.compile(rf"i\d+|ptr|half|bfloat|float|double|x86_fp80|fp128|void|{STRUCT_NAME.pattern}")


@dataclass
class _Group:
    opener: str
    items: "list[str | _Group]"
    prefixed: bool = False

    @property
    def weight(self) -> int:
        return max(1, _count(self.items)) if self.prefixed and self.opener == "[" else 1


_Item = str | _Group


def _count(items: list[_Item]) -> int:
    return sum(1 if isinstance(item, str) else item.weight for item in items)


def _parse(
    tokens: Iterator[str], closer: str | None = None, count: float = float("inf")
) -> list[_Item]:
    """Parses prefix or infix notation. It accepts malformed input, which a model may write."""
    items: list[_Item] = []
    while count > 0 and (token := next(tokens, closer)) != closer:
        assert token is not None
        if token in CLOSER:
            items.append(_Group(token, _parse(tokens, CLOSER[token])))
        elif token in _OPENERS:
            size = next(tokens, "")
            items.append(
                _Group(
                    _OPENERS[token],
                    _parse(tokens, None, int(size) if size.isdecimal() else 0),
                    True,
                )
            )
        else:
            items.append(token)
        count -= _count(items[-1:])
    return items


def _is_type(item: _Item) -> bool:
    if isinstance(item, str):
        return bool(_TYPE.fullmatch(item))
    if item.opener == "{" or (item.opener == "<" and len(item.items) == 1):
        return all(
            part in (",", "*", "addrspace") or _is_type(part) or _is_parameters(part)
            for part in item.items
        )
    return item.items[1:2] == ["x"]


def _is_parameters(item: _Item) -> bool:
    return isinstance(item, _Group) and item.opener == "("


def _with_commas(items: list[_Item]) -> list[_Item]:
    if "," in items or items[1:2] == ["x"]:
        return items
    return [
        one
        for index, item in enumerate(items)
        for one in ([",", item] if index and _is_type(item) else [item])
    ]


def _mark(items: list[_Item]) -> None:
    """Marks aggregate types and constants for prefix notation.

    A function's braces and the lists of `phi` and `switch` stay infix.
    """
    for group in items:
        if isinstance(group, str):
            continue
        _mark(group.items)
        is_data = _is_type(group) or (
            group.items and _is_type(group.items[0]) and "label" not in group.items
        )
        if group.opener in _MARKERS and is_data:
            bare: list[_Item] = [item for item in group.items if item != ","]
            group.items = bare if _with_commas(bare) == group.items else group.items
            group.prefixed = True


def _written(items: list[_Item], as_prefix: bool) -> Iterator[str]:
    for item in items:
        if isinstance(item, str):
            yield item
        elif item.prefixed and as_prefix:
            yield from (_MARKERS[item.opener], str(_count(item.items)), *_written(item.items, True))
        else:
            inner = _with_commas(item.items) if item.prefixed else item.items
            yield from (item.opener, *_written(inner, as_prefix), CLOSER[item.opener])


def to_prefix(tokens: Tokens) -> Tokens:
    tree = _parse(iter(tokens))
    _mark(tree)
    return list(_written(tree, as_prefix=True))


def to_infix(tokens: Tokens) -> Tokens:
    return list(_written(_parse(iter(tokens)), as_prefix=False))
