"""Make a data set of C sources. The same command goes on with a build that was stopped.

example: codegen-ll preprocess examples -o data
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from codegen_ll.cli import cluster, datasets, options

if TYPE_CHECKING:
    from codegen_ll.system.workers import Executor


def add_arguments(parser: ArgumentParser) -> None:
    options.add_sources(parser)
    parser.add_argument(
        "-o", dest="output", type=Path, required=True, metavar="DATA", help="the data set's folder"
    )
    parser.add_argument(
        "--keep-duplicates",
        action="store_true",
        help="keep the functions that repeat another but for names and constants, in both splits",
    )
    datasets.add_arguments(parser)
    cluster.add_arguments(parser, array=True)


def run(arguments: Namespace) -> int:
    def preprocess(executor: "Executor") -> int:
        datasets.build(
            arguments.sources, arguments.output, arguments, executor, held_out=arguments.valid
        )
        return 0

    return cluster.with_executor(arguments, "preprocess", preprocess)
