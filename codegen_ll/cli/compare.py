"""Compare two systems function by function: wins, losses and a paired test.

example: codegen-ll compare ours.jsonl theirs.jsonl --html differences.html
"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from codegen_ll.cli import options
from codegen_ll.system.files import write_json, write_text


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("a", type=Path, metavar="A.jsonl", help="what `evaluate --records` wrote for one system")
    add("b", type=Path, metavar="B.jsonl", help="the same for the other")
    add("--json", type=options.output_file, metavar="FILE", help="write all the figures here")
    add(
        "--html",
        type=options.output_file,
        metavar="FILE",
        help="write a page of the functions on which they differ",
    )


def run(arguments: Namespace) -> int:
    from codegen_ll.evaluation import compare

    comparison = compare(arguments.a, arguments.b)
    for note in comparison.notes:
        print(note, file=sys.stderr)
    if arguments.json:
        write_json(arguments.json, comparison.report)
    if arguments.html:
        write_text(arguments.html, comparison.page())
    print(comparison.table())
    return 0
