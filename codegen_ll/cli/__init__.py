"""The `codegen-ll` command. Each subcommand is a module with `add_arguments` and `run`.

A module imports what is heavy inside `run`, so that `--help` is quick and training needs no LLVM.
"""

import argparse
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module

from codegen_ll import __version__
from codegen_ll.cli import cc
from codegen_ll.cli.exits import exit_status, tolerant_streams, unwinding_on_signals
from codegen_ll.system.process import keep_freed_memory, tune_for_translating

_COMMANDS = (
    "translate", "cc", "evaluate", "compare", "explain", "pairs", "preprocess", "corpus", "csmith",
    "pack", "train", "finetune", "drill", "export", "status", "roundtrip", "embed", "similar",
    "classify", "devmap", "recover", "decompile", "doctor",
)  # fmt: skip


def _parser(names: Sequence[str] = _COMMANDS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="codegen-ll",
        description="Translates C to LLVM IR with a Transformer.",
        epilog="example: codegen-ll translate examples/sort.c -o sort.ll",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in names:
        module = import_module(f"{__name__}.{name}")
        summary, _, example = (module.__doc__ or "").partition("\n\n")
        command = commands.add_parser(
            name, help=summary, description=summary, epilog=example, allow_abbrev=False
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _run(arguments: argparse.Namespace) -> int:
    from codegen_ll.cli.options import paths_in
    from codegen_ll.system.files import STDOUT
    from codegen_ll.system.guard import check_outputs

    outputs, inputs = paths_in(arguments)
    check_outputs(outputs, inputs)
    # If an output file goes to stdout, messages go to stderr, so that the output can be parsed.
    with (
        tolerant_streams(),
        unwinding_on_signals(),
        redirect_stdout(sys.stderr if STDOUT in outputs else sys.stdout),
    ):
        return int(arguments.run(arguments))


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    keep_freed_memory()
    if words[:1] in (["translate"], ["cc"], ["evaluate"]):
        tune_for_translating()
    if words[:1] == ["cc"] and words[1:] and words[1] not in cc.OWN_OPTIONS:
        with unwinding_on_signals():  # A compiler's flags are not for argparse.
            return exit_status(lambda: cc.drive(words[1:]))
    # Only the command that is named is imported, as a build starts `cc` thousands of times.
    named = [name for name in words[:1] if name in _COMMANDS]
    parsed = _parser(named or _COMMANDS).parse_args(words, argparse.Namespace(words=words))
    return exit_status(lambda: _run(parsed))
