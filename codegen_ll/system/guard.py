"""Decides what a command may write over. Commands ask before they start, so no work is lost."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codegen_ll.system.errors import InputError
from codegen_ll.system.files import STDOUT

_SOURCE_SUFFIXES = (
    ".c", ".h", ".i", ".cpp", ".cc", ".cxx", ".c++", ".hpp", ".hh", ".ii", ".cl", ".java",
)  # fmt: skip
# Files that must not be replaced, although their suffixes are those of outputs. Each is recognised
# by its name and by this text near its start.
_STORED = {
    "compile_commands.json": b"",
    "dataset.json": b'"representation"',
    "inputs.json": b'"dependencies"',
    "model.json": b'"representation"',
    "digests.json": b'"model.safetensors"',
    "log.jsonl": b'"finished"',
}
_DATABASE = re.compile(rb'\W*\[\s*\{.*"(directory|arguments|command)"', re.S)
_HEAD_BYTES = 4096


@dataclass(frozen=True)
class Kind:
    """How to recognise an earlier output: by its suffix, or by its first bytes."""

    suffixes: tuple[str, ...]
    beginning: bytes


# The last alternative is a zip whose first member is that of a packed data set.
RESULTS = Kind(
    (".json", ".jsonl", ".html", ".htm", ".npz", ".pack"),
    rb'\{\s*"|(?i:<!doctype html)|PK.{28}dataset\.json',
)
IR = Kind((".ll",), rb"; ModuleID = |source_filename = ")


def _inodes(paths: Iterable[Path]) -> Iterator[tuple[int, int]]:
    for path in paths:
        with suppress(FileNotFoundError, NotADirectoryError):
            status = path.stat()
            yield status.st_dev, status.st_ino


def _objection(output: Path, kind: Kind) -> str:
    if output.is_dir():
        return "is a folder"
    if output.suffix.lower() in _SOURCE_SUFFIXES:
        return "is the name of a source file"
    if not output.exists():
        folder = next(parent for parent in output.parents if parent.exists())
        return "" if os.access(folder, os.W_OK) else f"cannot be made: {folder} is read-only"
    if not os.access(output, os.W_OK):
        return "is read-only"
    with output.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if _DATABASE.match(head) or (output.name in _STORED and _STORED[output.name] in head):
        return "belongs to a build, a data set, a model or a run"
    if head and output.suffix not in kind.suffixes and not re.match(kind.beginning, head, re.S):
        return "exists and is not an earlier output"
    return ""


def check_outputs(
    outputs: Sequence[Path], inputs: Iterable[Path], kind: Kind | None = RESULTS
) -> None:
    """Refuses an output that is an input, another output, a source, or a file of another kind.

    The last rule is what protects a Makefile, an archive, or a header of any name. Without a
    `kind`, as for a compiler's outputs, only the first two rules apply.
    """
    read, taken = set(_inodes(inputs)), set[Path]()
    for output in outputs:
        if output != STDOUT and output.exists() and not (output.is_file() or output.is_dir()):
            continue  # A device or a pipe holds nothing to lose.
        target = output if output == STDOUT else Path(os.path.realpath(output))
        if target in taken:
            raise InputError(f"two outputs would be written to {output}")
        taken.add(target)
        if output == STDOUT:
            continue
        is_input = read.intersection(_inodes([output]))
        if objection := "is an input" if is_input else kind and _objection(target, kind):
            raise InputError(f"{output} {objection}; choose another name to write to")


def check_folder(folder: Path, what: str, is_ours: bool) -> None:
    """An output folder must be new, empty or ours. `what` names our kind, as in "a run"."""
    if not is_ours and os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use and is not {what}; choose a new folder")
