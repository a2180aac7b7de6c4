"""Scores the first choice for each function of a few files: a model's, or another system's."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from codegen_ll import native
from codegen_ll.compact.constrained import ConstrainedProposer
from codegen_ll.compact.divergence import Program, first_divergence
from codegen_ll.data.fingerprint import fingerprint
from codegen_ll.evaluation.answers import AnswerFile, Answers, ModuleFolder
from codegen_ll.evaluation.compiling import compiling
from codegen_ll.evaluation.judging import MEASURES, Verdict, judge
from codegen_ll.evaluation.limits import SECONDS_PER_ANSWER
from codegen_ll.evaluation.metrics import PAPER_LIMIT, FunctionScore, Samples, bleu_counts
from codegen_ll.evaluation.mistakes import kind_of_mistake
from codegen_ll.evaluation.sandbox import Reply, Request, alone_file, judge_answer
from codegen_ll.evaluation.saving import baseline_of
from codegen_ll.levels import Level
from codegen_ll.native import Rendering
from codegen_ll.preprocessing.identity import function_id, portable
from codegen_ll.preprocessing.slicing import NotSeparable, Slicer
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.representations.compact import NotEncodable
from codegen_ll.representations.interface import representation
from codegen_ll.representations.text import source_words
from codegen_ll.search.beam import Searched, Steered
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.translation.choosing import Choice, Chooser
from codegen_ll.translation.counterparts import Compiled, try_compiling
from codegen_ll.translation.proposals import Proposer, candidates_for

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
    chooser: Chooser | None = None
    """Given when stepping down. Its first model is `model`."""

    @property
    def measures_saving(self) -> bool:
        return self.executes and self.level != 0


@dataclass(frozen=True)
class Proposal:
    """What a model made of one function."""

    bodies: Sequence[native.Body] = ()
    token_counts: tuple[int, int] = (0, 0)
    clangs_words: Program = ()
    """The reference's words, for finding the first wrong one. Set only with `token_counts`."""
    level: Level | None = None
    """The level of the bodies, if it is below the level asked for."""


@dataclass
class Scored:
    """One file."""

    functions: list[FunctionScore]
    refused: str = ""
    """Clang's complaint, where the file has no reference."""
    unreadable: str = ""
    """Why another system's module could not be read."""


def _fits_the_paper(function: native.Function, ir_tokens: int) -> bool:
    # Guo & Moses's `prefix` has a third to all of the IR's tokens. Encode only if that matters.
    if PAPER_LIMIT < ir_tokens <= 3 * PAPER_LIMIT:
        ir_tokens = len(representation("prefix").encode(function).words)
    return max(len(source_words(function)), ir_tokens) <= PAPER_LIMIT


