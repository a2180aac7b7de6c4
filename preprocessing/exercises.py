"""Makes and encodes new training functions: generated ones, mutants and excerpts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

from codegen_ll import native
from codegen_ll.data.shards import Example
from codegen_ll.levels import Level
from codegen_ll.native import CFile
from codegen_ll.preprocessing import generator
from codegen_ll.preprocessing.mutator import Mutator
from codegen_ll.preprocessing.mutator.tree import ENCODING
from codegen_ll.preprocessing.originals import Original
from codegen_ll.representations import compact
from codegen_ll.system.errors import CompileError
from codegen_ll.system.workers import Failure, batches_of, in_batches

GENERATED, MUTANTS, EXCERPTS, MISSES, WHOLE = "generated", "mutants", "excerpts", "misses", "whole"
# Lengths are in tokens of the compact representation.
LONGEST_MADE = 400
_MUTATED_LENGTHS, _SHORTEST_EXCERPTED = range(12, 160), 80
# The functions of one job share a file, so its declarations are parsed once for all of them.
_PER_JOB = {GENERATED: generator.FUNCTIONS_PER_FILE, MUTANTS: 5, EXCERPTS: 10, MISSES: 4, WHOLE: 1}
_WEIGHT_WITHOUT_CALLS = 4
_FUNCTIONS_PER_BATCH = 100
_FILE = "made.c"
_ERROR_LINE = re.compile(rf"^{_FILE}:(\d+):\d+: error", re.MULTILINE)


@dataclass(frozen=True)
class Job:
    """A file of functions to make."""

    kind: str
    seed: str
    original: Original | None = None
    statement: int = 0
    """For MISSES: how many `;` tokens come before the token at which the model went wrong."""

    @property
    def functions(self) -> int:
        return _PER_JOB[self.kind]

    @property
    def origin(self) -> str:
        """Such as `mutants of git`. A data set lists its functions under this, as their project."""
        return f"{self.kind} of {self.original.project}" if self.original else self.kind


def jobs_for(kind: str, functions: int, originals: Sequence[Original], seed: str) -> list[Job]:
    """Jobs that make about this many functions. Longer originals are drawn more often."""
    count = -(-functions // _PER_JOB[kind])
    seeds = [f"{seed} {kind} {number}" for number in range(count)]
    if kind == GENERATED:
        return [Job(kind, one) for one in seeds]
    if kind == MUTANTS:
        fitting = [one for one in originals if one.tokens in _MUTATED_LENGTHS]
    else:
        fitting = [one for one in originals if one.tokens >= _SHORTEST_EXCERPTED]
    if not fitting:
        return []
    weights = [one.tokens**0.6 for one in fitting]
    if kind == MUTANTS:
        # Calls hide what memory holds, so the optimiser does the most in functions without any.
        weights = [
            weight * (1 if one.has_calls() else _WEIGHT_WITHOUT_CALLS)
            for weight, one in zip(weights, fitting, strict=True)
        ]
    chosen = Random(f"{seed} {kind}").choices(fitting, weights, k=count)
    return [Job(kind, *pair) for pair in zip(seeds, chosen, strict=True)]


def c_of(job: Job) -> str:
    """A mutant or an excerpt is on a line of its own."""
    if not job.original:
        return generator.program(job.seed)
    if job.kind == WHOLE:
        return job.original.c
    mutator = Mutator(job.original.c, Random(job.seed), may_infer=job.kind != MISSES)
    if job.kind == MISSES:
        focus = mutator.tree.statement_after(job.statement)
        made = [mutator.excerpt(focus, is_mutated=at > 0) for at in range(job.functions)]
    else:
        make = mutator.mutant if job.kind == MUTANTS else mutator.excerpt
        made = [make() for _ in range(job.functions)]
    return mutator.declarations() + "\n".join(made)


def functions_of(c: str, level: Level) -> list[native.Function]:
    """Compiles `c`, or else what is left of it without the lines that have errors."""

    def compiled(text: str) -> list[native.Function]:
        file = CFile(Path(_FILE), text=text.encode(ENCODING))
        return native.compile_c(file, level, for_training=True).functions

    try:
        return compiled(c)
    except CompileError as error:
        wrong = {int(line) for line in _ERROR_LINE.findall(str(error))}
        return compiled(
            "\n".join(one for at, one in enumerate(c.split("\n"), 1) if at not in wrong)
        )


def _examples_of(job: Job, level: Level) -> list[Example]:
    try:
        functions = functions_of(c_of(job), level)
    except (CompileError, RecursionError):  # The mutator recurses as deep as the C nests.
        return []
    examples = []
    for function in functions:
        if job.kind == WHOLE or len(function.tokens()) <= LONGEST_MADE:
            with suppress(compact.NotEncodable):
                examples.append(compact.encode(function))
    return examples


def _examples_of_each(jobs: Sequence[Job], level: Level) -> list[list[Example]]:
    return [_examples_of(job, level) for job in jobs]


def make(
    jobs: Sequence[Job], level: Level, workers: int, time_limit: float
) -> Iterator[tuple[Job, list[Example]]]:
    """The functions that compile and can be encoded. They do not depend on `workers`."""
    size = _FUNCTIONS_PER_BATCH
    batches = batches_of(jobs, lambda job: job.functions, size, size)
    outcomes = in_batches(partial(_examples_of_each, level=level), batches, workers, time_limit)
    for job, outcome in zip(jobs, outcomes, strict=True):
        yield job, [] if isinstance(outcome, Failure) else outcome
