"""Evaluates many files. Every function of a file that Clang compiles counts."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from tqdm import tqdm

from codegen_ll.evaluation.metrics import FunctionScore
from codegen_ll.evaluation.scoring import Scored, Subject, score_files
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.system.workers import Executor, Failure, batches_of, in_batches
from codegen_ll.translation.translator import BYTES_PER_GROUP, FILES_PER_GROUP

_SECONDS_PER_JOB = 900
_MOST_SIDES = {False: 1000, True: 200}  # misses and exact functions that keep their text for a page


@dataclass
class Evaluation:
    scores: list[FunctionScore]
    refused: list[str]
    unreadable: list[str]


def _score_in_workers(
    subject: Subject, files: Sequence[SourceFile], workers: int
) -> Iterator[Scored]:
    """The functions of a file on which the model crashes or hangs are misses."""
    groups = batches_of(files, lambda source: source.file.size, BYTES_PER_GROUP, FILES_PER_GROUP)
    outcomes = in_batches(partial(score_files, subject=subject), groups, workers, _SECONDS_PER_JOB)
    for source, outcome in zip(files, outcomes, strict=True):
        if not isinstance(outcome, Failure):
            yield outcome
        elif subject.model or subject.folder:
            yield from _score_in_workers(replace(subject, model=None, folder=None), [source], 1)
        else:
            yield Scored([], f"{source.name}: Clang {outcome.reason}")


def evaluate(files: Sequence[SourceFile], subject: Subject, executor: Executor) -> Evaluation:
    # A function in a header counts once, however many files include it.
    scores: dict[tuple[str, int, str], FunctionScore] = {}
    refused, unreadable = [], []
    counts: Counter[bool] = Counter()
    outcomes = executor.run(partial(_score_in_workers, subject), files)
    for scored in tqdm(outcomes, total=len(files), unit="file", disable=None):
        refused += [scored.refused] * bool(scored.refused)
        unreadable += [scored.unreadable] * bool(scored.unreadable)
        for score in scored.functions:
            if scores.setdefault((score.file, score.line, score.name), score) is score:
                counts[score.exact] += 1
            if counts[score.exact] > _MOST_SIDES[score.exact]:
                score.sides = None
    return Evaluation(list(scores.values()), refused, unreadable)
