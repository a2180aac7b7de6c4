"""Scores the first choice for each function of a few files: a model's, or another system's."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from codegen_ll import native
from codegen_ll.compact.divergence import Program, first_divergence
from codegen_ll.data.fingerprint import fingerprint
from codegen_ll.evaluation.answers import AnswerFile, Answers, ModuleFolder
from codegen_ll.evaluation.compiling import compiling
from codegen_ll.evaluation.judging import MEASURES, Verdict, judge
from codegen_ll.evaluation.limits import SECONDS_PER_ANSWER
from codegen_ll.evaluation.metrics import PAPER_LIMIT, FunctionScore, Samples, bleu_counts
from codegen_ll.evaluation.mistakes import kind_of_mistake
from codegen_ll.evaluation.sandbox import Reply, Request, alone_file, judge_answer
from codegen_ll.levels import Level
from codegen_ll.native import Rendering
from codegen_ll.preprocessing.identity import function_id, portable
from codegen_ll.preprocessing.slicing import NotSeparable, Slicer
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.representations.compact import NotEncodable
from codegen_ll.representations.interface import representation
from codegen_ll.representations.text import source_words
from codegen_ll.search.beam import Steered
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.translation.proposals import Proposer

_NO_CANDIDATE = "no candidate"
_FALSE_HINT = "a false hint or declaration"
_CHARACTERS_READ_PER_SECOND = 1_000_000
_LONGEST_UNPARSED = 100_000
_NO_OBJECT = "LLVM's code generator refuses the function"


@dataclass(frozen=True)
class Subject:
    """What is being scored. With neither a model nor answers, every function is a miss."""

    level: Level
    model: Proposer | None = None
    beam: int = 1
    answers: Answers | None = None
    executes: bool = True
    keeps_texts: bool = False
    counts_tokens: bool = False
    only_answered: bool = False
    """Whether a function that has no answer is left out, and not counted as a miss."""


@dataclass(frozen=True)
class Proposal:
    """What a model made of one function."""

    bodies: Sequence[native.Body] = ()
    token_counts: tuple[int, int] = (0, 0)
    clangs_words: Program = ()
    """Given together with the token counts, to find the first wrong word by."""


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
    judged: native.Function | None = None,
) -> FunctionScore:
    """`as_written` stands for a candidate that does not parse.

    `judged` is the copy of the function that the verdict is about, if it is not `function` itself.
    """
    judged, as_written = judged or function, as_written[:_LONGEST_UNPARSED]
    reference, ir_tokens = judged.reference(Rendering.COMMON), native.length_of(function)
    answered = verdict is not None and verdict.defined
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
        score.source, score.reference = function.text, judged.reference()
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
            if isinstance(first, list) and not verdict.exact:
                divergence = first_divergence(function, first, proposal.clangs_words)
                score.mistake = divergence.kind if divergence else score.mistake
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


def _score_module(
    source: SourceFile, unit: native.Unit, folder: ModuleFolder, subject: Subject
) -> Scored:
    names, reply = [function.name for function in unit.functions], Reply({})
    if names and (path := folder.module_for(source)):
        try:
            text = native.CFile(path).read().decode(errors="replace")
        except CompileError as error:
            raise InputError(str(error)) from None  # The C is not at fault.
        seconds = SECONDS_PER_ANSWER + len(text) / _CHARACTERS_READ_PER_SECOND
        request = Request(
            source.file, subject.level, text, names, subject.executes, subject.keeps_texts, seconds
        )
        reply = judge_answer(request)
    scores = [
        _function_score(source, function, reply.verdicts.get(function.name), subject)
        for function in unit.functions
    ]
    scores = [score for score in scores if score.answered or not subject.only_answered]
    return Scored(scores, unreadable=reply.unreadable and f"{path}: {reply.unreadable}")


def _score_samples(
    source: SourceFile,
    slicer: Slicer,
    function: native.Function,
    samples: list[str],
    subject: Subject,
) -> FunctionScore:
    """They are judged against the pair's C, which numbers its strings and structs afresh."""
    try:
        alone = slicer.stand_alone(function)
        file, shown = alone_file(alone.c, alone.flags), alone.function
    except NotSeparable:  # Then it has no pair, and the answer can only be for the whole file.
        file, shown = source.file, function
    verdict_of: dict[str, Verdict] = {}
    for answer in dict.fromkeys(samples):
        explains = subject.keeps_texts and not verdict_of
        request = Request(file, subject.level, answer, [function.name], subject.executes, explains)
        verdict_of[answer] = judge_answer(request).verdicts[function.name]
        verdict_of[answer].defined = True  # It was answered, even if with another function.
    verdicts = [verdict_of[answer] for answer in samples]
    score = _function_score(source, function, verdicts[0], subject, samples[0], shown)
    score.samples = Samples(
        len(verdicts), *(sum(bool(getattr(one, name)) for one in verdicts) for name in MEASURES)
    )
    score.exact_in_beam = score.samples.exact > 0
    return score


def _score_answers(
    source: SourceFile, unit: native.Unit, answers: AnswerFile, subject: Subject
) -> Scored:
    slicer, scores = Slicer(source.file, subject.level), []
    for function in unit.functions:
        if samples := answers.samples.get(function_id(function)):
            scores.append(_score_samples(source, slicer, function, samples, subject))
        elif not subject.only_answered:
            scores.append(_function_score(source, function, None, subject))
    return Scored(scores)


def _with_token_counts(
    model: Proposer, sources: Sequence[SourceFile], found: Sequence[Sequence[native.Body]]
) -> Iterator[Proposal]:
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
    for number, bodies in enumerate(found):
        example = examples.get(number)
        yield Proposal(bodies, counts[number], example.program) if example else Proposal(bodies)


def _propose(
    sources: Sequence[SourceFile], units: Sequence[native.Unit | CompileError], subject: Subject
) -> list[list[Proposal]]:
    """For each file, a proposal for each of its functions. They are searched together."""
    of_file = [unit.functions if isinstance(unit, native.Unit) else [] for unit in units]
    functions, model = [function for own in of_file for function in own], subject.model
    if not model or not functions:
        return [[Proposal()] * len(own) for own in of_file]
    found = model.propose(functions, subject.beam)
    if len(found) != len(functions):
        raise InputError(
            f"the model was given {len(functions)} functions and answered {len(found)}"
        )
    if subject.counts_tokens:
        compiled = [source for source, own in zip(sources, of_file, strict=True) if own]
        proposals = _with_token_counts(model, compiled, found)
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
    if isinstance(subject.answers, AnswerFile):
        sources = [replace(source, file=portable(source.file)) for source in sources]
    units = [native.try_compiling(source.file, subject.level) for source in sources]
    files = []
    for source, unit, own in zip(
        sources, units, proposals or _propose(sources, units, subject), strict=True
    ):
        if isinstance(unit, CompileError):
            files.append(Scored([], f"{source.name}: {unit.first_line}"))
        elif isinstance(subject.answers, ModuleFolder):
            files.append(_score_module(source, unit, subject.answers, subject))
        elif isinstance(subject.answers, AnswerFile):
            files.append(_score_answers(source, unit, subject.answers, subject))
        else:
            files.append(_score_proposals(source, unit, own, subject))
    return files
