"""Measure how often a model's first choice is right, or score what another system wrote.

example: codegen-ll evaluate examples --json scores.json --html scores.html
"""

import shlex
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from codegen_ll.cli import cluster, options
from codegen_ll.system.files import write_json, write_text

if TYPE_CHECKING:
    from codegen_ll.system.workers import Executor


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sources(parser)
    options.add_compiler_flags(parser, default_level=None)
    options.add_model(parser)
    options.add_step_down(parser)
    add = parser.add_argument
    add(
        "--unchecked",
        action="store_true",
        help="with --step-down: step down by the model's confidence, and not by the reference",
    )
    add("--device", choices=("cpu", "cuda"), default="cpu", help="where the model runs")
    add(
        "--proposer",
        metavar="FILE.py:FUNCTION",
        help="score a model of your own, which FUNCTION(folder, device) returns; folder is --model",
    )
    add(
        "--candidates",
        type=Path,
        metavar="DIR|ANSWERS.jsonl",
        help="score another system: a .ll file for each C file, or answers to `pairs`",
    )
    add(
        "--only-answered",
        action="store_true",
        help="leave out the functions that have no candidate, which are otherwise misses",
    )
    add(
        "--no-execution",
        action="store_true",
        help="be quick: do not run the functions, measure their saving or count token accuracy",
    )
    add("--token-accuracy", action=BooleanOptionalAction, help="default: unless --no-execution")
    add("--json", type=options.output_file, metavar="FILE", help="write all the figures here")
    add(
        "--records",
        type=options.output_file,
        metavar="FILE",
        help="write a line of JSON for each function",
    )
    add(
        "--html",
        type=options.output_file,
        metavar="FILE",
        help="write a page that shows the mistakes",
    )
    options.add_jobs(parser)
    cluster.add_arguments(parser, array=True)


def _evaluate(arguments: Namespace, executor: "Executor") -> int:
    from codegen_ll.evaluation import Evaluator

    model = arguments.model
    if arguments.proposer:
        from codegen_ll.custom.loading import load_proposer_from

        model = load_proposer_from(arguments.proposer, arguments.model, arguments.device)
    evaluator = Evaluator(
        model,
        candidates=arguments.candidates,
        only_answered=arguments.only_answered,
        level=arguments.level,
        beam=arguments.beam,
        device=arguments.device,
        executes=not arguments.no_execution,
        token_accuracy=arguments.token_accuracy,
        step_down=arguments.step_down,
        unchecked=arguments.unchecked,
        lower_models=arguments.lower_models,
    )
    evaluation = evaluator.evaluate(
        arguments.sources,
        flags=arguments.flags,
        jobs=executor,
        records=arguments.records,
        for_page=bool(arguments.html),
        command=shlex.join(["codegen-ll", *arguments.words]),
    )
    for note in evaluation.notes:
        print(note, file=sys.stderr)
    if arguments.json:
        write_json(arguments.json, evaluation.report)
    if arguments.html:
        write_text(arguments.html, evaluation.page())
    print(evaluation.heading())
    print(evaluation.table())
    return 0


def run(arguments: Namespace) -> int:
    return cluster.with_executor(
        arguments, "evaluate", lambda executor: _evaluate(arguments, executor)
    )
