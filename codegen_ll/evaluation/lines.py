"""Reads JSON Lines that users give."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from textwrap import shorten
from types import UnionType
from typing import Any

from codegen_ll.system.errors import InputError


def _parsed(line: str, fields: Mapping[str, type | UnionType]) -> dict[str, Any]:
    try:
        content = json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"not a whole JSON object ({error.msg}, column {error.colno})") from None
    if not isinstance(content, dict):
        raise ValueError("not a JSON object; the file must have one object on each line")
    for name, kind in fields.items():
        if name not in content and not name.endswith("?"):
            raise ValueError(f"there is no field `{name}`, only {shorten(str([*content]), 200)}")
        name = name.removesuffix("?")
        if name in content and not isinstance(content[name], kind):
            wanted = getattr(kind, "__name__", kind)
            raise ValueError(f"`{name}` is {type(content[name]).__name__}, not {wanted}")
    return content


def json_lines(path: Path, fields: Mapping[str, type | UnionType]) -> Iterator[dict[str, Any]]:
    """Each line must have `fields`, of their types. A name that ends in `?` may be missing."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        yield _parsed(line, fields)
                except (ValueError, RecursionError) as error:
                    raise InputError(f"{path}:{number}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
