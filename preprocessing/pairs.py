"""Pairs of C and IR for other people's models: de-duplicated, and split by project."""

import json
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from codegen_ll import native
from codegen_ll.data.fingerprint import fingerprint
from codegen_ll.levels import Level
from codegen_ll.preprocessing.extraction import file_batches
from codegen_ll.preprocessing.identity import function_id, portable
from codegen_ll.preprocessing.slicing import NotSeparable, Slicer, StandAlone
from codegen_ll.preprocessing.sources import SourceFile, SourceFiles
from codegen_ll.system.bars import Bar
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.system.files import replacing
from codegen_ll.system.workers import Failure, in_batches


@dataclass(frozen=True)
class Pair:
    """A line of the file. No field is ever null or a list, so readers infer one schema."""

    id: str
    project: str
    name: str
    split: str
    level: str
    length: int
    """LLLexer's tokens in the reference."""
    flags: str
    c: str
    ir: str


@dataclass(frozen=True)
class Selection:
    level: Level = 0
    held_out: Collection[str] = ()
    longest: int | None = None
    keeps_repeats: bool = False
    """Whether functions that differ only in names and constants are all kept, within a split."""


@dataclass
class Tally:
    projects: dict[str, Counter[str]] = field(default_factory=dict)
    """The pairs of each project, by split."""
    rejected: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)


@dataclass
class _FilePairs:
    pairs: list[tuple[Pair, int]] = field(default_factory=list)
    """Each with its fingerprint."""
    repeats: int = 0
    too_long: int = 0
    not_separable: list[str] = field(default_factory=list)


class _Repeats:
    """Filters duplicates. Held-out projects come first, so `train` loses what both splits have."""

    def __init__(self, keeps_repeats: bool) -> None:
        self._keeps_repeats = keeps_repeats
        self._ids: set[str] = set()
        self._splits: dict[int, str] = {}

    def holds(self, identifier: str, likeness: int, split: str) -> bool:
        if self._keeps_repeats:
            return identifier in self._ids or self._splits.get(likeness, split) != split
        return likeness in self._splits

    def add(self, pair: Pair, likeness: int) -> None:
        if self._keeps_repeats:
            self._ids.add(pair.id)
        self._splits.setdefault(likeness, pair.split)


def module_of(alone: StandAlone) -> str:
    """The reference with the types, declarations and data that it uses. Consumes the unit."""
    alone.function.strip_for_pair()
    for function in alone.unit.functions:
        if function.name != alone.function.name:
            function.leave_declared()
    text, problems = alone.unit.finish()
    if problems:
        raise NotSeparable(problems.splitlines()[0])
    return text


def _pairs_of_file(source: SourceFile, selection: Selection, seen: _Repeats) -> _FilePairs:
    file, level, made = portable(source.file), selection.level, _FilePairs()
    slicer = Slicer(file, level)
    split = "valid" if source.project in selection.held_out else "train"
    for function in native.compile_c(file, level).functions:
        identifier, likeness = function_id(function), fingerprint(function.tokens())
        if seen.holds(identifier, likeness, split):
            made.repeats += 1
            continue
        length = native.length_of(function)
        if selection.longest and length > selection.longest:
            made.too_long += 1
            continue
        try:
            alone = slicer.stand_alone(function)
            ir = module_of(alone)
        except NotSeparable as error:
            made.not_separable.append(f"{function.name}: {error}")
            continue
        pair = Pair(
            id=identifier,
            project=source.project,
            name=function.name,
            split=split,
            level=f"O{level}",
            length=length,
            flags=shlex.join(alone.flags),
            c=alone.c,
            ir=ir,
        )
        made.pairs.append((pair, likeness))
        seen.add(pair, likeness)
    return made


def _pairs_of_files(
    sources: Sequence[SourceFile], selection: Selection, seen: _Repeats
) -> list[_FilePairs | Failure]:
    outcomes: list[_FilePairs | Failure] = []
    for source in sources:
        try:
            outcomes.append(_pairs_of_file(source, selection, seen))
        except CompileError as error:
            outcomes.append(Failure.of(error))
    return outcomes


def make_pairs(
    files: SourceFiles, selection: Selection, tally: Tally, workers: int, time_limit: float
) -> Iterator[Pair]:
    """The order and the contents do not depend on the number of workers."""
    files = files.with_first(selection.held_out)
    # Each worker has its own copy of this, and so skips the repeats of what it has made itself.
    work = partial(_pairs_of_files, selection=selection, seen=_Repeats(selection.keeps_repeats))
    outcomes = in_batches(work, file_batches(files), workers, time_limit)
    seen = _Repeats(selection.keeps_repeats)
    progress = Bar(outcomes, total=len(files), unit="file", disable=None)
    for source, outcome in zip(files, progress, strict=True):
        place = f"{source.project}/{source.name}"
        if isinstance(outcome, Failure):
            tally.rejected[f"files: {outcome.reason}"] += 1
            tally.problems.append(f"{place}: {outcome.reason}: {files.shown(outcome.detail)}")
            continue
        tally.rejected["functions: duplicate"] += outcome.repeats
        tally.rejected["functions: too long"] += outcome.too_long
        tally.rejected["functions: not separable"] += len(outcome.not_separable)
        tally.problems += [f"{place}: {problem}" for problem in outcome.not_separable]
        for pair, likeness in outcome.pairs:
            if seen.holds(pair.id, likeness, pair.split):
                tally.rejected["functions: duplicate"] += 1
                continue
            seen.add(pair, likeness)
            tally.projects.setdefault(pair.split, Counter())[pair.project] += 1
            yield pair


def write_pairs(
    path: Path, files: SourceFiles, selection: Selection, workers: int, time_limit: float
) -> Tally:
    tally = Tally()
    with replacing(path) as partial_path, partial_path.open("w", encoding="ascii") as stream:
        for pair in make_pairs(files, selection, tally, workers, time_limit):
            stream.write(json.dumps(vars(pair)) + "\n")
        if not tally.projects:
            raise InputError("; ".join(["no function is left for a pair", *tally.problems[:1]]))
    return tally
