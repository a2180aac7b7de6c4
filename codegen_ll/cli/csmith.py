"""Generate programs with CSmith, as a SOURCE for the other commands.

example: codegen-ll csmith -o programs --count 10
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from codegen_ll.cli import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", dest="output", type=Path, required=True, metavar="DIR")
    add(
        "--count", type=options.positive(int), default=100, metavar="N", help="default: %(default)s"
    )
    add(
        "--seed",
        type=options.positive(int),
        default=1,
        metavar="N",
        help="the seed of the first program (default: %(default)s)",
    )
    add("options", nargs="*", metavar="-- OPTION", help="for CSmith, as in -- --max-funcs 3")


def run(arguments: Namespace) -> int:
    from codegen_ll.preprocessing.csmith import generate

    print(
        generate(
            arguments.output,
            range(arguments.seed, arguments.seed + arguments.count),
            arguments.options,
        )
    )
    return 0
