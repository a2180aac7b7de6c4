"""Spreads the scoring of many files over worker processes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from codegen_ll.evaluation.scoring import Proposal, Scored, Subject, propose_for, score_files
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.system.workers import Failure, batches_of, in_batches
from codegen_ll.translation.translator import BYTES_PER_GROUP, groups_of

_SECONDS_PER_JOB = 900
_FILES_PER_SCORING_JOB = 8

_Proposed = tuple[SourceFile, list[Proposal]]


def _groups(files: Sequence[SourceFile], workers: int) -> Iterator[list[SourceFile]]:
    return groups_of(files, lambda source: source.file.size, workers)


def _after_failure(source: SourceFile, failure: Failure, subject: Subject) -> Scored:
    """The functions of a file on which the model crashes or hangs are misses."""
    if not (subject.model or subject.answers):
        return Scored([], f"{source.name}: Clang {failure.reason}")
    (scored,) = score_in_workers(
        replace(subject, model=None, answers=None, chooser=None), [source], 1
    )
    for score in scored.functions:
        score.verdict.problem = f"no candidate: the work on its file failed ({failure.reason})"
    return scored


def score_in_workers(
    subject: Subject, files: Sequence[SourceFile], workers: int
) -> Iterator[Scored]:
    """Each worker runs its own copy of the model."""
    work = partial(score_files, subject=subject)
    # Each answer has a time limit of its own, and there may be any number of them.
    outcomes = in_batches(
        work, _groups(files, workers), workers, None if subject.answers else _SECONDS_PER_JOB
    )
    for source, outcome in zip(files, outcomes, strict=True):
        yield _after_failure(source, outcome, subject) if isinstance(outcome, Failure) else outcome


def propose_here_and_score_in_workers(
    subject: Subject, files: Sequence[SourceFile], workers: int
) -> Iterator[Scored]:
    """The model stays in this process, because a forked worker cannot use its parent's GPU."""

    def work(jobs: Sequence[_Proposed]) -> list[Scored]:
        return score_files([job[0] for job in jobs], subject, [job[1] for job in jobs])

    proposed = (
        job
        for group in _groups(files, workers)
        for job in zip(group, propose_for(group, subject), strict=True)
    )
    batches = batches_of(
        proposed, lambda job: job[0].file.size, BYTES_PER_GROUP // workers, _FILES_PER_SCORING_JOB
    )
    outcomes = in_batches(work, batches, workers, _SECONDS_PER_JOB)
    for source, outcome in zip(files, outcomes, strict=True):
        yield _after_failure(source, outcome, subject) if isinstance(outcome, Failure) else outcome
