"""Evaluates a model, or another system's answers, on every function of some sources."""

import platform
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from tqdm import tqdm

from codegen_ll import DEFAULT_BEAM, __version__, native
from codegen_ll.evaluation import metrics, page, run, tables
from codegen_ll.evaluation.metrics import FunctionScore
from codegen_ll.evaluation.records import recording
from codegen_ll.evaluation.scoring import Scored, Subject
from codegen_ll.models.folder import load_fingerprints
from codegen_ll.preprocessing.sources import listed
from codegen_ll.system.errors import InputError
from codegen_ll.system.workers import Executor, JobArray
from codegen_ll.translation import Translator
from codegen_ll.translation.proposals import Proposer

AnyPath = str | PathLike[str]
_MOST_FILES_NAMED = 5
_MOST_ON_A_PAGE = {False: 1000, True: 200}  # misses, and exact functions


@dataclass
class Evaluation:
    report: dict[str, Any]
    """What `evaluate --json` writes."""
    scores: list[FunctionScore]
    notes: list[str]
    """What a reader of the figures should know, such as the files that Clang refused."""

    def table(self) -> str:
        return tables.text_table(self.report)

    def page(self) -> str:
        return page.report_page(self.report, self.scores, self.notes)


def _listing(what: str, lines: Sequence[str], files: int) -> list[str]:
    heading = f"{what} {len(lines)} of {files} files:"
    return ["\n  ".join([heading, *lines[:_MOST_FILES_NAMED]])] if lines else []


class _Collector:
    """Gathers the scores of files as they arrive. A function in a header counts once."""

    def __init__(self, write_record: Callable[[FunctionScore], object]) -> None:
        self.scores: dict[str, FunctionScore] = {}
        self.refused: list[str] = []
        self.unreadable: list[str] = []
        self._write_record = write_record
        self._first_with_fingerprint: dict[int, str] = {}
        self._count_by_exactness: Counter[bool] = Counter()

    def add(self, scored: Scored) -> None:
        self.refused += [scored.refused] * bool(scored.refused)
        self.unreadable += [scored.unreadable] * bool(scored.unreadable)
        for score in scored.functions:
            if self.scores.setdefault(score.id, score) is not score:
                continue
            first = self._first_with_fingerprint.setdefault(score.fingerprint, score.id)
            score.repeat_of = None if first == score.id else first
            self._write_record(score)
            verdict = score.verdict
            self._count_by_exactness[verdict.exact] += 1
            if self._count_by_exactness[verdict.exact] > _MOST_ON_A_PAGE[verdict.exact]:
                score.source = score.reference = verdict.candidate = verdict.problem = ""


class Evaluator:
    """Scores the shipped model for `level`, a `model`, or the `candidates` of another system.

    `model` is a model's folder, or any object with the methods of a `Proposer`. Such an object runs
    in this process, and its `name`, if it has one, stands in the report. Token accuracy is counted
    by default for a model from a folder, if the functions are executed too.
    """

    def __init__(
        self,
        model: AnyPath | Proposer | None = None,
        *,
        candidates: AnyPath | None = None,
        level: int | None = None,
        beam: int = DEFAULT_BEAM,
        device: str = "cpu",
        executes: bool = True,
        token_accuracy: bool | None = None,
    ) -> None:
        self._trained_on: set[int] | None = None
        self._runs_here = False
        if candidates is not None:
            if model is not None:
                raise InputError("give --candidates or --model, not both")
            if not Path(candidates).is_dir():
                raise InputError(f"{candidates} is not a folder")
            self.name = str(candidates)
            self._subject = Subject(level or 0, None, 1, Path(candidates), executes)
            return
        if model is None or isinstance(model, str | PathLike):
            translator = Translator(model, level=level, beam=beam, device=device)
            proposer, self._runs_here = translator.proposer, device != "cpu"
            self.name = f"shipped {translator.folder.name}" if model is None else str(model)
            self._trained_on = set(load_fingerprints(translator.folder).tolist())
            token_accuracy = executes if token_accuracy is None else token_accuracy
        else:
            proposer, self._runs_here = model, True
            self.name = getattr(model, "name", type(model).__name__)
            if level not in (None, model.level):
                raise InputError(f"{self.name} writes -O{model.level}, not -O{level}")
        self._subject = Subject(
            proposer.level, proposer, beam, None, executes, counts_tokens=bool(token_accuracy)
        )

    def evaluate(
        self,
        sources: AnyPath | Iterable[AnyPath],
        *,
        flags: Sequence[str] = (),
        jobs: int | Executor = 1,
        records: AnyPath | None = None,
        for_page: bool = True,
        command: str | None = None,
    ) -> Evaluation:
        """Every function of a file that Clang compiles counts.

        `records` is a file to write a line to for each function. Without it and `for_page`, no
        function's text is rendered, which saves some time. `command` is quoted in the report.
        """
        paths = [*map(Path, [sources] if isinstance(sources, str | PathLike) else sources)]
        executor = Executor(jobs) if isinstance(jobs, int) else jobs
        if self._runs_here and isinstance(executor, JobArray):
            raise InputError("a job array runs a model's folder on CPUs; leave out --device")
        subject = replace(self._subject, keeps_texts=for_page or records is not None)
        work = run.propose_here_and_score_in_workers if self._runs_here else run.score_in_workers
        shared = {"model": self.name, "level": subject.level}
        with (
            listed(paths, flags, executor.scratch) as files,
            recording(None if records is None else Path(records), shared) as write_record,
        ):
            found = _Collector(write_record)
            outcomes = executor.run(partial(work, subject), files)
            for scored in tqdm(outcomes, total=len(files), unit="file", disable=None):
                found.add(scored)
            notes = _listing("Clang refused", found.refused, len(files))
            notes += _listing("LLVM refused the candidates for", found.unreadable, len(files))
            if not found.scores:
                raise InputError("\n".join(["there is no function to evaluate", *notes]))
        scores = list(found.scores.values())
        report = {
            "level": subject.level,
            "beam": subject.beam,
            "run": {
                "model": self.name,
                "command": command,
                "sources": [*map(str, paths)],
                "flags": [*flags],
                "versions": {
                    "codegen_ll": __version__,
                    "llvm": native.LLVM_VERSION,
                    "python": platform.python_version(),
                },
            },
            **metrics.report(scores, self._trained_on),
            "files": len(files),
            "files_without_reference": found.refused,
        }
        return Evaluation(report, scores, notes)
