"""From C files to encoded functions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from tqdm import tqdm

from codegen_ll import native
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.preprocessing.workers import Failure, Workforce, in_order
from codegen_ll.representations import compact
from codegen_ll.representations.fingerprint import fingerprint
from codegen_ll.representations.interface import representation
from codegen_ll.shards import Example


@dataclass(frozen=True)
class Recipe:
    representation: str
    level: int
    time_limit: float
    longest: int | None = None
    """The most LLLexer tokens in the reference of a function that is kept."""


@dataclass
class Extracted:
    examples: list[Example] = field(default_factory=list)
    repeats: int = 0
    too_long: int = 0
    not_encodable: list[str] = field(default_factory=list)


# A header's functions come with each file that includes it. A worker encodes them once.
_from_headers: set[int] = set()


def _extract(source: SourceFile, recipe: Recipe) -> Extracted:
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


def extract(
    files: Sequence[SourceFile], recipe: Recipe, workforce: Workforce
) -> Iterator[tuple[SourceFile, Extracted | Failure]]:
    work = partial(in_order, partial(_extract, recipe=recipe), time_limit=recipe.time_limit)
    outcomes = workforce.run(work, files)
    return zip(files, tqdm(outcomes, total=len(files), unit="file", disable=None), strict=True)
