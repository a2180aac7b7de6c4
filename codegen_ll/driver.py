"""A C compiler's command line. The model writes what it can, and Clang does the rest."""

import json
import shlex
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from codegen_ll import native
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.system.files import reading

_WITH_VALUE = {
    "-o", "-x", "-I", "-D", "-U", "-L", "-l", "-T", "-u", "-z", "-MF", "-MT", "-MQ", "-include",
    "-imacros", "-isystem", "-iquote", "-idirafter", "-isysroot", "--sysroot", "-Xlinker",
    "-Xassembler", "--param",
}  # fmt: skip
_NO_CODE = {"-E", "-M", "-MM", "-fsyntax-only", "-###"}
# These change what the front end means by a file, so the reference is made with them.
_FRONT_END = (
    "-I", "-D", "-U", "-i", "-f", "-m", "-std=", "--sysroot", "-ansi", "-pthread", "-nostdinc",
    "-Wp,-D", "-Wp,-U",
)  # fmt: skip
# These make Clang add code of its own to a function, or code for another machine.
_REFUSED = (
    "-fsanitize", "-fprofile", "-fcoverage", "--coverage", "-fopenmp", "-fblocks", "-fplugin",
    "-fpass-plugin", "-Xclang", "-m32", "-m16", "-mx32", "-target", "--target",
)  # fmt: skip

# Clang would warn of what this driver has done to the command line, and -Werror would then fail.
_QUIET = ("-Wno-unused-command-line-argument", "-Wno-override-module")

Option = list[str]


def _options(arguments: Sequence[str]) -> Iterator[Option]:
    remaining = iter(arguments)
    for argument in remaining:
        if argument.startswith("@"):
            yield from _options(shlex.split(Path(argument[1:]).read_text()))
        elif argument.startswith("-x") and len(argument) > 2:
            yield ["-x", argument[2:]]
        else:
            yield [argument, next(remaining, "")] if argument in _WITH_VALUE else [argument]


@dataclass
class CommandLine:
    options: list[Option] = field(default_factory=list)
    c_files: list[int] = field(default_factory=list)
    """Their places among the options."""

    @classmethod
    def parse(cls, arguments: Sequence[str]) -> "CommandLine":
        line, language = cls(), "none"
        for option in _options(arguments):
            name = option[0]
            is_input = name == "-" or not name.startswith("-")
            if name.startswith(_REFUSED):
                raise InputError(f"cc does not support {name}")
            if name == "-x":
                language = option[1]
            elif is_input and (
                language == "c" or (language == "none" and name.endswith((".c", ".i")))
            ):
                line.c_files.append(len(line.options))
                option = ["-x", "cpp-output" if name.endswith(".i") else "c", name, "-x", language]
            line.options.append(option)
        return line

    def words(self, *prefixes: str) -> list[str]:
        return [
            word for option in self.options if option[0].startswith(prefixes) for word in option
        ]


def clang_program() -> str:
    if not native.CLANG_PATH:
        raise InputError("cc needs the program clang-19 on the PATH, to make objects and to link")
    return native.CLANG_PATH


def _clang(arguments: Sequence[str], text: bytes | None = None) -> int:
    return subprocess.run([clang_program(), *arguments, *_QUIET], input=text).returncode


def compile_and_link(arguments: Sequence[str], model: str | None, tally: Path | None) -> int:
    line = CommandLine.parse(arguments)
    if not line.c_files or any(option[0] in _NO_CODE for option in line.options):
        return _clang(arguments)
    names = [line.options[place][2] for place in line.c_files]
    text = sys.stdin.buffer.read() if "-" in names else None
    from codegen_ll.translation import Author, Mode, Translator

    flags = line.words(*_FRONT_END)
    files = [
        native.CFile(Path(name), flags, text if name == "-" else None, with_unused=False)
        for name in names
    ]
    outcomes = list(Translator(model).translate_all(files, Mode.FALLBACK))
    for outcome in outcomes:
        if isinstance(outcome, CompileError) and outcome.is_past_a_limit:
            raise outcome
    # Clang itself gives the diagnostics that build scripts probe for, and writes -MD's file.
    if status := _clang([*line.words(""), "-fsyntax-only"], text):
        return status
    authors: Counter[str] = Counter()
    with TemporaryDirectory(prefix="codegen-ll-") as scratch:
        for place, outcome in zip(line.c_files, outcomes, strict=True):
            if isinstance(outcome, CompileError):
                raise outcome
            authors.update(function.author for function in outcome.functions)
            module = Path(
                scratch, str(place), f"{outcome.path.stem}.ll"
            )  # Clang names its output after it
            module.parent.mkdir()
            module.write_text(outcome.ir, encoding="utf-8")
            line.options[place][1:3] = ["ir", str(module)]
        # Without -O, so that what the model wrote is what runs.
        status = _clang(
            [
                word
                for option in line.options
                if not option[0].startswith(("-O", "-M"))
                for word in option
            ]
        )
    if tally and not status:
        with tally.open("a") as record:
            record.write(
                json.dumps(
                    {"files": names, "model": authors[Author.MODEL], "clang": authors[Author.CLANG]}
                )
                + "\n"
            )
    return status


def total(tally: Path) -> str:
    lines = tally.read_bytes().splitlines()
    with reading(str(tally)):
        records = [*map(json.loads, lines)]
        model, clang = (sum(record[author] for record in records) for author in ("model", "clang"))
    share = 100 * model / max(model + clang, 1)
    return (
        f"the model wrote {model} of {model + clang} functions ({share:.1f}%); Clang wrote {clang}"
    )
