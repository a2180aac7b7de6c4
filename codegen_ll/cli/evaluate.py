"""Measure how often a model's first choice is right, or score what another system wrote.

example: codegen-ll evaluate examples --json scores.json --html scores.html
"""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from codegen_ll.cli import cluster, options
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import write_json, write_text

if TYPE_CHECKING:
    from codegen_ll.evaluation.scoring import Subject
    from codegen_ll.system.workers import Executor

_MOST_FILES_NAMED = 5


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sources(parser)
    options.add_compiler_flags(parser, default_level=None)
    options.add_model(parser)
    add = parser.add_argument
    add(
        "--candidates",
        type=Path,
        metavar="DIR",
        help="score these .ll files, one for each C file, and no model",
    )
    add(
        "--no-execution",
        action="store_true",
        help="be quick: neither run the functions nor count token accuracy",
    )
    add("--token-accuracy", action=BooleanOptionalAction, help="default: as execution")
    add("--json", type=options.output_file, metavar="FILE", help="write all the figures here")
    add(
        "--html",
        type=options.output_file,
        metavar="FILE",
        help="write a page that shows the mistakes",
    )
    options.add_jobs(parser)
    cluster.add_arguments(parser, array=True)


def _subject(arguments: Namespace) -> tuple["Subject", set[int] | None]:
    """What is to be scored, and the fingerprints of the functions that it was trained on."""
    from codegen_ll.evaluation.scoring import Subject
    from codegen_ll.models.folder import load_fingerprints
    from codegen_ll.translation import Translator

    asked = {
        "executes": not arguments.no_execution,
        "keeps_sides": bool(arguments.html),
        "counts_tokens": not arguments.no_execution
        if arguments.token_accuracy is None
        else arguments.token_accuracy,
    }
    if arguments.candidates:
        if arguments.model:
            raise InputError("give --candidates or --model, not both")
        if not arguments.candidates.is_dir():
            raise InputError(f"{arguments.candidates} is not a folder")
        return Subject(arguments.level or 0, None, 1, arguments.candidates, **asked), None
    translator = Translator(arguments.model, level=arguments.level, beam=arguments.beam)
    subject = Subject(
        translator.proposer.level, translator.proposer, translator.beam, None, **asked
    )
    return subject, set(load_fingerprints(translator.folder).tolist())


def _evaluate(arguments: Namespace, executor: "Executor") -> int:
    from codegen_ll.evaluation import metrics, page
    from codegen_ll.evaluation.run import evaluate
    from codegen_ll.preprocessing import sources

    subject, trained_on = _subject(arguments)
    with sources.listed(arguments.sources, arguments.flags, executor.scratch) as files:
        evaluation = evaluate(files, subject, executor)
    for what, lines in {
        "Clang refused": evaluation.refused,
        "LLVM refused the candidates for": evaluation.unreadable,
    }.items():
        if lines:
            print(
                f"{what} {len(lines)} of {len(files)} files:",
                *lines[:_MOST_FILES_NAMED],
                sep="\n  ",
                file=sys.stderr,
            )
    if not evaluation.scores:
        raise InputError("there is no function to evaluate")
    report = {
        "level": subject.level,
        "beam": subject.beam,
        **metrics.report(evaluation.scores, trained_on),
        "files": len(files),
        "files_without_reference": evaluation.refused,
    }
    for name, *cells in metrics.table(report):
        print(f"{name:31}" + "".join(f"{cell:>10}" for cell in cells))
    if arguments.json:
        write_json(arguments.json, report)
    if arguments.html:
        write_text(arguments.html, page.page(report, evaluation.scores))
    return 0


def run(arguments: Namespace) -> int:
    return cluster.with_executor(
        arguments, "evaluate", lambda executor: _evaluate(arguments, executor)
    )
