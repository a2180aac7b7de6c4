"""Lists the C files of a SOURCE: a file, a folder, an archive or a compile_commands.json."""

import os
import shutil
import tarfile
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import overload

from codegen_ll.native import CFile
from codegen_ll.preprocessing.database import read_database
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import reading

C_SUFFIXES = (".c", ".i")
_CODENET = "data/p00000"  # in Project CodeNet, each problem under data/ is a project


@dataclass(frozen=True)
class SourceFile:
    project: str
    name: str
    """The path within the project."""
    file: CFile


@dataclass(frozen=True, slots=True)
class _Origin:
    project: str
    root: Path
    flags: Sequence[str]
    problem: str = ""


_Entry = tuple[_Origin, str]


class SourceFiles(Sequence[SourceFile]):
    """Keeps little more than the name of each file, as there may be a million."""

    def __init__(self, entries: list[_Entry]) -> None:
        self._entries = entries

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, index: int) -> SourceFile: ...
    @overload
    def __getitem__(self, index: slice) -> "SourceFiles": ...
    def __getitem__(self, index: int | slice) -> "SourceFile | SourceFiles":
        if isinstance(index, slice):
            return SourceFiles(self._entries[index])
        origin, name = self._entries[index]
        file = CFile(origin.root / name, origin.flags, problem=origin.problem)
        return SourceFile(origin.project, name, file)

    def with_first(self, projects: Collection[str]) -> "SourceFiles":
        return SourceFiles(
            sorted(self._entries, key=lambda entry: entry[0].project not in projects)
        )


def _from_database(
    database: Path, flags: Sequence[str], suffixes: tuple[str, ...]
) -> Iterator[_Entry]:
    home = database.resolve().parent
    project = home.parent.name if home.name == "build" else home.name
    for entry in read_database(database, suffixes):
        yield _Origin(project, entry.directory, [*entry.flags, *flags], entry.problem), entry.file


def _from_folder(
    folder: Path, project: str, flags: Sequence[str], alone: bool, suffixes: tuple[str, ...]
) -> Iterator[_Entry]:
    if alone and (folder / _CODENET).is_dir():
        folder = (folder / _CODENET).parent
    for parent, folders, names in os.walk(folder):
        folders.sort()
        within = Path(parent).relative_to(folder)
        origin = _Origin(within.parts[0] if alone and within.parts else project, folder, flags)
        yield from (
            (origin, str(within / name)) for name in sorted(names) if name.endswith(suffixes)
        )


def _unpack(archive: Path, folder: Path) -> Path:
    with reading(f"the archive {archive}"):
        if zipfile.is_zipfile(archive):
            shutil.unpack_archive(archive, folder, "zip")
        else:
            with tarfile.open(archive) as members:
                members.extractall(folder, filter="data")
    entries = list(folder.iterdir())
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _kinds(suffixes: tuple[str, ...]) -> str:
    return "C" if suffixes == C_SUFFIXES else "/".join(suffixes)


@contextmanager
def listed(
    sources: Sequence[Path],
    flags: Sequence[str] = (),
    scratch_in: Path | None = None,
    suffixes: tuple[str, ...] = C_SUFFIXES,
) -> Iterator[SourceFiles]:
    """Each source is a project. Where one folder or archive is all there is, its subfolders are."""
    files: list[_Entry] = []
    alone = len(sources) == 1
    with TemporaryDirectory(prefix="codegen-ll-", dir=scratch_in) as scratch:
        for number, source in enumerate(sources):
            if not source.exists():
                raise InputError(f"{source}: no such file or folder")
            if source.is_dir():
                files += _from_folder(source, source.resolve().name, flags, alone, suffixes)
            elif source.suffix == ".json":
                files += _from_database(source, flags, suffixes)
            elif source.suffix in suffixes:
                files.append(
                    (_Origin(source.resolve().parent.name, source.parent, flags), source.name)
                )
            elif zipfile.is_zipfile(source) or tarfile.is_tarfile(source):
                folder = Path(scratch, str(number))
                folder.mkdir()
                project = source.stem.removesuffix(".tar")
                files += _from_folder(_unpack(source, folder), project, flags, alone, suffixes)
            else:
                raise InputError(
                    f"{source} is not a {_kinds(suffixes)} file, a folder, an archive "
                    "or a compile_commands.json"
                )
        if not files:
            raise InputError(f"no {_kinds(suffixes)} files in {', '.join(map(str, sources))}")
        yield SourceFiles(files)
