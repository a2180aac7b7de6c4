"""Translate C files to LLVM IR.

example: codegen-ll translate examples/sort.c -o sort.ll
"""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any

from codegen_ll.cli import options, progress
from codegen_ll.cli.exits import BAD_INPUT
from codegen_ll.levels import counts_by_level
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.system.files import STDOUT, write_json, write_text
from codegen_ll.system.guard import IR, check_outputs

if TYPE_CHECKING:
    from codegen_ll.translation import Mode, Translation

_STDIN = Path("-")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files", nargs="*", type=Path, metavar="FILE.c", help="- or none: C on stdin"
    )
    parser.add_argument(
        "-o",
        dest="output",
        default="-",
        metavar="OUT.ll|DIR",
        help="a folder for several files (default: -, stdout)",
    )
    options.add_compiler_flags(parser, default_level=None)
    options.add_model(parser)
    options.add_step_down(parser)
    options.add_jobs(parser)
    parser.add_argument(
        "--device", choices=("cpu", "cuda"), default="cpu", help="default: %(default)s"
    )
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument(
        "--fallback",
        choices=("clang",),
        help="use Clang's body, marked, where the model's is not exact",
    )
    modes.add_argument(
        "--unchecked", action="store_true", help="write the model's best guess for every function"
    )
    parser.add_argument(
        "--accept", choices=("tested",), help="also take a body that behaves as Clang's does"
    )
    parser.add_argument(
        "--report",
        type=options.output_file,
        metavar="FILE.json",
        help="say who wrote each function, and at which level",
    )


def _names(files: list[Path]) -> list[Path]:
    """The outputs' names. If two clash, each keeps its path relative to their common folder."""
    if len({file.stem for file in files}) == len(files):
        return [Path(f"{file.stem}.ll") for file in files]
    folders = [Path(os.path.realpath(file.parent)) for file in files]
    common = os.path.commonpath(folders)
    return [
        folder.relative_to(common) / f"{file.stem}.ll"
        for folder, file in zip(folders, files, strict=True)
    ]


def _destinations(files: list[Path], output: str) -> list[Path]:
    path = STDOUT if output == "-" else Path(output)
    if path == STDOUT and len(files) > 1:
        raise InputError("several files need a folder to go to: -o DIR")
    if not (len(files) > 1 or path.is_dir() or output.endswith("/")):
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        return [path]
    if path.is_file() or (path.suffix in (".ll", ".c") and not path.is_dir()):
        raise InputError(f"{path} is not a folder; each file makes a module of its own")
    paths = [path / name for name in _names(files)]
    destination, count = Counter(paths).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} of the files would be written to {destination}; translate them separately"
        )
    return paths


def _read_stdin() -> bytes:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("give a C file, or C on stdin")
    return sys.stdin.buffer.read()


def _print_summary(translation: "Translation", by_level: bool) -> None:
    from codegen_ll.translation import Author, Check, Mode

    for function in translation.functions:
        if function.author is Author.NOBODY:
            print(
                f"{function.file}:{function.line}: {function.name} is left as a declaration",
                file=sys.stderr,
            )
            print(indent(function.problem, "    "), file=sys.stderr)
    if translation.problem:
        print(
            f"{translation.path}: the module does not verify: {translation.problem.rstrip()}",
            file=sys.stderr,
        )
    authors = Counter(function.author for function in translation.functions)
    checks = Counter(one.check for one in translation.functions if one.author is Author.MODEL)
    names = {Check.EXACT: "exact", Check.TESTED: "only tested", Check.NONE: "unchecked"}
    summary = f"the model wrote {authors[Author.MODEL]} of {authors.total()} functions"
    if checks:
        summary += f" ({', '.join(f'{count} {names[check]}' for check, count in checks.items())})"
    if checks and by_level:
        summary += f": {counts_by_level(translation.levels)}"
    if translation.mode is Mode.FALLBACK or authors[Author.CLANG]:
        summary += f"; Clang wrote {authors[Author.CLANG]}"
    print(f"{translation.path}: {summary}", file=sys.stderr)


def _write(
    results: "Iterable[tuple[Path, Path, Translation | CompileError]]",
    mode: "Mode",
    report_file: Path | None,
    by_level: bool,
) -> int:
    """Takes each file with its output and its outcome. Returns the exit status."""
    status = 0
    report: list[dict[str, Any]] = []
    for path, output, outcome in results:
        progress.erase()
        if isinstance(outcome, CompileError):
            print(outcome, file=sys.stderr)
            report.append({"file": str(path), "error": str(outcome), "functions": []})
            status = BAD_INPUT
            continue
        if output == STDOUT:
            sys.stdout.write(outcome.ir)
        else:
            output.parent.mkdir(parents=True, exist_ok=True)
            write_text(output, outcome.ir)
        _print_summary(outcome, by_level)
        if report_file:
            functions = [*map(asdict, outcome.functions)]
            report.append({"file": str(path), "error": outcome.problem, "functions": functions})
        status = max(status, int(not outcome.ok))
    if report_file:
        write_json(report_file, {"mode": mode, "files": report})
    return status


def run(arguments: Namespace) -> int:
    given = arguments.files or [_STDIN]
    paths = [Path("stdin.c") if path == _STDIN else path for path in given]
    outputs = _destinations(paths, arguments.output)
    check_outputs(outputs, given, IR)
    if arguments.report:
        check_outputs([*outputs, arguments.report], given, None)
    texts = [_read_stdin() if path == _STDIN else None for path in given]
    from codegen_ll.translation import CFile, Mode, Translator

    mode = (
        Mode.UNCHECKED
        if arguments.unchecked
        else Mode.FALLBACK
        if arguments.fallback
        else Mode.CHECKED
    )
    translator = Translator(
        arguments.model,
        level=arguments.level,
        beam=arguments.beam,
        accept_tested=bool(arguments.accept),
        device=arguments.device,
        step_down=arguments.step_down,
        lower_models=arguments.lower_models,
    )
    files = (CFile(path, arguments.flags, text) for path, text in zip(paths, texts, strict=True))
    with progress.counting_functions() as count:
        outcomes = translator.translate_all(files, mode, arguments.jobs, count)
        results = zip(paths, outputs, outcomes, strict=True)
        return _write(results, mode, arguments.report, arguments.step_down)