def _function_score(
    source: SourceFile,
    compiled: Compiled,
    function: native.Function,
    verdict: Verdict | None,
    subject: Subject,
    as_written: str = "",
    judged: native.Function | None = None,
) -> FunctionScore:
    """`as_written` is the answer's raw text, which is used if it does not parse.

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
        level=subject.level,
        baseline=baseline_of(compiled, function) if subject.measures_saving else None,
    )
    if not verdict.exact:
        score.mistake = (
            _FALSE_HINT if common == reference else kind_of_mistake(reference, common, answered)
        )
    if subject.keeps_texts:
        score.source, score.reference = function.text, judged.reference()
        verdict.candidate = verdict.candidate or as_written
    return score


def _score_proposal(
    source: SourceFile,
    compiled: Compiled,
    function: native.Function,
    judged: native.Function,
    proposal: Proposal,
    subject: Subject,
) -> FunctionScore:
    """`judged` is the function at the level of the proposal."""
    first, *others = proposal.bodies
    verdict = judge(judged, first, subject.executes, subject.keeps_texts)
    as_written = first if isinstance(first, str) else ""
    score = _function_score(source, compiled, function, verdict, subject, as_written, judged)
    score.level = subject.level if proposal.level is None else proposal.level
    score.exact_in_beam = verdict.exact or any(judged.compare(other).exact for other in others)
    score.steered = isinstance(first, Steered)
    if isinstance(first, Searched):
        score.log_probability = first.log_probability
    if isinstance(first, list) and not verdict.exact:
        divergence = first_divergence(judged, first, proposal.clangs_words)
        score.mistake = divergence.kind if divergence else score.mistake
    return score


def _score_proposals(
    source: SourceFile, compiled: Compiled, proposals: Sequence[Proposal], subject: Subject
) -> Scored:
    scores, bodies, lower = [], {}, {}
    for number, (function, proposal) in enumerate(zip(compiled.functions, proposals, strict=True)):
        judged = function if proposal.level is None else compiled.at(function, proposal.level)
        if proposal.bodies and judged:
            score = _score_proposal(source, compiled, function, judged, proposal, subject)
            bodies[number] = proposal.bodies[0]
            if judged is not function:
                lower[number] = judged
        else:
            score = _function_score(source, compiled, function, None, subject)
        score.token_counts = proposal.token_counts
        scores.append(score)
    verdicts = {number: scores[number].verdict for number in bodies}
    doubtful = {
        number: bodies[number]
        for number, verdict in verdicts.items()
        if verdict.verifies and not verdict.compiles
    }
    made = compiling(compiled.unit, doubtful, lower)
    for number, verdict in verdicts.items():
        if number in made:
            verdict.compiles = True
        elif number in doubtful:
            verdict.problem = _NO_OBJECT
        if subject.measures_saving and verdict.is_right:
            judged = lower.get(number, compiled.functions[number])
            verdict.object_size = judged.object_size(bodies[number])
    return Scored(scores)


def _score_module(
    source: SourceFile, compiled: Compiled, folder: ModuleFolder, subject: Subject
) -> Scored:
    names, reply = [function.name for function in compiled.functions], Reply({})
    if names and (path := folder.module_for(source)):
        try:
            text = native.CFile(path).read().decode(errors="replace")
        except CompileError as error:
            raise InputError(str(error)) from None  # The C is not at fault.
        seconds = SECONDS_PER_ANSWER + len(text) / _CHARACTERS_READ_PER_SECOND
        request = Request(
            source.file, subject.level, text, names, subject.executes, subject.keeps_texts, seconds
        )
        reply = judge_answer(replace(request, measures_size=subject.measures_saving))
    scores = [
        _function_score(source, compiled, function, reply.verdicts.get(function.name), subject)
        for function in compiled.functions
    ]
    scores = [score for score in scores if score.answered or not subject.only_answered]
    return Scored(scores, unreadable=reply.unreadable and f"{path}: {reply.unreadable}")


def _score_samples(
    source: SourceFile,
    compiled: Compiled,
    slicer: Slicer,
    function: native.Function,
    samples: list[str],
    subject: Subject,
) -> FunctionScore:
    """Judges samples against the pair's stand-alone C, which renumbers strings and structs."""
    try:
        alone = slicer.stand_alone(function)
        file, shown = alone_file(alone.c, alone.flags), alone.function
    except NotSeparable:  # Then it has no pair, and the answer can only be for the whole file.
        file, shown = source.file, function
    verdict_of: dict[str, Verdict] = {}
    for answer in dict.fromkeys(samples):
        explains = subject.keeps_texts and not verdict_of
        request = Request(file, subject.level, answer, [function.name], subject.executes, explains)
        request = replace(request, measures_size=subject.measures_saving and not verdict_of)
        verdict_of[answer] = judge_answer(request).verdicts[function.name]
        verdict_of[answer].defined = True  # It was answered, even if with another function.
    verdicts = [verdict_of[answer] for answer in samples]
    score = _function_score(source, compiled, function, verdicts[0], subject, samples[0], shown)
    score.samples = Samples(
        len(verdicts), *(sum(bool(getattr(one, name)) for one in verdicts) for name in MEASURES)
    )
    score.exact_in_beam = score.samples.exact > 0
    return score


