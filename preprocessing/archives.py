"""Unpacks zip and tar archives. Nothing is written outside the folder, and no link leads out."""

import logging
import os
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from codegen_ll.native import LARGEST_FILE
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import reading

_SUFFIXES = {".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tzst"}
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # bits of a zip member's flags
_LONGEST_LINK = 4096
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Member:
    """A file, a symbolic link or a hard link. Folders are made as their files need them."""

    name: str
    size: int = 0
    contents: IO[bytes] | None = None
    points_to: str = ""
    same_as: str = ""


def _zip_members(path: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            name = info.filename.replace("\\", "/")  # Windows PowerShell writes backslashes.
            if not info.flag_bits & _UTF8_NAME:
                # macOS and Info-ZIP store a name's bytes, which zipfile has read as CP437.
                with suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            if info.flag_bits & _ENCRYPTED:
                raise InputError(f"the archive {path} needs a password; unpack it first")
            if name.endswith("/"):
                continue
            with archive.open(info) as contents:
                if stat.S_ISLNK(info.external_attr >> 16):
                    yield _Member(name, points_to=os.fsdecode(contents.read(_LONGEST_LINK)))
                else:
                    yield _Member(name, info.file_size, contents)


def _tar_members(path: Path) -> Iterator[_Member]:
    with tarfile.open(path) as archive:
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # There may be a million.
            if info.issym():
                yield _Member(info.name, points_to=info.linkname)
            elif info.islnk():
                yield _Member(info.name, same_as=info.linkname)
            elif info.isfile():
                yield _Member(info.name, info.size, archive.extractfile(info))
        # tarfile treats a truncated or garbled header as the end, so check for the real end's
        # zeros.
        stream = archive.fileobj
        if stream.tell() - archive.offset < tarfile.BLOCKSIZE or any(
            stream.read(tarfile.BLOCKSIZE)
        ):
            raise ValueError("it ends in the middle")
        while stream.read(1 << 20):  # The decompressor verifies its checksum at the end.
            pass


def _place(name: str, folder: Path) -> Path:
    parts = PurePosixPath(name.lstrip("/")).parts
    if ".." in parts:
        raise ValueError(f"{name} lies outside it")
    return folder.joinpath(*parts)


def _write(members: Iterator[_Member], folder: Path) -> list[Path]:
    """Returns what was left out. Links are made last, so nothing is ever written through one."""
    links, left_out = dict[Path, str](), list[Path]()
    for member in members:
        path = _place(member.name, folder)
        path.parent.mkdir(parents=True, exist_ok=True)
        if member.points_to:
            links[path] = member.points_to
        elif member.same_as:
            original = _place(member.same_as, folder)
            if original in links:
                links[path] = links[original]
            elif original.is_file() and not path.exists():
                path.hardlink_to(original)
        elif member.size > LARGEST_FILE:
            left_out.append(path)
        elif member.contents:
            with path.open("wb") as file:
                shutil.copyfileobj(member.contents, file)
    links = {path: target for path, target in links.items() if not path.exists()}
    for path, target in links.items():
        path.symlink_to(target)
    root = folder.resolve()
    escaping = [path for path in links if not Path(os.path.realpath(path)).is_relative_to(root)]
    for path in escaping:
        path.unlink()
    return left_out + escaping


def _members(path: Path) -> Iterator[_Member] | None:
    # A tar whose last member is a zip also passes for a zip, so tar is tried first.
    if tarfile.is_tarfile(path):
        return _tar_members(path)
    if zipfile.is_zipfile(path):
        return _zip_members(path)
    if _SUFFIXES.intersection(path.suffixes[-2:]):
        raise ValueError(
            "it is cut short, or is neither a zip nor a tar with gzip, bzip2, xz or zstd"
        )
    return None


def unpack(archive: Path, folder: Path) -> bool:
    """Unpacks into `folder`. Returns False if the file is not an archive."""
    with reading(f"the archive {archive}"):
        members = _members(archive)
        if members is None:
            return False
        folder.mkdir()
        left_out = _write(members, folder)
    if left_out:
        _log.warning(
            "%s: skipped %d links that lead out of it or files over %d MiB, such as %s",
            *(archive, len(left_out), LARGEST_FILE >> 20, left_out[0].relative_to(folder)),
        )
    return True
