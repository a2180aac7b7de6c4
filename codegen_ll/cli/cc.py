"""Compile C as `cc` does, with the model's bodies wherever they are exact.

example: CODEGEN_LL_TALLY=$PWD/tally make CC="codegen-ll cc"; codegen-ll cc --tally tally
"""

import os
from argparse import REMAINDER, ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from codegen_ll.cli.exits import exit_status
from codegen_ll.system.errors import InputError
from codegen_ll.system.handover import hand_over

if TYPE_CHECKING:
    from codegen_ll.driver import Models

OWN_OPTIONS = ("--tally", "--serve", "--help", "-h")


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = (
        "codegen-ll cc [-Ossa] [--step-down] [--unchecked] ARGS... "
        "| --tally FILE | --serve COMMAND..."
    )
    own = parser.add_mutually_exclusive_group(required=True)
    own.add_argument(
        "--tally",
        type=Path,
        metavar="FILE",
        help="say who wrote a build's functions, from the file that CODEGEN_LL_TALLY named",
    )
    own.add_argument(
        "--serve",
        nargs=REMAINDER,
        help="run a build's command, and load the model once for all its calls of `cc`",
    )


def run(arguments: Namespace) -> int:
    from codegen_ll.driver import Models, total

    if arguments.tally:
        print(total(arguments.tally))
        return 0
    if not arguments.serve:
        raise InputError("give --serve the command of a build, such as `make`")
    from codegen_ll.system.fork_server import serve_during

    models = Models()
    return serve_during(
        arguments.serve,
        models.load_for,
        lambda words: exit_status(lambda: _drive_here(words, models)),
    )


def _drive_here(arguments: Sequence[str], models: "Models | None" = None) -> int:
    from codegen_ll.driver import Models, compile_and_link

    tally = os.environ.get("CODEGEN_LL_TALLY")
    return compile_and_link(arguments, models or Models(), Path(tally) if tally else None)


def drive(arguments: Sequence[str]) -> int:
    status = hand_over(arguments)
    return _drive_here(arguments) if status is None else status
