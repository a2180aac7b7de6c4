"""Turn IR into C with a text model; or answer pairs with that C's IR, for `evaluate` to score.

example: codegen-ll decompile sort.ll --model my-run
"""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from codegen_ll import DEFAULT_BEAM
from codegen_ll.cli import options
from codegen_ll.system.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="FILE", help="a module (.ll, .bc), or what `pairs` wrote")
    add("--model", type=Path, required=True, metavar="DIR", help="a model trained on llvm-c")
    add(
        "--beam",
        type=options.positive(int),
        default=DEFAULT_BEAM,
        metavar="N",
        help="hypotheses kept",
    )
    options.add_jobs(parser)


def run(arguments: Namespace) -> int:
    from codegen_ll.evaluation.decompiling import answers_to
    from codegen_ll.native import CFile
    from codegen_ll.system.bars import Bar
    from codegen_ll.text.decompiler import Decompiler

    path, decompiler = arguments.input, Decompiler(arguments.model, arguments.beam)
    if path.suffix == ".jsonl":
        for line in Bar(answers_to(path, decompiler, arguments.jobs), unit="pair", disable=None):
            print(json.dumps(line))
        return 0
    functions = dict(decompiler.functions_in(CFile(path)))
    if not functions:
        raise InputError(f"{path} defines no function")
    written = decompiler.decompile([*functions.values()])
    for name, c in zip(functions, written, strict=True):
        if c is None:
            print(f"{name!r} is longer than any function that the model learned", file=sys.stderr)
        else:
            print(c)
    return int(None in written)
