"""Lists the C files of a SOURCE: a file, a folder, an archive or a compile_commands.json."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import overload

from codegen_ll.native import CFile
from codegen_ll.preprocessing.database import read_database
from codegen_ll.preprocessing.folders import below_top_folders, walk
from codegen_ll.system.errors import InputError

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

    def __init__(self, entries: list[_Entry], archives: Mapping[str, Path]) -> None:
        self._entries = entries
        self.archives = archives
        """Each temporary folder, with the archive that was unpacked into it."""

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, index: int) -> SourceFile: ...
    @overload
    def __getitem__(self, index: slice) -> "SourceFiles": ...
    def __getitem__(self, index: int | slice) -> "SourceFile | SourceFiles":
        if isinstance(index, slice):
            return SourceFiles(self._entries[index], self.archives)
        origin, name = self._entries[index]
        file = CFile(origin.root / name, origin.flags, problem=origin.problem)
        return SourceFile(origin.project, name, file)

    def with_first(self, projects: Collection[str]) -> "SourceFiles":
        ordered = sorted(self._entries, key=lambda entry: entry[0].project not in projects)
        return SourceFiles(ordered, self.archives)

    def shown(self, text: str) -> str:
        """A path or a message, with an unpacked file named as in `p.tar.gz/src/a.c`."""
        for folder, archive in self.archives.items():
            text = text.replace(f"{folder}/", f"{archive}/")
        return text

    def as_if_unpacked(self, file: CFile) -> CFile:
        """Keeps the name of the temporary folder out of `__FILE__`."""
        maps = [f"-fmacro-prefix-map={folder}/=" for folder in self.archives]
        return replace(file, flags=[*file.flags, *maps])


def _home(source: Path, suffixes: tuple[str, ...]) -> Path:
    """The path that a source's project is named after."""
    real = source.resolve()
    if source.is_dir():
        return real
    if source.suffix == ".json":
        return real.parent.parent if real.parent.name == "build" else real.parent
    if source.suffix in suffixes:
        return real.parent
    return source.parent.resolve() / source.stem.removesuffix(".tar")


def _project_names(homes: Iterable[Path]) -> dict[Path, str]:
    """Base names; where they clash, as `a/src` and `b/src` do, as much of the path as differs."""
    namesakes = defaultdict(set)
    for home in homes:
        namesakes[home.name].add(home)
    names: dict[Path, str] = {}
    for group in namesakes.values():
        common = os.path.commonpath([home.parent for home in group])
        names |= {home: str(home.relative_to(common)) for home in group}
    return names


def _from_database(
    database: Path, project: str, flags: Sequence[str], suffixes: tuple[str, ...]
) -> Iterator[_Entry]:
    for entry in read_database(database, suffixes):
        yield _Origin(project, entry.directory, [*entry.flags, *flags], entry.problem), entry.file


def _from_folder(
    folder: Path, project: str, flags: Sequence[str], alone: bool, suffixes: tuple[str, ...]
) -> Iterator[_Entry]:
    if alone and (folder / _CODENET).is_dir():
        folder = (folder / _CODENET).parent
    for within, names in walk(folder, suffixes):
        origin = _Origin(within.parts[0] if alone and within.parts else project, folder, flags)
        yield from ((origin, str(within / name)) for name in names)


def _unpack(source: Path, folder: Path, suffixes: tuple[str, ...]) -> Path:
    from codegen_ll.preprocessing import archives  # The decompressors are slow to import.

    if not (source.is_file() and archives.unpack(source, folder)):
        raise InputError(
            f"{source} is not a {_kinds(suffixes)} file, a folder, an archive "
            "or a compile_commands.json"
        )
    return below_top_folders(folder)


def _kinds(suffixes: tuple[str, ...]) -> str:
    return "C" if suffixes == C_SUFFIXES else "/".join(suffixes)


@contextmanager
def listed(
    sources: Sequence[Path],
    flags: Sequence[str] = (),
    scratch_in: Path | None = None,
    suffixes: tuple[str, ...] = C_SUFFIXES,
) -> Iterator[SourceFiles]:
    """Each source is a project. If the only source is a folder or an archive, each subfolder is."""
    if missing := next((source for source in sources if not source.exists()), None):
        raise InputError(f"{missing}: no such file or folder")
    files: list[_Entry] = []
    archives: dict[str, Path] = {}
    alone, homes = len(sources) == 1, [_home(source, suffixes) for source in sources]
    names = _project_names(homes)
    with TemporaryDirectory(prefix="codegen-ll-", dir=scratch_in) as scratch:
        for number, source in enumerate(sources):
            project = names[homes[number]]
            if source.is_dir():
                files += _from_folder(source, project, flags, alone, suffixes)
            elif source.suffix == ".json":
                files += _from_database(source, project, flags, suffixes)
            elif source.suffix in suffixes:
                files.append((_Origin(project, source.parent, flags), source.name))
            else:
                folder = Path(scratch, str(number)).absolute()
                top = _unpack(source, folder, suffixes)
                archives[str(folder)] = source
                files += _from_folder(top, project, flags, alone, suffixes)
        if not files:
            raise InputError(f"no {_kinds(suffixes)} files in {', '.join(map(str, sources))}")
        yield SourceFiles(files, archives)
