"""Measure how often a model's first choice is right.

example: codegen-ll evaluate examples --json scores.json
"""

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from codegen_ll.cli import cluster, options
from codegen_ll.errors import InputError
from codegen_ll.files import write_json

if TYPE_CHECKING:
    from codegen_ll.preprocessing.workers import Workforce

_COLUMNS = {
    "count": "functions",
    "exact": "exact",
    "compiles": "compiles",
    "bleu": "BLEU",
    "exact_in_beam": "best of beam",
}
_MOST_FILES_NAMED = 5


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sources(parser)
    options.add_compiler_flags(parser, default_level=None)
    options.add_model(parser)
    options.add_jobs(parser)
    parser.add_argument(
        "--json", type=options.output_file, metavar="FILE", help="write all the figures here"
    )
    cluster.add_arguments(parser, array=True)


def _print_table(report: dict[str, Any]) -> None:
    rows = {name: report[name] for name in ("all", "short")}
    rows |= {
        f"{name}, no training duplicates": row for name, row in report["without_duplicates"].items()
    }
    rows |= {f"{band} IR tokens": row for band, row in report["by_length"].items()}
    print(f"{'':30}" + "".join(f"{title:>13}" for title in _COLUMNS.values()))
    for name, row in rows.items():
        print(
            f"{name:30}"
            + "".join(f"{'-' if row[key] is None else row[key]:>13}" for key in _COLUMNS)
        )


def _evaluate(arguments: Namespace, workforce: "Workforce") -> int:
    from codegen_ll.evaluation.run import evaluate
    from codegen_ll.preprocessing import sources
    from codegen_ll.translation import Translator

    translator = Translator(arguments.model, level=arguments.level, beam=arguments.beam)
    with sources.listed(arguments.sources, arguments.flags, workforce.scratch) as files:
        report = evaluate(files, translator, workforce)
    if refused := report["files_without_reference"]:
        print(
            f"Clang refused {len(refused)} of {len(files)} files:",
            *refused[:_MOST_FILES_NAMED],
            sep="\n  ",
            file=sys.stderr,
        )
    if not report["all"]["count"]:
        raise InputError("there is no function to evaluate")
    _print_table(report)
    if arguments.json:
        write_json(arguments.json, report)
    return 0


def run(arguments: Namespace) -> int:
    return cluster.with_workforce(
        arguments, "evaluate", lambda workforce: _evaluate(arguments, workforce)
    )
