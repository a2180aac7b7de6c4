"""Atomic writes, and the versioned JSON that describes each stored folder."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from textwrap import shorten
from typing import Any

from codegen_ll.system.errors import InputError

STDOUT = Path("/dev/stdout")


@contextmanager
def _spooled_to_stdout() -> Iterator[Path]:
    """Yields a temporary file, and then copies it to stdout.

    Opening /dev/stdout by name would truncate a file that the shell appends to.
    """
    with NamedTemporaryFile(prefix="codegen-ll-") as spool:
        yield Path(spool.name)
        with suppress(BrokenPipeError), open(1, "wb", closefd=False) as stdout:
            shutil.copyfileobj(spool, stdout)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only once it is whole."""
    if path == STDOUT:
        with _spooled_to_stdout() as spool:
            yield spool
        return
    if path.exists() and not path.is_file():  # such as /dev/null or a pipe
        yield path
        return
    path = Path(os.path.realpath(path))
    # Shorten the name, as the original may already be at the file system's limit.
    partial = path.with_name(f".{path.name[:50]}.{os.getpid()}.partial")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8. Undecodable bytes, as a file name in `text` may have, become escapes."""
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1) + "\n")


def check_format(content: Any, version: int, name: str) -> None:
    found = content["format_version"]
    if found not in range(1, version + 1):
        raise InputError(
            f"{name} has format version {found}; this codegen_ll reads up to {version}"
        )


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
