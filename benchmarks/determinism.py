"""Searches generated functions for two steps that have the same input and need different words.

python benchmarks/determinism.py 1000000 [-Ossa] [--local]

Two random functions almost never have the same tokens. So each generated file gets a twin, which
differs only in what the tokens do not show: see twins.py. Two steps conflict if their functions
have equal tokens, all earlier words, positions and states are equal, and the next word or its
position is not. No model can get both right. The exit status is 1 if there is a conflict, and 2 if
nothing could be compared.

--local compares steps of any two functions by a narrower input instead: the tokens of the word's
statement, the last few words, and the machine's state. A model can resolve such a conflict, but
only by looking beyond the statement.
"""

import argparse
import difflib
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np
from twins import EDITS

from codegen_ll import native
from codegen_ll.levels import Level, level_named
from codegen_ll.preprocessing import generator
from codegen_ll.preprocessing.slicing import Slicer
from codegen_ll.system.cores import usable_cores
from codegen_ll.system.errors import CompileError
from codegen_ll.system.workers import Failure, in_order

_RECENT_WORDS = 6
# Longer statements almost never recur, and would only fill the table.
_LONGEST_LOCAL_STATEMENT = 10
_FILES_PER_JOB, _EDITS_PER_TWIN = 4, 3


class Step(NamedTuple):
    """A word of a training target, with the seed and edits that regenerate its function."""

    size: int
    seed: int
    edits: tuple[str, ...]
    function: str
    position: int
    word: bytes


@dataclass
class Findings:
    counts: Counter[str] = field(default_factory=Counter)
    conflicts: list[tuple[Step, Step]] = field(default_factory=list)
    local_steps: list[tuple[int, Step]] = field(default_factory=list)
    """Each with the hash of its local input."""


@lru_cache(1)
def _generated(seed: int) -> str:
    return generator.program(f"determinism {seed}")


def file_of(seed: int, edits: Sequence[str] = ()) -> native.CFile:
    c = _generated(seed)
    for edit in edits:
        c = EDITS[edit](c, Random(f"{seed} {edit}"))
    return native.CFile(Path("twin.c"), text=c.encode())


def first_conflict(one: native.Function, twin: native.Function) -> tuple[tuple, tuple] | None:
    """The first words that differ, unless an earlier state tells the two functions apart."""
    (words, states), (twin_words, twin_states) = one.encode(), twin.encode()
    for step, pair in enumerate(zip(words, twin_words, strict=False)):
        if pair[0] != pair[1]:
            return pair if np.array_equal(states[:step], twin_states[:step]) else None
    return None


def _conflicts_with_twin(
    seed: int, edits: tuple[str, ...], level: Level, counts: Counter[str]
) -> list[tuple[Step, Step]]:
    found = []
    units = (native.compile_c(file_of(seed, one), level, for_training=True) for one in ((), edits))
    for one, twin in zip(*(unit.functions for unit in units), strict=True):
        counts["functions"] += 2
        if not np.array_equal(tokens := one.tokens(), twin.tokens()):
            continue
        try:
            words = first_conflict(one, twin)
        except (native.Unsupported, native.InvalidProgram):
            counts["not encodable"] += 1
            continue
        counts["pairs with equal tokens"] += 1
        if words:
            first = Step(len(tokens), seed, (), one.name, *words[0])
            found.append((first, Step(len(tokens), seed, edits, one.name, *words[1])))
    return found


def _compare_twins(seed: int, level: Level, found: Findings) -> None:
    edits = tuple(Random(seed).sample([*EDITS], _EDITS_PER_TWIN))
    found.conflicts += _conflicts_with_twin(seed, edits, level, found.counts)


def _local_inputs(function: native.Function) -> Iterator[tuple[int, int, bytes]]:
    """The hash of a step's local input, its position and its word."""
    schema, tokens, (words, states) = native.SCHEMA, function.tokens(), function.encode()
    tokens[:, schema.token_column["identity"]] = 0
    is_end = np.isin(tokens[:, schema.token_column["kind"]], [schema.token_kinds[e] for e in "{};"])
    starts = [0, *(np.flatnonzero(is_end) + 1).tolist(), len(tokens)]
    statements = (np.cumsum(is_end) - is_end).tolist()
    for step, (position, word) in enumerate(words[1:], 1):
        begin, end = starts[statements[position]], starts[statements[position] + 1]
        if 1 < end - begin <= _LONGEST_LOCAL_STATEMENT:
            recent = [
                (at - position, one) for at, one in words[max(step - _RECENT_WORDS, 0) : step]
            ]
            given = tokens[begin:end].tobytes(), position - begin, states[step - 1].tobytes()
            yield hash((*given, *recent)), position, word


