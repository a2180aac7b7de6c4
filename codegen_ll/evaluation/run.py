"""Evaluates many files. Every function of a file that Clang compiles counts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from tqdm import tqdm

from codegen_ll.evaluation.metrics import FunctionScore
from codegen_ll.evaluation.scoring import Scored, Subject, score_files
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.preprocessing.workers import Failure, Workforce, in_order

_BYTES_PER_JOB, _FILES_PER_JOB = 400_000, 256
_SECONDS_PER_JOB = 900
_MOST_SIDES = {False: 1000, True: 200}  # misses and exact functions that keep their text for a page


@dataclass
class Evaluation:
    scores: list[FunctionScore]
    refused: list[str]


def _jobs(files: Sequence[SourceFile]) -> Iterator[Sequence[SourceFile]]:
    start = size = 0
    for end, source in enumerate(files, 1):
        size += source.size or 0
        if size >= _BYTES_PER_JOB or end - start == _FILES_PER_JOB or end == len(files):
            yield files[start:end]
            start, size = end, 0


def _score_jobs(
    subject: Subject, jobs: Sequence[Sequence[SourceFile]], workers: int
) -> Iterator[Scored]:
    """A job that fails is tried a file at a time. The functions of a file that fails are misses."""
    torch.set_num_threads(1)
    outcomes = in_order(partial(score_files, subject=subject), jobs, workers, _SECONDS_PER_JOB)
    for job, outcome in zip(jobs, outcomes, strict=True):
        if not isinstance(outcome, Failure):
            yield outcome
        elif len(job) > 1:
            yield from _score_jobs(subject, [[source] for source in job], workers)
        elif subject.model or subject.folder:
            yield from _score_jobs(replace(subject, model=None, folder=None), [job], workers)
        else:
            yield Scored([], [f"{job[0].name}: Clang {outcome.reason}"], files=1)


def evaluate(files: Sequence[SourceFile], subject: Subject, workforce: Workforce) -> Evaluation:
    # A function in a header counts once, however many files include it.
    scores: dict[tuple[str, int, str], FunctionScore] = {}
    refused = []
    counts: Counter[bool] = Counter()
    with tqdm(total=len(files), unit="file", disable=None) as bar:
        for scored in workforce.run(partial(_score_jobs, subject), list(_jobs(files))):
            refused += scored.refused
            for score in scored.functions:
                if scores.setdefault((score.file, score.line, score.name), score) is score:
                    counts[score.exact] += 1
                if counts[score.exact] > _MOST_SIDES[score.exact]:
                    score.sides = None
            bar.update(scored.files)
    return Evaluation(list(scores.values()), refused)
