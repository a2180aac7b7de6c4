"""Evaluates a model, or another system's answers, on every function of some sources."""

import platform
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from codegen_ll import DEFAULT_BEAM, __version__, native
from codegen_ll.evaluation import metrics, page, run, tables
from codegen_ll.evaluation.answers import AnswerFile, Answers, open_answers
from codegen_ll.evaluation.metrics import FunctionScore
from codegen_ll.evaluation.records import record_of, recording
from codegen_ll.evaluation.scoring import Scored, Subject
from codegen_ll.levels import Level
from codegen_ll.models.folder import load_fingerprints
from codegen_ll.preprocessing.sources import listed
from codegen_ll.system.bars import Bar
from codegen_ll.system.errors import InputError
from codegen_ll.system.workers import Executor, JobArray
from codegen_ll.translation import Translator
from codegen_ll.translation.choosing import Chooser
from codegen_ll.translation.rungs import AnyModel

AnyPath = str | PathLike[str]
_MOST_FILES_NAMED = 5
_MOST_ON_A_PAGE = {False: page.MOST_MISSES, True: page.MOST_EXACT}


@dataclass
class Evaluation:
    report: dict[str, Any]
    """What `evaluate --json` writes."""
    scores: list[FunctionScore]
    notes: list[str]
    """What a reader of the figures should know, such as the files that Clang refused."""

    def heading(self) -> str:
        """Names what was scored, and with which versions."""
        return tables.heading(self.report)

    def table(self) -> str:
        return tables.text_table(self.report)

    def page(self) -> str:
        shown = [record_of(score) for score in self.scores if score.reference]
        return page.report_page(self.report, shown, self.notes)


def _listing(what: str, lines: Sequence[str], files: int) -> list[str]:
    heading = f"{what} {len(lines)} of {files} files:"
    return ["\n  ".join([heading, *lines[:_MOST_FILES_NAMED]])] if lines else []


def _match_answers(answers: Answers, scores: dict[str, FunctionScore]) -> list[str]:
    """Notes on functions that have no answer, and on answers that match no function."""
    unanswered = sum(not score.answered for score in scores.values())
    if unanswered == len(scores):
        raise InputError(answers.why_nothing_matches())
    notes = []
    if unanswered:
        notes.append(
            f"{unanswered} of {len(scores)} functions have no answer, and count as misses. "
            "--only-answered leaves them out."
        )
    ids = answers.samples if isinstance(answers, AnswerFile) else {}
    if unknown := [one for one in ids if one not in scores]:
        notes.append(
            f"{len(unknown)} of the {len(ids)} ids in {answers.path} match no function, "
            f"such as {unknown[0]!r}."
        )
    return notes


class _Collector:
    """Gathers the scores of files as they arrive. A function in a header counts once."""

    def __init__(
        self, write_record: Callable[[FunctionScore], object], shown: Callable[[str], str]
    ) -> None:
        self.scores: dict[str, FunctionScore] = {}
        self.refused: list[str] = []
        self.unreadable: list[str] = []
        self._write_record, self._shown = write_record, shown
        self._first_with_fingerprint: dict[int, str] = {}
        self._count_by_exactness: Counter[bool] = Counter()

    def add(self, scored: Scored) -> None:
        self.refused += [self._shown(scored.refused)] * bool(scored.refused)
        self.unreadable += [scored.unreadable] * bool(scored.unreadable)
        for score in scored.functions:
            if self.scores.setdefault(score.id, score) is not score:
                continue
            score.file = self._shown(score.file)
            first = self._first_with_fingerprint.setdefault(score.fingerprint, score.id)
            score.repeat_of = None if first == score.id else first
            self._write_record(score)
            verdict = score.verdict
            self._count_by_exactness[verdict.exact] += 1
            if self._count_by_exactness[verdict.exact] > _MOST_ON_A_PAGE[verdict.exact]:
                score.source = score.reference = verdict.candidate = verdict.problem = ""


