"""From C files to encoded functions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from codegen_ll import native
from codegen_ll.data.fingerprint import fingerprint
from codegen_ll.data.graphs import GraphExample
from codegen_ll.data.shards import Example
from codegen_ll.preprocessing.graph_extraction import Reading, graph_examples, unreadable_program
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.representations import compact
from codegen_ll.representations.interface import representation
from codegen_ll.system.errors import CompileError
from codegen_ll.system.workers import Executor, Failure, batches_of, in_batches

_BYTES_PER_BATCH, _FILES_PER_BATCH = 50_000, 32


@dataclass(frozen=True)
class Recipe:
    representation: str
    level: int
    time_limit: float
    longest: int | None = None
    """The most LLLexer tokens in the reference of a function that is kept."""
    reading: Reading | None = None
    """For graphs."""


@dataclass
class Extracted:
    examples: list[Example | GraphExample] = field(default_factory=list)
    repeats: int = 0
    too_long: int = 0
    not_encodable: list[str] = field(default_factory=list)


# A header's functions come with each file that includes it. A worker encodes them once.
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


def _extract_each(
    sources: Sequence[SourceFile], recipe: Recipe, scratch: Path
) -> list[Extracted | Failure]:
    outcomes: list[Extracted | Failure] = []
    for source in sources:
        try:
            outcomes.append(_extract(source, recipe, scratch))
        except CompileError as error:
            outcomes.append(Failure.of(error))
    return outcomes


def _despite(failure: Failure, source: SourceFile, recipe: Recipe) -> Extracted | Failure:
    """A program that Clang refuses, hangs or crashes on is kept, for a test to count as wrong."""
    if recipe.reading and recipe.reading.whole_files:
        with suppress(CompileError):
            return Extracted([unreadable_program(source, recipe.reading)])
    return failure


def _extract_in_workers(
    recipe: Recipe, files: Sequence[SourceFile], workers: int
) -> Iterator[Extracted | Failure]:
    batches = batches_of(files, lambda source: source.file.size, _BYTES_PER_BATCH, _FILES_PER_BATCH)
    with TemporaryDirectory(prefix="codegen-ll-") as scratch:
        work = partial(_extract_each, recipe=recipe, scratch=Path(scratch))
        outcomes = in_batches(work, batches, workers, recipe.time_limit)
        for source, outcome in zip(files, outcomes, strict=True):
            yield _despite(outcome, source, recipe) if isinstance(outcome, Failure) else outcome


def extract(
    files: Sequence[SourceFile], recipe: Recipe, executor: Executor
) -> Iterator[tuple[SourceFile, Extracted | Failure]]:
    work = partial(_extract_in_workers, recipe)
    outcomes = executor.run(work, files)
    return zip(files, tqdm(outcomes, total=len(files), unit="file", disable=None), strict=True)
