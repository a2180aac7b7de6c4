"""Scores the model's first choice for each function of a few files."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from codegen_ll import native
from codegen_ll.errors import CompileError
from codegen_ll.evaluation.metrics import FunctionScore, bleu_counts
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.representations.fingerprint import fingerprint
from codegen_ll.search import Program, search
from codegen_ll.translation import Translator


@dataclass
class Scored:
    functions: list[FunctionScore]
    refused: list[str]
    """Clang's complaint about each file that has no reference."""
    files: int


def _compile_together(unit: native.Unit, bodies: dict[int, Program]) -> bool:
    for number, function in enumerate(unit.functions):
        if number in bodies:
            function.install(bodies[number])
        else:
            function.leave_declared()
    return not native.compile_ir(unit.finish())


def _compiling(
    source: SourceFile, level: int, unit: native.Unit, bodies: dict[int, Program]
) -> set[int]:
    """Which of these verified bodies reach an object file. Halves the set until that is known."""
    if not bodies or _compile_together(unit, bodies):
        return set(bodies)
    if len(bodies) == 1:
        return set()
    items = list(bodies.items())
    halves = (items[: len(items) // 2], items[len(items) // 2 :])
    return set().union(
        *(
            _compiling(source, level, native.compile_c(source.file, level), dict(half))
            for half in halves
        )
    )


def _score_unit(
    source: SourceFile, level: int, unit: native.Unit, found: Sequence[list[Program]]
) -> list[FunctionScore]:
    scores, verified = [], {}
    for number, (function, programs) in enumerate(zip(unit.functions, found, strict=True)):
        reference = function.reference()
        text, problem = function.judge(programs[0]) if programs else ("", "no candidate")
        if not problem:
            verified[number] = programs[0]
        scores.append(
            FunctionScore(
                project=source.project,
                file=os.path.realpath(function.file),
                line=function.line,
                name=function.name,
                fingerprint=fingerprint(function.tokens()),
                ir_tokens=native.count_ir_tokens(function.reference(canonical=False)),
                exact=text == reference,
                exact_in_beam=text == reference
                or any(function.judge(other)[0] == reference for other in programs[1:]),
                bleu_counts=bleu_counts(reference, text),
            )
        )
    for number in _compiling(source, level, unit, verified):
        scores[number].compiles = True
    return scores


def score_files(
    sources: Sequence[SourceFile], translator: Translator, *, all_missed: bool = False
) -> Scored:
    """`all_missed` lists the functions as misses, for a file that made the search fail."""
    level, scored, units = translator.model.level, Scored([], [], len(sources)), []
    for source in sources:
        try:
            units.append((source, native.compile_c(source.file, level)))
        except CompileError as error:
            scored.refused.append(f"{source.name}: {error.first_line}")
    functions = [function for _, unit in units for function in unit.functions]
    found = iter(
        [[] for _ in functions]
        if all_missed
        else search(translator.model, functions, translator.beam)
    )
    for source, unit in units:
        scored.functions += _score_unit(source, level, unit, [next(found) for _ in unit.functions])
    return scored
