"""Evaluates a model on many files. Every function of a file that Clang compiles counts."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from tqdm import tqdm

from codegen_ll.evaluation.metrics import FunctionScore, report
from codegen_ll.evaluation.scoring import Scored, score_files
from codegen_ll.models.stored import load_fingerprints
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.preprocessing.workers import Failure, Workforce, in_order
from codegen_ll.translation import Translator

_BYTES_PER_JOB, _FILES_PER_JOB = 400_000, 256
_SECONDS_PER_JOB = 900


def _jobs(files: Sequence[SourceFile]) -> Iterator[Sequence[SourceFile]]:
    start = size = 0
    for end, source in enumerate(files, 1):
        size += source.size or 0
        if size >= _BYTES_PER_JOB or end - start == _FILES_PER_JOB or end == len(files):
            yield files[start:end]
            start, size = end, 0


def _score_jobs(
    translator: Translator,
    jobs: Sequence[Sequence[SourceFile]],
    workers: int,
    all_missed: bool = False,
) -> Iterator[Scored]:
    """A job that fails is tried a file at a time. The functions of a file that fails are misses."""
    torch.set_num_threads(1)
    work = partial(score_files, translator=translator, all_missed=all_missed)
    for job, outcome in zip(jobs, in_order(work, jobs, workers, _SECONDS_PER_JOB), strict=True):
        if not isinstance(outcome, Failure):
            yield outcome
        elif all_missed:
            yield Scored([], [f"{job[0].name}: Clang {outcome.reason}"], files=1)
        else:
            yield from _score_jobs(translator, [[source] for source in job], workers, len(job) == 1)


def evaluate(
    files: Sequence[SourceFile], translator: Translator, workforce: Workforce
) -> dict[str, Any]:
    trained_on = set(load_fingerprints(translator.folder).tolist())
    # A function in a header counts once, however many files include it.
    scores: dict[tuple[str, int, str], FunctionScore] = {}
    refused = []
    with tqdm(total=len(files), unit="file", disable=None) as bar:
        for scored in workforce.run(partial(_score_jobs, translator), list(_jobs(files))):
            refused += scored.refused
            for score in scored.functions:
                scores.setdefault((score.file, score.line, score.name), score)
            bar.update(scored.files)
    return {
        "level": translator.model.level,
        "beam": translator.beam,
        **report(list(scores.values()), trained_on),
        "files": len(files),
        "files_without_reference": refused,
    }
