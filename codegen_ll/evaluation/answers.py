"""Finds what another system wrote: in a folder of modules, or in a file of JSON Lines."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from codegen_ll.evaluation.lines import json_lines
from codegen_ll.levels import Level
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.system.errors import InputError


@dataclass(frozen=True)
class ModuleFolder:
    """Holds a .ll file for each C file, written against that whole file."""

    path: Path

    def module_for(self, source: SourceFile) -> Path | None:
        within = Path(source.name).with_suffix(".ll")
        paths = [*([] if within.is_absolute() else [self.path / within]), self.path / within.name]
        return next(filter(Path.is_file, paths), None)

    def why_nothing_matches(self) -> str:
        return (
            f"{self.path} holds no answer for these sources: a/b.c goes with a/b.ll or b.ll, "
            "which must define some of its functions"
        )


@dataclass(frozen=True)
class AnswerFile:
    """Holds samples for each function, written against the stand-alone C of its pair."""

    path: Path
    samples: dict[str, list[str]]
    """By the function's id, in the order of the file."""

    @classmethod
    def read(cls, path: Path, level: Level) -> "AnswerFile":
        samples = defaultdict(list)
        for line in json_lines(path, {"id": str, "answer": str | None}):
            # Ids are the same at every level. A wrong level shows only if the line has `level`.
            if isinstance(written := line.get("level"), str) and written != f"O{level}":
                raise InputError(f"{path} answers pairs at -{written}, and this is -O{level}")
            # A model that produced nothing is often saved as null. JSON can also hold half a
            # surrogate pair, which is not text.
            samples[line["id"]].append((line["answer"] or "").encode(errors="replace").decode())
        if not samples:
            raise InputError(f"{path} holds no answers")
        return cls(path, dict(samples))

    def why_nothing_matches(self) -> str:
        return (
            f"none of the {len(self.samples)} ids in {self.path}, such as "
            f"{next(iter(self.samples))!r}, is that of a function of these sources; "
            "give the sources and flags that `pairs` was given"
        )


Answers = ModuleFolder | AnswerFile


def open_answers(path: Path, level: Level) -> Answers:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.suffix == ".ll" and path.is_file():
        raise InputError(f"{path} is a module; give the folder that holds it")
    return ModuleFolder(path) if path.is_dir() else AnswerFile.read(path, level)
