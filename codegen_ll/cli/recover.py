"""Train EECS to write C++ from IR, and test it on a tenth of the pairs.

example: codegen-ll recover pairs -o run --max-steps 250
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from codegen_ll import DEFAULT_BEAM
from codegen_ll.cli import options, tasks
from codegen_ll.system.errors import require_extra

if TYPE_CHECKING:
    from codegen_ll.tasks.held_out import HeldOut


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        metavar="PAIRS",
        help="a folder with NAME.cpp beside each NAME.java, .class, .jar, .ll, .bc or .c",
    )
    parser.add_argument(
        "--beam",
        type=options.positive(int),
        default=DEFAULT_BEAM,
        metavar="N",
        help="default: %(default)s",
    )
    tasks.add_arguments(parser, "0")
    parser.set_defaults(preset="eecs-recover")


def run(arguments: Namespace) -> int:
    def score(test: "HeldOut") -> dict[str, Any]:
        from codegen_ll.tasks import recover

        return recover.score(test, arguments.beam)

    require_extra("tasks")
    return tasks.train_and_score(arguments, "pairs", score)
