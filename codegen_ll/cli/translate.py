"""Translate C files to LLVM IR.

example: codegen-ll translate examples/sort.c -o sort.ll
"""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any

from codegen_ll.cli import options
from codegen_ll.cli.exits import BAD_INPUT
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.system.files import write_json, write_text

if TYPE_CHECKING:
    from codegen_ll.translation import Translation


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE.c", help="default: C on stdin")
    parser.add_argument(
        "-o",
        dest="output",
        metavar="OUT.ll|DIR",
        help="a folder for several files (default: stdout)",
    )
    options.add_compiler_flags(parser, default_level=None)
    options.add_model(parser)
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
        help="say who wrote each function",
    )


def _names(files: list[Path]) -> list[Path]:
    """Where base names clash, all keep their paths below the folder that they have in common."""
    if len({file.stem for file in files}) == len(files):
        return [Path(f"{file.stem}.ll") for file in files]
    folders = [file.parent.resolve() for file in files]
    common = os.path.commonpath(folders)
    return [
        folder.relative_to(common) / f"{file.stem}.ll"
        for folder, file in zip(folders, files, strict=True)
    ]


def _destinations(files: list[Path], output: str | None) -> list[Path | None]:
    if output is None:
        if len(files) > 1:
            raise InputError("several files need a folder to go to: -o DIR")
        return [None]
    path = Path(output)
    into_folder = len(files) > 1 or path.is_dir() or output.endswith("/")
    if into_folder and (path.is_file() or (path.suffix == ".ll" and not path.is_dir())):
        raise InputError(f"{path} is not a folder; each file makes a module of its own")
    paths = [path / name for name in _names(files)] if into_folder else [path]
    destination, count = Counter(paths).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} of the files would be written to {destination}; translate them apart"
        )
    for folder in {one.parent for one in paths if into_folder}:
        folder.mkdir(parents=True, exist_ok=True)
    return [*paths]


def _refuse_overwriting(files: list[Path], outputs: list[Path | None]) -> None:
    sources = {file.resolve() for file in files}
    for output in filter(None, outputs):
        if output.resolve() in sources or output.suffix in (".c", ".h"):
            raise InputError(f"{output} is the name of a C source; choose another to write to")


def _tell(translation: "Translation") -> None:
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
    if translation.mode is Mode.FALLBACK:
        summary += f"; Clang wrote {authors[Author.CLANG]}"
    print(f"{translation.path}: {summary}", file=sys.stderr)


def run(arguments: Namespace) -> int:
    if not arguments.files and sys.stdin.isatty():
        raise InputError("give a C file, or C on stdin")
    paths = arguments.files or [Path("stdin.c")]
    outputs = _destinations(paths, arguments.output)
    _refuse_overwriting(paths, [*outputs, arguments.report])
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
    )
    text = None if arguments.files else sys.stdin.buffer.read()
    outcomes = translator.translate_all(
        (CFile(path, arguments.flags, text) for path in paths), mode, arguments.jobs
    )
    status = 0
    report: list[dict[str, Any]] = []
    for path, output, outcome in zip(paths, outputs, outcomes, strict=True):
        if isinstance(outcome, CompileError):
            print(outcome, file=sys.stderr)
            report.append({"file": str(path), "error": str(outcome), "functions": []})
            status = BAD_INPUT
            continue
        if output:
            write_text(output, outcome.ir)
        else:
            sys.stdout.write(outcome.ir)
        _tell(outcome)
        if arguments.report:
            functions = [*map(asdict, outcome.functions)]
            report.append({"file": str(path), "error": outcome.problem, "functions": functions})
        status = max(status, int(not outcome.ok))
    if arguments.report:
        write_json(arguments.report, {"mode": mode, "files": report})
    return status