def _list_local_steps(seed: int, level: Level, found: Findings) -> None:
    for function in native.compile_c(file_of(seed), level, for_training=True).functions:
        found.counts["functions"] += 1
        size = len(function.tokens())
        try:
            found.local_steps += [
                (key, Step(size, seed, (), function.name, position, word))
                for key, position, word in _local_inputs(function)
            ]
        except (native.Unsupported, native.InvalidProgram):
            found.counts["not encodable"] += 1


def _search_files(seeds: range, level: Level, is_local: bool) -> Findings:
    found = Findings()
    for seed in seeds:
        try:
            (_list_local_steps if is_local else _compare_twins)(seed, level, found)
        except CompileError:
            found.counts["files that do not compile"] += 1
    return found


def conflicts(
    functions: int, level: Level, is_local: bool, workers: int, counts: Counter[str]
) -> Iterator[tuple[Step, Step]]:
    seeds = range(-(-functions // (generator.FUNCTIONS_PER_FILE * (1 if is_local else 2))))
    jobs = (seeds[at : at + _FILES_PER_JOB] for at in range(0, len(seeds), _FILES_PER_JOB))
    first_steps: dict[int, Step] = {}
    for found in in_order(
        partial(_search_files, level=level, is_local=is_local), jobs, workers, 60
    ):
        if isinstance(found, Failure):
            counts[f"jobs: {found.reason}"] += 1
            continue
        counts.update(found.counts)
        yield from found.conflicts
        for key, step in found.local_steps:
            earlier = first_steps.setdefault(key, step)
            counts["steps whose input recurs"] += earlier is not step
            if earlier.word != step.word:
                yield earlier, step


def _spelled(word: bytes) -> str:
    return " ".join(native.SCHEMA.names(word))


def kind_of(one: Step, other: Step) -> str:
    """Names a conflict by its two words, leaving out the numbers in them."""
    if one.word == other.word:
        return f"`{_spelled(one.word)}` at another token"
    words = sorted(re.sub(r"#\d+( #\d+)*", "#", _spelled(step.word)) for step in (one, other))
    return f"`{words[0]}` or `{words[1]}`"


def with_one_edit(one: Step, other: Step, level: Level) -> tuple[Step, Step]:
    """The same conflict from only one of the twin's edits, if one is enough."""
    for edit in other.edits:
        for pair in _conflicts_with_twin(other.seed, (edit,), level, Counter()):
            if pair[0] == one and kind_of(*pair) == kind_of(one, other):
                return pair
    return one, other


def _source_and_place(step: Step, level: Level) -> tuple[list[list[str]], str]:
    """The lines of the declarations and of the function, and the word with its nearby tokens."""
    file = file_of(step.seed, step.edits)
    c = Slicer(file, 0).outline.slice(step.function, native.Detail.DECLARATIONS).decode()
    function = next(f for f in native.compile_c(file, level).functions if f.name == step.function)
    texts = [text for text, _ in function.token_texts()]
    texts[step.position] = f">>{texts[step.position]}<<"
    near = " ".join(texts[max(step.position - 8, 0) : step.position + 6])
    return [
        part.splitlines() for part in c.rpartition("\n\n")[::2]
    ], f"`{_spelled(step.word)}` at {near}"


def example(one: Step, other: Step, level: Level) -> str:
    """The two places, and the functions. A twin is shown as its differences."""
    (c, place), (other_c, other_place) = (_source_and_place(step, level) for step in (one, other))
    if other.edits:
        changed = difflib.ndiff(c[0], other_c[0])
        lines = [line for line in changed if line[0] in "+-"]
        lines += [line for line in difflib.ndiff(c[1], other_c[1]) if line[0] != "?"]
    else:
        lines = c[1] + other_c[1]
    return "".join(f"    {line}\n" for line in (place, other_place, *lines))


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("functions", type=int)
    parser.add_argument("-O", dest="level", type=level_named, default=0)
    parser.add_argument("--local", action="store_true")
    parser.add_argument("--examples", type=int, default=20, help="how many kinds get an example")
    parser.add_argument("--jobs", type=int, default=usable_cores())
    options = parser.parse_args(arguments)
    counts, kinds, smallest = Counter[str](), Counter[str](), {}
    for pair in conflicts(options.functions, options.level, options.local, options.jobs, counts):
        kinds[kind := kind_of(*pair)] += 1
        smallest[kind] = min(
            smallest.get(kind, pair), pair, key=lambda two: two[0].size + two[1].size
        )
    for rank, (kind, count) in enumerate(kinds.most_common()):
        print(f"{count} of {kind}")
        if rank < options.examples:
            print(example(*with_one_edit(*smallest[kind], options.level), options.level))
    counts["conflicts"] = kinds.total()
    print(", ".join(f"{name}: {count}" for name, count in counts.items()))
    if not (counts["pairs with equal tokens"] or counts["steps whose input recurs"]):
        print("nothing was compared", file=sys.stderr)
        return 2
    return int(counts["conflicts"] > 0)


if __name__ == "__main__":
    sys.exit(main())