class Evaluator:
    """Scores the shipped model for `level`, a `model`, or the `candidates` of another system.

    `candidates` is a folder of modules or a file of answers. A function that has none is a miss,
    unless `only_answered`.

    `model` is a model's folder, or any object with the methods of a `Proposer`. Such an object runs
    in this process, and its `name`, if it has one, goes in the report. Token accuracy is counted
    by default for a model from a folder, if the functions are executed too.

    With `step_down`, the bodies that are scored are those that `Translator` would take: the first
    that is exact or, if `unchecked`, the first that its model is confident of.
    """

    def __init__(
        self,
        model: AnyModel | None = None,
        *,
        candidates: AnyPath | None = None,
        only_answered: bool = False,
        level: Level | None = None,
        beam: int = DEFAULT_BEAM,
        device: str = "cpu",
        executes: bool = True,
        token_accuracy: bool | None = None,
        step_down: bool = False,
        unchecked: bool = False,
        lower_models: Sequence[AnyModel] = (),
    ) -> None:
        self._trained_on: set[int] | None = None
        self._runs_here = False
        if candidates is not None:
            if model is not None:
                raise InputError("give --candidates or a model, not both")
            if step_down or lower_models:
                raise InputError("only a model can step down, not --candidates")
            self.name, answers = str(candidates), open_answers(Path(candidates), level or 0)
            self._subject = Subject(
                level or 0, None, 1, answers, executes, only_answered=only_answered
            )
            return
        if only_answered:
            raise InputError("--only-answered needs --candidates")
        if step_down and token_accuracy:
            raise InputError("token accuracy is counted for one model, so not with --step-down")
        rungs = Translator(
            model,
            level=level,
            beam=beam,
            device=device,
            step_down=step_down,
            lower_models=lower_models,
        ).rungs
        self.name, proposer = rungs[0].name, rungs[0].proposer
        folders = [rung.folder for rung in rungs if rung.folder]
        self._runs_here = device != "cpu" or len(folders) < len(rungs)
        if len(folders) == len(rungs):
            self._trained_on = {
                one for folder in folders for one in load_fingerprints(folder).tolist()
            }
            token_accuracy = (
                executes and not step_down if token_accuracy is None else token_accuracy
            )
        elif token_accuracy and not hasattr(proposer, "right_and_all"):
            raise InputError(f"{self.name} has no `right_and_all`, which token accuracy needs")
        self._subject = Subject(
            proposer.level,
            proposer,
            beam,
            None,
            executes,
            counts_tokens=bool(token_accuracy),
            chooser=Chooser(rungs, beam, not unchecked, device=device) if step_down else None,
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

        `records` is a file that gets a line for each function. If it is None and `for_page` is
        false, no function's text is rendered, which saves time. `command` is quoted in the report.
        """
        paths = [*map(Path, [sources] if isinstance(sources, str | PathLike) else sources)]
        executor = Executor(jobs) if isinstance(jobs, int) else jobs
        if self._runs_here and isinstance(executor, JobArray):
            raise InputError("a job array can run neither a GPU nor a --proposer")
        subject = replace(self._subject, keeps_texts=for_page or records is not None)
        work = run.propose_here_and_score_in_workers if self._runs_here else run.score_in_workers
        shared = {"model": self.name, "level": subject.level}
        with (
            listed(paths, flags, executor.scratch) as files,
            recording(None if records is None else Path(records), shared) as write_record,
        ):
            found = _Collector(write_record, files.shown)
            outcomes = executor.run(partial(work, subject), files)
            for scored in Bar(outcomes, total=len(files), unit="file", disable=None):
                found.add(scored)
            notes = _listing("Clang refused", found.refused, len(files))
            notes += _listing("LLVM refused the candidates for", found.unreadable, len(files))
            if not found.scores and (not subject.only_answered or len(found.refused) == len(files)):
                raise InputError("\n".join(["there is no function to evaluate", *notes]))
            if subject.answers:
                notes += _match_answers(subject.answers, found.scores)
        scores = list(found.scores.values())
        if repeats := sum(bool(score.repeat_of) for score in scores):
            notes.append(
                f"{repeats} of {len(scores)} functions repeat an earlier one but for names."
            )
        chooser = subject.chooser
        report = {
            "level": subject.level,
            "beam": subject.beam,
            "run": {
                "model": self.name,
                "command": command,
                "sources": [*map(str, paths)],
                "flags": [*flags],
                "only_answered": subject.only_answered,
                "step_down": chooser and ("checked" if chooser.checks else "unchecked"),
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
        if chooser:
            report["by_level"] = metrics.by_level(scores)
        return Evaluation(report, scores, notes)
