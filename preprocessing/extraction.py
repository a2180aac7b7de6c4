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
from codegen_ll.shards import Example


@dataclass
class Extracted:
    examples: list[Example] = field(default_factory=list)
    repeats: int = 0
    not_encodable: list[str] = field(default_factory=list)


# A header's functions come with each file that includes it. A worker encodes them once.
_from_headers: set[int] = set()


def _extract(file: native.CFile, level: int, skip_repeats: bool) -> Extracted:
    extracted = Extracted()
    for function in native.compile_c(file, level, for_training=True).functions:
        shared = skip_repeats and not function.in_main_file
        if shared and fingerprint(function.tokens()) in _from_headers:
            extracted.repeats += 1
            continue
        try:
            extracted.examples.append(compact.encode(function))
        except compact.NotEncodable as error:
            extracted.not_encodable.append(
                f"{function.file}:{function.line}: {function.name}: {error}"
            )
            continue
        if shared:
            _from_headers.add(extracted.examples[-1].fingerprint)
    return extracted


def extract(
    files: Sequence[SourceFile],
    level: int,
    workforce: Workforce,
    time_limit: float,
    *,
    skip_repeats: bool,
) -> Iterator[tuple[SourceFile, Extracted | Failure]]:
    work = partial(
        in_order, partial(_extract, level=level, skip_repeats=skip_repeats), time_limit=time_limit
    )
    outcomes = workforce.run(work, [source.file for source in files])
    return zip(files, tqdm(outcomes, total=len(files), unit="file", disable=None), strict=True)
