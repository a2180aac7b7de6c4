"""Finds the source files of a folder, as people really lay folders out."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

# macOS keeps a file's metadata in `._name` or under `__MACOSX`, and Emacs locks it with `.#name`.
_NOT_SOURCES = ("._", ".#", "__MACOSX")
_log = logging.getLogger(__name__)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            wanted = (entry for entry in entries if not entry.name.startswith(_NOT_SOURCES))
            return sorted(wanted, key=lambda entry: entry.name)
    except OSError as error:
        _log.warning("%s is skipped: %s", folder, error.strerror)
        return []


def below_top_folders(folder: Path) -> Path:
    """Descends through folders that only wrap another, as those of an archive do."""
    while True:
        visible = [entry for entry in _entries(folder) if not entry.name.startswith(".")]
        if len(visible) != 1 or not visible[0].is_dir(follow_symlinks=False):
            return folder
        folder /= visible[0].name


def walk(root: Path, suffixes: tuple[str, ...]) -> Iterator[tuple[Path, list[str]]]:
    """Each folder, relative to `root`, with the names of its source files, in sorted order.

    A linked folder is followed once, unless it lies inside `root` or holds it.
    """
    real_root = root.resolve()
    waiting, visited = [(Path(), real_root)], set[Path]()
    while waiting:
        within, real = waiting.pop()
        if real in visited:
            continue
        visited.add(real)
        names, folders = [], []
        for entry in _entries(root / within):
            if entry.is_dir(follow_symlinks=False):
                folders.append((within / entry.name, real / entry.name))
            elif not entry.is_symlink():
                names += [entry.name] * (entry.name.endswith(suffixes) and entry.is_file())
            elif (target := Path(os.path.realpath(entry))).is_dir():
                if not (target.is_relative_to(real_root) or real_root.is_relative_to(target)):
                    folders.append((within / entry.name, target))
            elif entry.name.endswith(suffixes):
                names.append(entry.name)  # A broken link is reported when the file is read.
            elif not within.parts and not target.exists():
                _log.warning("%s is skipped: the link is broken", entry.path)
        yield within, names
        waiting += reversed(folders)
