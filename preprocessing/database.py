"""Reads a compile_commands.json: which files a build compiles, and with which flags."""

import json
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from codegen_ll.system.files import reading

# Only what decides the text that Clang parses is taken from a build; nothing that it could run.
_PATH_FLAGS = ("-isystem", "-iquote", "-idirafter", "-include", "-imacros", "-I")
_MACRO_FLAGS = ("-D", "-U")
_PLAIN_FLAGS = ("-nostdinc", "-pthread", "-ansi", "-fms-extensions")


@dataclass(frozen=True)
class Entry:
    directory: Path
    file: str
    flags: Sequence[str]
    problem: str = ""
    """Why the entry's command cannot be used; empty if it can."""


def preprocessor_flags(arguments: Sequence[str], directory: Path) -> list[str]:
    kept = []
    remaining = iter(arguments)
    for argument in remaining:
        flag = next(filter(argument.startswith, _PATH_FLAGS + _MACRO_FLAGS), None)
        if argument in ("-include-pch", "-Xclang"):
            next(remaining, None)
        elif flag:
            value = argument.removeprefix(flag) or next(remaining, "")
            on_search_path = flag in ("-include", "-imacros") and not (directory / value).exists()
            kept += [
                flag,
                value if flag in _MACRO_FLAGS or on_search_path else str(directory / value),
            ]
        elif argument in _PLAIN_FLAGS or argument.startswith("-std="):
            kept.append(argument)
    return kept


def read_database(database: Path, suffixes: tuple[str, ...]) -> Iterator[Entry]:
    home = database.resolve().parent
    with reading(str(database)):
        for entry in json.loads(database.read_bytes()):
            directory = home / entry["directory"]
            arguments = entry.get("arguments") or shlex.split(entry["command"])
            if entry["file"].endswith(suffixes):
                yield Entry(directory, entry["file"], preprocessor_flags(arguments[1:], directory))
