"""Scores the first choice for each function of a few files: a model's, or another system's."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codegen_ll import native
from codegen_ll.data.fingerprint import fingerprint
from codegen_ll.evaluation.compiling import compiling
from codegen_ll.evaluation.judging import Verdict, judge
from codegen_ll.evaluation.metrics import PAPER_LIMIT, FunctionScore, bleu_counts
from codegen_ll.evaluation.mistakes import kind_of_mistake
from codegen_ll.native import Rendering
from codegen_ll.preprocessing.identity import function_id
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.representations.compact import NotEncodable
from codegen_ll.representations.interface import representation
from codegen_ll.representations.text import source_words
from codegen_ll.search.beam import Steered
from codegen_ll.system.errors import CompileError
from codegen_ll.translation.proposals import Proposer

_NO_CANDIDATE = "no candidate"
_FALSE_HINT = "a false hint or declaration"
_NO_OBJECT = "LLVM's code generator refuses the function"


@dataclass(frozen=True)
class Subject:
    """What is being scored. With neither a model nor a folder, every function is a miss."""

    level: int
    model: Proposer | None = None
    beam: int = 1
    folder: Path | None = None
    """Holds a .ll file for each C file."""
    executes: bool = True
    keeps_texts: bool = False
    counts_tokens: bool = False


@dataclass(frozen=True)
class Proposal:
    """What a model made of one function."""

    bodies: Sequence[native.Body] = ()
    token_counts: tuple[int, int] = (0, 0)


@dataclass
class Scored:
    """One file."""

    functions: list[FunctionScore]
    refused: str = ""
    """Clang's complaint, where the file has no reference."""
    unreadable: str = ""
    """Why another system's module could not be read."""


def _fits_the_paper(function: native.Function, ir_tokens: int) -> bool:
    # The paper's cleaning of IR adds no token, and never removes two thirds of them.
    if PAPER_LIMIT < ir_tokens <= 3 * PAPER_LIMIT:
        ir_tokens = len(representation("prefix").encode(function).words)
    return max(len(source_words(function)), ir_tokens) <= PAPER_LIMIT


def _function_score(
    source: SourceFile,
    function: native.Function,
    verdict: Verdict | None,
    subject: Subject,
    as_written: str = "",
) -> FunctionScore:
    """`as_written` is what BLEU scores where the candidate does not parse."""
    reference, ir_tokens = function.reference(Rendering.COMMON), native.length_of(function)
    answered = verdict is not None
    verdict = verdict or Verdict.failed(_NO_CANDIDATE, subject.executes)
    common, verdict.common = verdict.common, ""
    score = FunctionScore(
        id=function_id(function),
        project=source.project,
        file=os.path.realpath(function.file),
        line=function.line,
        name=function.name,
        fingerprint=fingerprint(function.tokens()),
        ir_tokens=ir_tokens,
        fits_the_paper=_fits_the_paper(function, ir_tokens),
        verdict=verdict,
        answered=answered,
        exact_in_beam=verdict.exact,
        bleu_counts=bleu_counts(reference, common or as_written),
    )
    if not verdict.exact:
        score.mistake = (
            _FALSE_HINT if common == reference else kind_of_mistake(reference, common, answered)
        )
    if subject.keeps_texts:
        score.source, score.reference = function.text, function.reference()
        verdict.candidate = verdict.candidate or as_written
    return score


def _score_proposals(
    source: SourceFile, unit: native.Unit, proposals: Sequence[Proposal], subject: Subject
) -> Scored:
    scores, doubtful = [], {}
    for number, (function, proposal) in enumerate(zip(unit.functions, proposals, strict=True)):
        if not proposal.bodies:
            score = _function_score(source, function, None, subject)
        else:
            first, *others = proposal.bodies
            verdict = judge(function, first, subject.executes, subject.keeps_texts)
            as_written = first if isinstance(first, str) else ""
            score = _function_score(source, function, verdict, subject, as_written)
            score.exact_in_beam = verdict.exact or any(function.compare(x).exact for x in others)
            score.steered = isinstance(first, Steered)
            if verdict.verifies and not verdict.compiles:
                doubtful[number] = first
        score.token_counts = proposal.token_counts
        scores.append(score)
    compiled = compiling(source.file, subject.level, unit, doubtful)
    for number in doubtful:
        if number in compiled:
            scores[number].verdict.compiles = True
        else:
            scores[number].verdict.problem = _NO_OBJECT
    return Scored(scores)


def _score_foreign(source: SourceFile, unit: native.Unit, folder: Path, subject: Subject) -> Scored:
    within = Path(source.name).with_suffix(".ll")
    bodies, unreadable = [], ""
    for path in ([] if within.is_absolute() else [folder / within]) + [folder / within.name]:
        if path.is_file():
            bodies.append(native.ForeignModule(unit, text := path.read_bytes()))
            if bodies[0].problem:
                unreadable = f"{path}: {native.why_unreadable(text)}"
            break
    scored = _score_proposals(source, unit, [Proposal(bodies)] * len(unit.functions), subject)
    return Scored(scored.functions, unreadable=unreadable)


def _token_counts(model: Proposer, sources: Sequence[SourceFile]) -> Iterator[tuple[int, int]]:
    encode, examples = representation(model.representation).encode, {}
    functions = [
        function
        for source in sources
        for function in native.compile_c(source.file, model.level, for_training=True).functions
    ]
    for number, function in enumerate(functions):
        with suppress(NotEncodable):
            examples[number] = encode(function)
    counted = model.right_and_all([*examples.values()]) if examples else []
    counts = dict(zip(examples, counted, strict=True))
    return (counts.get(number, (0, 0)) for number in range(len(functions)))


def _propose(
    sources: Sequence[SourceFile], units: Sequence[native.Unit | CompileError], subject: Subject
) -> list[list[Proposal]]:
    """For each file, a proposal for each of its functions. They are searched together."""
    of_file = [unit.functions if isinstance(unit, native.Unit) else [] for unit in units]
    functions, model = [function for own in of_file for function in own], subject.model
    if not model or not functions:
        return [[Proposal()] * len(own) for own in of_file]
    found = model.propose(functions, subject.beam)
    if subject.counts_tokens:
        compiled = [source for source, own in zip(sources, of_file, strict=True) if own]
        proposals = map(Proposal, found, _token_counts(model, compiled))
    else:
        proposals = map(Proposal, found)
    return [[next(proposals) for _ in own] for own in of_file]


def propose_for(sources: Sequence[SourceFile], subject: Subject) -> list[list[Proposal]]:
    units = [native.try_compiling(source.file, subject.level) for source in sources]
    return _propose(sources, units, subject)


def score_files(
    sources: Sequence[SourceFile],
    subject: Subject,
    proposals: Sequence[Sequence[Proposal]] | None = None,
) -> list[Scored]:
    """`proposals` are given where the model has already run in another process."""
    units = [native.try_compiling(source.file, subject.level) for source in sources]
    files = []
    for source, unit, own in zip(
        sources, units, proposals or _propose(sources, units, subject), strict=True
    ):
        if isinstance(unit, CompileError):
            files.append(Scored([], f"{source.name}: {unit.first_line}"))
        elif subject.folder:
            files.append(_score_foreign(source, unit, subject.folder, subject))
        else:
            files.append(_score_proposals(source, unit, own, subject))
    return files
