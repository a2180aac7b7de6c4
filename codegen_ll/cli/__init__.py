"""The `codegen-ll` command. Each subcommand is a module with `add_arguments` and `run`.

A module imports what is heavy inside `run`, so that `--help` is quick and training needs no LLVM.
"""

import argparse
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from codegen_ll import __version__
from codegen_ll.cli import (
    cc,
    classify,
    corpus,
    csmith,
    devmap,
    doctor,
    embed,
    evaluate,
    export,
    finetune,
    options,
    pack,
    preprocess,
    recover,
    roundtrip,
    similar,
    status,
    train,
    translate,
)
from codegen_ll.cli.exits import exit_status, tolerant_streams, unwinding_on_signals
from codegen_ll.system.files import STDOUT
from codegen_ll.system.guard import check_outputs

_COMMANDS = (
    translate, cc, evaluate, preprocess, corpus, csmith, pack, train, finetune, export, status,
    roundtrip, embed, similar, classify, devmap, recover, doctor,
)  # fmt: skip


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codegen-ll",
        description="Translates C to LLVM IR with a Transformer.",
        epilog="example: codegen-ll translate examples/sort.c -o sort.ll",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in _COMMANDS:
        summary, _, example = (module.__doc__ or "").partition("\n\n")
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(
            name, help=summary, description=summary, epilog=example, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _run(arguments: argparse.Namespace) -> int:
    outputs, inputs = options.paths_in(arguments)
    check_outputs(outputs, inputs)
    # An output that goes to stdout has it to itself, so that it can be parsed.
    with (
        tolerant_streams(),
        unwinding_on_signals(),
        redirect_stdout(sys.stderr if STDOUT in outputs else sys.stdout),
    ):
        return int(arguments.run(arguments))


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[:1] == ["cc"] and words[1:] and words[1] not in cc.OWN_OPTIONS:
        return exit_status(lambda: cc.drive(words[1:]))  # a compiler's flags are not for argparse
    parsed = _parser().parse_args(words, argparse.Namespace(words=words))
    return exit_status(lambda: _run(parsed))
