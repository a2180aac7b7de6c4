"""Scores the first choice for each function of a few files: a model's, or another system's."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codegen_ll import native
from codegen_ll.errors import CompileError
from codegen_ll.evaluation import tokens
from codegen_ll.evaluation.compiling import compiling
from codegen_ll.evaluation.metrics import PAPER_LIMIT, Behaviour, FunctionScore, Sides, bleu_counts
from codegen_ll.evaluation.mistakes import kind_of_mistake
from codegen_ll.models.stored import Model
from codegen_ll.native import Rendering
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.representations import COMPACT
from codegen_ll.representations.compact import NotEncodable
from codegen_ll.representations.fingerprint import fingerprint
from codegen_ll.representations.interface import representation
from codegen_ll.representations.text import source_words
from codegen_ll.translation.proposals import propose

INPUTS = 200
_FIRST_INPUTS = 4
_NO_CANDIDATE = "no candidate"


@dataclass(frozen=True)
class Subject:
    """What is being scored. With neither a model nor a folder, every function is a miss."""

    level: int
    model: Model | None = None
    beam: int = 1
    folder: Path | None = None
    """Holds a .ll file for each C file."""
    executes: bool = True
    keeps_sides: bool = False


@dataclass
class Scored:
    functions: list[FunctionScore]
    refused: list[str]
    """Clang's complaint about each file that has no reference."""
    files: int


def behaviour_of(
    function: native.Function, body: native.Body | None, exact: bool = False
) -> Behaviour:
    if body is None:
        return Behaviour.DIFFERS
    # For an exact body, only whether it can be run at all is open.
    for inputs in (_FIRST_INPUTS, INPUTS) if exact else (INPUTS,):
        compared, difference = function.try_out(body, inputs)
        if compared:
            return Behaviour.DIFFERS if difference else Behaviour.SAME
    return Behaviour.NOT_RUN


def _fits_the_paper(function: native.Function, ir_tokens: int) -> bool:
    # Cleaning adds no token, and never takes two thirds away.
    if PAPER_LIMIT < ir_tokens <= 3 * PAPER_LIMIT:
        ir_tokens = len(representation("prefix").encode(function).words)
    return max(len(source_words(function)), ir_tokens) <= PAPER_LIMIT


def _score(
    project: str, function: native.Function, bodies: Sequence[native.Body], subject: Subject
) -> tuple[FunctionScore, bool]:
    """Also returns whether the first body passes the verifier."""
    reference, ir_tokens = function.reference(Rendering.COMMON), native.length_of(function)
    text, problem = function.judge(bodies[0], Rendering.COMMON) if bodies else ("", _NO_CANDIDATE)
    exact = text == reference
    score = FunctionScore(
        project=project,
        file=os.path.realpath(function.file),
        line=function.line,
        name=function.name,
        fingerprint=fingerprint(function.tokens()),
        ir_tokens=ir_tokens,
        fits_the_paper=_fits_the_paper(function, ir_tokens),
        exact=exact,
        exact_in_beam=exact
        or any(function.judge(one, Rendering.COMMON)[0] == reference for one in bodies[1:]),
        bleu_counts=bleu_counts(
            reference, text or (bodies[0] if bodies and isinstance(bodies[0], str) else "")
        ),
        mistake="" if exact else kind_of_mistake(reference, text, bool(bodies)),
    )
    if subject.executes:
        score.behaviour = behaviour_of(function, None if problem else bodies[0], exact)
    if subject.keeps_sides:
        score.sides = Sides(
            function.text, (function.judge(bodies[0])[0] if text else problem), function.reference()
        )
    return score, not problem


def _foreign(folder: Path, source: SourceFile, unit: native.Unit) -> list[native.Body]:
    within = Path(source.name).with_suffix(".ll")
    for path in ([] if within.is_absolute() else [folder / within]) + [folder / within.name]:
        if path.is_file():
            return [native.ForeignModule(unit, path.read_bytes())]
    return []


def _add_token_accuracy(
    model: Model, units: Sequence[tuple[SourceFile, native.Unit]], scores: Sequence[FunctionScore]
) -> None:
    encode = representation(model.representation).encode
    if model.representation == COMPACT:
        units = [
            (source, native.compile_c(source.file, model.level, for_training=True))
            for source, _ in units
        ]
    examples = {}
    for number, function in enumerate(one for _, unit in units for one in unit.functions):
        with suppress(NotEncodable):
            examples[number] = encode(function)
    for number, counts in zip(
        examples, tokens.right_and_all(model, list(examples.values())), strict=True
    ):
        scores[number].token_counts = counts


def score_files(sources: Sequence[SourceFile], subject: Subject) -> Scored:
    scored, units = Scored([], [], len(sources)), []
    for source in sources:
        try:
            units.append((source, native.compile_c(source.file, subject.level)))
        except CompileError as error:
            scored.refused.append(f"{source.name}: {error.first_line}")
    functions = [function for _, unit in units for function in unit.functions]
    proposals = iter(
        propose(subject.model, functions, subject.beam) if subject.model else [[]] * len(functions)
    )
    verified: list[dict[int, native.Body]] = []
    for source, unit in units:
        foreign = _foreign(subject.folder, source, unit) if subject.folder else []
        verified.append({})
        for number, function in enumerate(unit.functions):
            bodies = foreign + next(proposals)
            score, verifies = _score(source.project, function, bodies, subject)
            scored.functions.append(score)
            if verifies:
                verified[-1][number] = bodies[0]
    if subject.model:
        _add_token_accuracy(subject.model, units, scored.functions)
    first = 0
    for (source, unit), bodies_of in zip(units, verified, strict=True):
        count = len(unit.functions)
        for number in compiling(source.file, subject.level, unit, bodies_of):
            scored.functions[first + number].compiles = True
        first += count
    return scored
