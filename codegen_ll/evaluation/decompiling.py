"""Answers pairs the other way round. The model's C is compiled again, for `evaluate` to score."""

import shlex
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from codegen_ll import native
from codegen_ll.evaluation.lines import json_lines
from codegen_ll.evaluation.sandbox import alone_file
from codegen_ll.levels import Level
from codegen_ll.preprocessing.pairs import module_of
from codegen_ll.preprocessing.slicing import StandAlone
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.system.workers import Failure, batches_of, in_batches
from codegen_ll.text.decompiler import Decompiler

Pair = dict[str, Any]
_FIELDS = dict.fromkeys(("id", "name", "c", "flags", "level"), str)
_PAIRS_PER_BATCH, _SECONDS_PER_BATCH = 64, 1800


def _compiled(pair: Pair, c: str, level: Level) -> StandAlone:
    flags = shlex.split(pair["flags"])
    unit = native.compile_c(alone_file(c, flags), level)
    for function in unit.functions:
        if function.name == pair["name"]:
            return StandAlone(c, flags, unit, function)
    raise CompileError(f"function.c: error: the C does not define {pair['name']}")


def _recompiled(pair: Pair, original: str, c: str | None, level: Level) -> dict[str, str]:
    """Compiles the pair's C with `c` in the place of the `original` definition."""
    if c is None:
        return {"problem": "its IR is longer than any that the model was trained on"}
    before, found, after = pair["c"].rpartition(original)
    if not found:  # The original would stay, and be scored as the model's.
        return {"c": c, "problem": "the pair's C is not as `pairs` wrote it"}
    try:
        return {"c": c, "answer": module_of(_compiled(pair, f"{before}{c}\n{after}", level))}
    except CompileError as error:
        return {"c": c, "problem": error.first_line}


def _answer_batch(pairs: Sequence[Pair], decompiler: Decompiler) -> list[dict[str, str]]:
    level = decompiler.level
    functions = [_compiled(pair, pair["c"], level).function for pair in pairs]
    written = decompiler.decompile(
        [decompiler.representation.encode(one).words for one in functions]
    )
    return [
        _recompiled(pair, function.text, c, level)
        for pair, function, c in zip(pairs, functions, written, strict=True)
    ]


def answers_to(path: Path, decompiler: Decompiler, jobs: int) -> Iterator[dict[str, str]]:
    """A line of an answers file for each pair. Where the C does not compile, `answer` is empty."""
    pairs, level = [*json_lines(path, _FIELDS)], f"O{decompiler.level}"
    if others := {pair["level"] for pair in pairs} - {level}:
        raise InputError(f"{path} has pairs at -{min(others)}, and the model is for -{level}")
    batches = batches_of(pairs, lambda _: 1, _PAIRS_PER_BATCH, _PAIRS_PER_BATCH)
    work = partial(_answer_batch, decompiler=decompiler)
    for pair, outcome in zip(
        pairs, in_batches(work, batches, jobs, _SECONDS_PER_BATCH), strict=True
    ):
        line = {"id": pair["id"], "name": pair["name"], "level": level}
        yield (
            line
            | dict.fromkeys(("c", "answer", "problem"), "")
            | ({"problem": outcome.reason} if isinstance(outcome, Failure) else outcome)
        )
