"""Scores the first choice for each function of a few files: a model's, or another system's."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codegen_ll import native
from codegen_ll.data.fingerprint import fingerprint
from codegen_ll.evaluation.compiling import compiling
from codegen_ll.evaluation.metrics import PAPER_LIMIT, Behaviour, FunctionScore, Sides, bleu_counts
from codegen_ll.evaluation.mistakes import kind_of_mistake
from codegen_ll.native import Rendering
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.representations.compact import NotEncodable
from codegen_ll.representations.interface import representation
from codegen_ll.representations.text import source_words
from codegen_ll.search.beam import Steered
from codegen_ll.system.errors import CompileError
from codegen_ll.translation.proposals import Proposer

INPUTS = 200
_FIRST_INPUTS = 4
_NO_CANDIDATE = "no candidate"


@dataclass(frozen=True)
class Subject:
    """What is being scored. With neither a model nor a folder, every function is a miss."""

    level: int
    model: Proposer | None = None
    beam: int = 1
    folder: Path | None = None
    """Holds a .ll file for each C file."""
    executes: bool = True
    keeps_sides: bool = False
    counts_tokens: bool = False


@dataclass
class Scored:
    """One file."""

    functions: list[FunctionScore]
    refused: str = ""
    """Clang's complaint, where the file has no reference."""
    unreadable: str = ""
    """Why another system's module could not be read."""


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
    text, problem = (
        function.build_and_verify(bodies[0], Rendering.COMMON) if bodies else ("", _NO_CANDIDATE)
    )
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
        or any(
            function.build_and_verify(one, Rendering.COMMON)[0] == reference for one in bodies[1:]
        ),
        bleu_counts=bleu_counts(
            reference, text or (bodies[0] if bodies and isinstance(bodies[0], str) else "")
        ),
        mistake="" if exact else kind_of_mistake(reference, text, bool(bodies)),
    )
    score.steered = bool(bodies) and isinstance(bodies[0], Steered)
    # Clang's own body compiles, unless it holds assembly that is wrong.
    score.compiles = exact and not problem and " asm " not in reference
    if subject.executes:
        score.behaviour = behaviour_of(function, None if problem else bodies[0], exact)
    if subject.keeps_sides:
        score.sides = Sides(
            function.text,
            (function.build_and_verify(bodies[0])[0] if text else problem),
            function.reference(),
        )
    return score, not problem


def _foreign(
    folder: Path, source: SourceFile, unit: native.Unit, complaints: list[str]
) -> list[native.Body]:
    within = Path(source.name).with_suffix(".ll")
    for path in ([] if within.is_absolute() else [folder / within]) + [folder / within.name]:
        if path.is_file():
            module = native.ForeignModule(unit, text := path.read_bytes())
            if module.problem:
                complaints.append(f"{path}: {native.why_unreadable(text)}")
            return [module]
    return []


def _add_token_accuracy(
    model: Proposer, sources: Sequence[SourceFile], files: Sequence[Scored]
) -> None:
    encode, scores, examples = representation(model.representation).encode, [], []
    for source, scored in zip(sources, files, strict=True):
        if not scored.functions:
            continue
        unit = native.compile_c(source.file, model.level, for_training=True)
        for function, score in zip(unit.functions, scored.functions, strict=True):
            with suppress(NotEncodable):
                examples.append(encode(function))
                scores.append(score)
    for score, counts in zip(
        scores, model.right_and_all(examples) if examples else [], strict=True
    ):
        score.token_counts = counts


def _score_file(
    source: SourceFile,
    unit: native.Unit,
    proposals: Iterator[Sequence[native.Body]],
    subject: Subject,
) -> Scored:
    unreadable: list[str] = []
    foreign = _foreign(subject.folder, source, unit, unreadable) if subject.folder else []
    scores, doubtful = [], {}
    for number, function in enumerate(unit.functions):
        bodies = [*foreign, *next(proposals)]
        score, verifies = _score(source.project, function, bodies, subject)
        scores.append(score)
        if verifies and not score.compiles:
            doubtful[number] = bodies[0]
    for number in compiling(source.file, subject.level, unit, doubtful):
        scores[number].compiles = True
    return Scored(scores, unreadable="".join(unreadable))


def score_files(sources: Sequence[SourceFile], subject: Subject) -> list[Scored]:
    units = [native.try_compiling(source.file, subject.level) for source in sources]
    functions = [one for unit in units if isinstance(unit, native.Unit) for one in unit.functions]
    proposals = iter(
        subject.model.propose(functions, subject.beam) if subject.model else [[]] * len(functions)
    )
    files = [
        Scored([], f"{source.name}: {unit.first_line}")
        if isinstance(unit, CompileError)
        else _score_file(source, unit, proposals, subject)
        for source, unit in zip(sources, units, strict=True)
    ]
    if subject.model and subject.counts_tokens:
        _add_token_accuracy(subject.model, sources, files)
    return files