def _score_answers(
    source: SourceFile, compiled: Compiled, answers: AnswerFile, subject: Subject
) -> Scored:
    slicer, scores = Slicer(source.file, subject.level), []
    for function in compiled.functions:
        if samples := answers.samples.get(function_id(function)):
            scores.append(_score_samples(source, compiled, slicer, function, samples, subject))
        elif not subject.only_answered:
            scores.append(_function_score(source, compiled, function, None, subject))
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
    # Teacher forcing costs as much as a search, and the search already settles most functions.
    counts = {
        number: (len(body), len(body))
        for number, example in examples.items()
        for body in found[number][:1]
        if isinstance(model, ConstrainedProposer)
        and isinstance(body, Searched)
        and model.is_sure_of(example, body)
    }
    if rest := {number: one for number, one in examples.items() if number not in counts}:
        counts.update(zip(rest, model.right_and_all([*rest.values()]), strict=True))
    for number, bodies in enumerate(found):
        example = examples.get(number)
        yield Proposal(bodies, counts[number], example.program) if example else Proposal(bodies)


def _propose_stepping_down(
    files: Sequence[Compiled | CompileError], chooser: Chooser
) -> list[list[Proposal]]:
    def proposal(choice: Choice) -> Proposal:
        if not choice.taken:
            return Proposal()
        is_lower = choice.level != chooser.rungs[0].level
        return Proposal(choice.bodies, level=choice.level if is_lower else None)

    choices = iter(chooser.choose([one for one in files if isinstance(one, Compiled)]))
    return [[*map(proposal, next(choices))] if isinstance(one, Compiled) else [] for one in files]


def _propose(
    sources: Sequence[SourceFile], files: Sequence[Compiled | CompileError], subject: Subject
) -> list[list[Proposal]]:
    """For each file, a proposal for each of its functions. They are searched together."""
    if subject.chooser:
        return _propose_stepping_down(files, subject.chooser)
    of_file = [one.functions if isinstance(one, Compiled) else [] for one in files]
    functions, model = [function for own in of_file for function in own], subject.model
    if not model or not functions:
        return [[Proposal()] * len(own) for own in of_file]
    found = candidates_for(functions, model, subject.beam)
    if subject.counts_tokens:
        compiled = [source for source, own in zip(sources, of_file, strict=True) if own]
        proposals = _with_token_counts(model, compiled, found)
    else:
        proposals = map(Proposal, found)
    return [[next(proposals) for _ in own] for own in of_file]


def propose_for(sources: Sequence[SourceFile], subject: Subject) -> list[list[Proposal]]:
    files = [try_compiling(source.file, subject.level) for source in sources]
    return _propose(sources, files, subject)


def score_files(
    sources: Sequence[SourceFile],
    subject: Subject,
    proposals: Sequence[Sequence[Proposal]] | None = None,
) -> list[Scored]:
    """`proposals` are given where the model has already run in another process."""
    if isinstance(subject.answers, AnswerFile):
        sources = [replace(source, file=portable(source.file)) for source in sources]
    outcomes = [try_compiling(source.file, subject.level) for source in sources]
    files = []
    for source, compiled, own in zip(
        sources, outcomes, proposals or _propose(sources, outcomes, subject), strict=True
    ):
        if isinstance(compiled, CompileError):
            files.append(Scored([], f"{source.name}: {compiled.first_line}"))
        elif isinstance(subject.answers, ModuleFolder):
            files.append(_score_module(source, compiled, subject.answers, subject))
        elif isinstance(subject.answers, AnswerFile):
            files.append(_score_answers(source, compiled, subject.answers, subject))
        else:
            files.append(_score_proposals(source, compiled, own, subject))
    return files
