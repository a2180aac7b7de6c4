"""From C files to encoded functions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from codegen_ll import native
from codegen_ll.data.fingerprint import fingerprint
from codegen_ll.data.graphs import GraphExample
from codegen_ll.data.shards import Example
from codegen_ll.levels import Level
from codegen_ll.preprocessing.graph_extraction import (
    PAIRS,
    TARGET_SUFFIX,
    Reading,
    graph_examples,
    unreadable_program,
)
from codegen_ll.preprocessing.provenance import state_of
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.representations import compact
from codegen_ll.representations.interface import representation
from codegen_ll.system.bars import Bar
from codegen_ll.system.errors import CompileError
from codegen_ll.system.workers import Executor, Failure, batches_of, in_batches

_BYTES_PER_BATCH, _FILES_PER_BATCH = 50_000, 32


@dataclass(frozen=True)
class Recipe:
    representation: str
    level: Level
    time_limit: float
    longest: int | None = None
    """The most LLLexer tokens in the reference of a function that is kept."""
    reading: Reading | None = None
    """For graphs: how the files are read."""
    hold_out_every: int | None = None
    """If no project is held out, every Nth function is held out, beginning with the second."""
    keep_duplicates: bool = False


@dataclass
class Extracted:
    examples: list[Example | GraphExample] = field(default_factory=list)
    repeats: int = 0
    too_long: int = 0
    not_encodable: list[str] = field(default_factory=list)
    failure: Failure | None = None
    dependencies: dict[str, str] = field(default_factory=dict)
    """A digest of each path that Clang looked at, unless this worker has already reported it."""


# A header's functions recur in each file that includes it. Each worker encodes them only once.
_from_headers: set[int] = set()


def _extract(source: SourceFile, recipe: Recipe, scratch: Path) -> Extracted:
    if recipe.reading:
        graphs = graph_examples(source, recipe.reading, scratch)
        kept = [
            one for one in graphs if len(one.forms[0].instructions) <= (recipe.longest or one.size)
        ]
        return Extracted([*kept], too_long=len(graphs) - len(kept))
    encode = representation(recipe.representation).encode
    extracted = Extracted()
    for function in native.compile_c(source.file, recipe.level, for_training=True).functions:
        shared = not function.in_main_file
        if shared and fingerprint(function.tokens()) in _from_headers:
            extracted.repeats += 1
            continue
        if recipe.longest and native.length_of(function) > recipe.longest:
            extracted.too_long += 1
            continue
        try:
            extracted.examples.append(encode(function))
        except compact.NotEncodable as error:
            extracted.not_encodable.append(
                f"{function.file}:{function.line}: {function.name}: {error}"
            )
            continue
        if shared:
            _from_headers.add(extracted.examples[-1].fingerprint)
    return extracted


def _new_dependencies(source: SourceFile, recipe: Recipe, scratch: Path) -> dict[str, str]:
    own = source.file.path.absolute()
    paths = native.take_dependencies()
    if recipe.reading and recipe.reading.kind == PAIRS:
        paths.append(own.with_suffix(TARGET_SUFFIX))
    return {
        str(path): state_of(path)
        for path in paths
        if path != own and not path.is_relative_to(scratch) and not path.is_dir()
    }


def _extract_each(sources: Sequence[SourceFile], recipe: Recipe, scratch: Path) -> list[Extracted]:
    native.record_dependencies()
    outcomes = []
    for source in sources:
        try:
            outcome = _extract(source, recipe, scratch)
        except CompileError as error:
            outcome = _failed(Failure.of(error), source, recipe)
        outcome.dependencies = _new_dependencies(source, recipe, scratch)
        outcomes.append(outcome)
    return outcomes


def _failed(failure: Failure, source: SourceFile, recipe: Recipe) -> Extracted:
    """The result for a failed file. A task's data keeps it, to be scored as a wrong answer."""
    if recipe.reading and recipe.reading.whole_files:
        with suppress(CompileError):
            return Extracted([unreadable_program(source, recipe.reading)])
    return Extracted(failure=failure)


def file_batches(files: Sequence[SourceFile]) -> Iterator[list[SourceFile]]:
    """Small files go to a worker together, as sending one takes as long as compiling it."""
    return batches_of(files, lambda source: source.file.size, _BYTES_PER_BATCH, _FILES_PER_BATCH)


def _extract_in_workers(
    recipe: Recipe, files: Sequence[SourceFile], workers: int
) -> Iterator[Extracted]:
    with TemporaryDirectory(prefix="codegen-ll-") as scratch:
        work = partial(_extract_each, recipe=recipe, scratch=Path(scratch))
        outcomes = in_batches(work, file_batches(files), workers, recipe.time_limit)
        for source, outcome in zip(files, outcomes, strict=True):
            yield _failed(outcome, source, recipe) if isinstance(outcome, Failure) else outcome


def extract(
    files: Sequence[SourceFile], recipe: Recipe, executor: Executor
) -> Iterator[tuple[SourceFile, Extracted]]:
    work = partial(_extract_in_workers, recipe)
    outcomes = executor.run(work, files)
    return zip(files, Bar(outcomes, total=len(files), unit="file", disable=None), strict=True)
