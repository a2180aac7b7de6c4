"""Atomic writes, and the versioned JSON that heads each stored folder."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Any

from codegen_ll.system.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only once it is whole."""
    if path.exists() and not path.is_file():  # such as /dev/null or a pipe
        yield path
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1) + "\n")


def check_format(content: Any, version: int, name: str) -> None:
    found = content["format_version"]
    if found != version:
        raise InputError(f"{name} has format version {found}; this codegen_ll reads {version}")


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns whatever goes wrong while stored data is read into a message that names it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else shorten(str(error), 300)
        raise InputError(f"{name} is damaged or incomplete: {cause}") from error
