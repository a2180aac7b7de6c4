"""Train a model. The same command resumes the run.

example: codegen-ll train data -o run --minutes 60
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from codegen_ll.cli import runs


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a data set, or a packed one")
    runs.add_arguments(parser)


def run(arguments: Namespace) -> int:
    return runs.train_or_submit(runs.parse(arguments, arguments.data), arguments)
