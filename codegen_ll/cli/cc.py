"""Compile C as `cc` does, with the model's bodies wherever they are exact.

example: CODEGEN_LL_TALLY=$PWD/tally make CC="codegen-ll cc"; codegen-ll cc --tally tally
"""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

OWN_OPTIONS = ("--tally", "--help", "-h")


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "codegen-ll cc [-Ossa] [--step-down] [--unchecked] ARGS... | --tally FILE"
    parser.add_argument(
        "--tally",
        type=Path,
        required=True,
        metavar="FILE",
        help="say who wrote a build's functions, from the file that CODEGEN_LL_TALLY named",
    )


def run(arguments: Namespace) -> int:
    from codegen_ll.driver import total

    print(total(arguments.tally))
    return 0


def drive(arguments: Sequence[str]) -> int:
    from codegen_ll.driver import compile_and_link

    tally = os.environ.get("CODEGEN_LL_TALLY")
    lower_models = [*filter(None, os.environ.get("CODEGEN_LL_LOWER_MODELS", "").split(os.pathsep))]
    return compile_and_link(
        arguments, os.environ.get("CODEGEN_LL_MODEL"), Path(tally) if tally else None, lower_models
    )
