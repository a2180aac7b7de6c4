"""Train EECS to classify programs, as in POJ-104, and test it on a tenth of them.

example: codegen-ll classify poj-104 -o run --minutes 10
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codegen_ll.cli import tasks

if TYPE_CHECKING:
    from codegen_ll.tasks.held_out import HeldOut


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        metavar="CLASSES",
        help="a folder or archive, with a folder for each class",
    )
    tasks.add_arguments(parser, "0,z,fast")


def _score(test: "HeldOut") -> dict[str, Any]:
    from codegen_ll.tasks.classify import score

    return score(test)


def run(arguments: Namespace) -> int:
    return tasks.train_and_score(arguments, "classes", _score)
