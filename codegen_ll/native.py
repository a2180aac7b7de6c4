"""Clang and LLVM. This is the only module that imports the extension."""

import codecs
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING

from codegen_ll.data.schema import Column, Schema
from codegen_ll.levels import Level, check_level
from codegen_ll.system.errors import CompileError, InputError

if TYPE_CHECKING:
    from codegen_ll.data.graphs import FunctionGraph

try:
    from codegen_ll import _native
except ImportError as error:
    raise InputError(f"this needs the LLVM 19 extension, which `./run` builds ({error})") from error

Comparison = _native.Comparison
Detail = _native.Detail
Function = _native.Function
Machines = _native.Machines
Outline = _native.Outline
Unit = _native.Unit
Rendering = _native.Rendering
ForeignModule = _native.ForeignModule
DRAFT_NAME = _native.DRAFT_NAME
InvalidProgram = _native.InvalidProgram
Unsupported = _native.Unsupported
LLVM_VERSION = _native.LLVM_VERSION
SCHEMA = Schema(
    tuple(_native.OPERATIONS),
    tuple(Column(*column) for column in _native.TOKEN_COLUMNS),
    tuple(Column(*column) for column in _native.STATE_COLUMNS),
    _native.TOKEN_KINDS,
)
# A self-contained wheel has Clang's own headers, and no clang program.
_BUNDLED = Path(__file__).with_name("clang")
RESOURCES = _BUNDLED if _BUNDLED.is_dir() else Path(_native.CLANG_RESOURCE_DIR)
CLANG_PATH = next(filter(None, map(shutil.which, (_native.CLANG_PATH, "clang-19"))), None)

LARGEST_FILE = 256 << 20
CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".C", ".hpp", ".ii")
_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: 32,
    codecs.BOM_UTF32_BE: 32,
    codecs.BOM_UTF16_LE: 16,
    codecs.BOM_UTF16_BE: 16,
}
_COMMENT = re.compile(rb"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_SIGNS_OF_CPP = re.compile(
    rb"^\s*(#\s*include\s*<(\w+|bits/stdc\+\+\.h)>|using namespace "
    rb"|template\s*<|namespace \w+|class \w+\s*[:{])|\bstd::",
    re.MULTILINE,
)
_NATIVE_LEVELS: dict[Level, _native.Level] = {
    0: _native.Level.O0,
    "ssa": _native.Level.SSA,
    1: _native.Level.O1,
}
_FLAGS_OF_LEVEL: dict[Level, list[str]] = {
    0: ["-O0"],
    "ssa": ["-O0", "-Xclang", "-disable-O0-optnone"],
    1: ["-O1"],
}

Body = Sequence[tuple[int, bytes]] | str | ForeignModule
"""A candidate: words of the compact representation, text, or a module that holds the function."""


@dataclass(frozen=True)
class CFile:
    path: Path
    flags: Sequence[str] = ()
    """Flags for Clang's driver or, if the first is `-cc1`, a whole front-end command line."""
    text: bytes | None = None
    """The file's contents, where they are not to be read from `path`."""
    with_unused: bool = True
    """Whether to keep static functions that nothing calls. Clang would drop them."""
    problem: str = ""
    """An error that is known before compiling, such as an unsupported flag. `read` raises it."""

    @property
    def is_job(self) -> bool:
        """Whether the flags are a whole front-end command line."""
        return "-cc1" in self.flags[:1]

    @property
    def size(self) -> int:
        """In bytes; 0 for a file that is not there."""
        if self.text is not None:
            return len(self.text)
        return self.path.stat().st_size if self.path.is_file() else 0

    def read(self) -> bytes:
        if self.problem:
            raise CompileError(f"{self.path}: error: {self.problem}")
        text = self.text
        try:
            if text is None and self.size <= LARGEST_FILE:
                with self.path.open("rb") as file:  # a pipe or a device has no size
                    text = file.read(self.size or LARGEST_FILE + 1)
        except OSError as error:
            raise CompileError(f"{self.path}: {error.strerror}") from error
        if text is None or len(text) > LARGEST_FILE:
            raise CompileError(f"{self.path}: error: more than {LARGEST_FILE >> 20} MiB")
        bits = next((bits for mark, bits in _WIDE_MARKS.items() if text.startswith(mark)), None)
        if bits or (len(text) > 4 and not (any(text[:64:2]) and any(text[1:64:2]))):
            raise CompileError(
                f"{self.path}: error: the file is UTF-{bits or 16}; save it as UTF-8"
            )
        return text


def _encoded(words: Sequence[str]) -> list[bytes]:
    return [*map(os.fsencode, words)]


def _decoded(words: Sequence[bytes]) -> list[str]:
    return [*map(os.fsdecode, words)]


def _input(path: Path, text: bytes, flags: Sequence[str], located: bool = False) -> _native.Input:
    everything = ["-resource-dir", str(RESOURCES), *flags]
    return _native.Input(os.fsencode(path), text, _encoded(everything), located)


@contextmanager
def _diagnosed(advice: Callable[[], str] = str) -> Iterator[None]:
    try:
        yield
    except _native.CompileError as error:
        raise CompileError(advice() + str(error).rstrip()) from None


def _c_flags(file: CFile, level: Level) -> list[str]:
    return ["-std=gnu17", *_FLAGS_OF_LEVEL[level], *file.flags]


def compile_c(file: CFile, level: Level = 0, *, for_training: bool = False) -> Unit:
    """Runs Clang's front end. For training, it also notes the token behind each instruction."""
    native_level = _NATIVE_LEVELS[check_level(level)]
    if file.is_job:
        job = _native.Input(os.fsencode(file.path), file.read(), _encoded(file.flags), False)
        with _diagnosed():
            return _native.compile(job, native_level, file.with_unused)
    text, is_cpp = file.read(), f"{file.path}: error: this is C++, and only C is translated"
    if file.path.suffix in CPP_SUFFIXES:
        raise CompileError(f"{is_cpp}; a C file's name ends in .c, not {file.path.suffix}")
    language = "cpp-output" if file.path.suffix == ".i" else "c"
    flags = ["-fno-discard-value-names", *_c_flags(file, level), "-x", language]
    with _diagnosed(lambda: f"{is_cpp}\n" if _SIGNS_OF_CPP.search(_COMMENT.sub(b"", text)) else ""):
        return _native.compile(
            _input(file.path, text, flags, for_training), native_level, file.with_unused
        )


def record_dependencies() -> None:
    """From now on, this process notes each path at which Clang looks for a file."""
    _native.record_dependencies()


def take_dependencies() -> list[Path]:
    """The paths noted since the last call. A process reports each path once."""
    return [*map(Path, _decoded(_native.take_dependencies()))]


def precompile(header: CFile, output: Path) -> None:
    with _diagnosed():
        _native.precompile(_input(header.path, header.read(), header.flags), os.fsencode(output))


def _graphs(found: "Sequence[_native._Graph]", path: Path) -> "list[FunctionGraph]":
    # This imports numpy, which `cc` does not need in order to link.
    from codegen_ll.data.graphs import FunctionGraph, Graph

    return [
        FunctionGraph(name, file or str(path), line, Graph(text.splitlines(), sizes, jumps), digest)
        for name, file, line, text, sizes, jumps, digest in found
    ]


def graphs_of_source(file: CFile, raw_registers: bool = False) -> "list[FunctionGraph]":
    """A graph for each function. The file's flags must set the language and the level."""
    flags = ["-fdebug-compilation-dir=.", *file.flags]
    with _diagnosed():
        source = _input(file.path, file.read(), flags, located=True)
        return _graphs(_native.graphs_of_source(source, raw_registers), file.path)


def text_of_source(file: CFile) -> str:
    """What `clang -S -emit-llvm` prints. The file's flags must set the language and the level."""
    with _diagnosed():
        return _native.text_of_source(_input(file.path, file.read(), file.flags))


def graphs_of_ir(file: CFile, raw_registers: bool = False) -> "list[FunctionGraph]":
    contents = file.read().removeprefix(codecs.BOM_UTF8)
    with _diagnosed(lambda: f"{file.path}: error: {why_unreadable(contents)}\n"):
        return _graphs(
            _native.graphs_of_ir(os.fsencode(file.path), contents, raw_registers), file.path
        )


def text_of_ir(file: CFile) -> str:
    """A .ll or .bc file as LLVM prints it."""
    graphs_of_ir(file)  # This refuses a module that does not parse or verify.
    with NamedTemporaryFile(suffix=".ll") as copy:  # Clang reads IR only from disk.
        copy.write(file.read().removeprefix(codecs.BOM_UTF8))
        copy.flush()
        flags = ["-O0", "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names", "-x", "ir"]
        return text_of_source(CFile(Path(copy.name), flags))


def why_unreadable(ir: bytes) -> str:
    """The message for IR that LLVM refused. It says so if the IR is from a newer LLVM."""
    maker = re.search(rb"(?:clang version |LLVM ?)(\d+)\.\d", ir)
    spellings = rb"\b(captures\(|samesign |dead_on_return|ptrtoaddr |nocreateundeforpoison)"
    if re.search(spellings, ir) or (maker and int(maker[1]) > int(LLVM_VERSION.split(".")[0])):
        return f"this IR is from a newer LLVM than {LLVM_VERSION}, which cannot read it"
    return f"LLVM {LLVM_VERSION} cannot read this IR"


def try_compiling(file: CFile, level: Level = 0) -> Unit | CompileError:
    try:
        return compile_c(file, level)
    except CompileError as error:
        return error


def preprocess_c(file: CFile, level: Level = 0) -> bytes:
    with _diagnosed():
        flags = [*_c_flags(file, level), "-x", "c"]
        return _native.preprocess(_input(file.path, file.read(), flags))


def outline_c(preprocessed: CFile) -> Outline:
    """Finds the declarations of a file without line markers, and what each one needs."""
    with _diagnosed():
        flags = [*_c_flags(preprocessed, 0), "-x", "cpp-output"]
        return Outline(_input(preprocessed.path, preprocessed.read(), flags))


def syntax_of(preprocessed: CFile) -> list[tuple[str, int, int, int, str, str, str, str, bool]]:
    """The syntax tree of the file's last function, as csrc/frontend/syntax.h describes it."""
    with _diagnosed():
        flags = [*_c_flags(preprocessed, 0), "-x", "cpp-output"]
        return _native.syntax_of(_input(preprocessed.path, preprocessed.read(), flags))


@dataclass(frozen=True)
class Flag:
    """A command-line option or input file, as parsed by Clang's option table."""

    name: str
    """The canonical name, such as `-std=` for `--std c99`; or `<input>` or `<unknown>`."""
    values: list[str]
    groups: list[str]
    """The option's groups in Clang's Options.td, such as `<f group>`."""
    words: list[str]
    """The canonical spelling."""
    written: str
    is_for_linker: bool


def parse_flags(arguments: Sequence[str], *, for_front_end: bool = False) -> list[Flag]:
    """Parses the flags of `clang` or, with `for_front_end`, those of `clang -cc1`."""
    with _diagnosed():
        parsed = _native.parse_flags(_encoded(arguments), for_front_end)
    return [
        Flag(name, _decoded(values), groups, _decoded(words), os.fsdecode(written), is_for_linker)
        for name, values, groups, words, written, is_for_linker in parsed
    ]


def expand_response_files(arguments: Sequence[str], directory: Path) -> list[str]:
    """Replaces each `@file` by its words. One that does not exist stays as it is."""
    with _diagnosed():
        return _decoded(_native.expand_response_files(_encoded(arguments), os.fsencode(directory)))


def run_driver(
    clang: str,
    arguments: Sequence[str],
    approve: Callable[[list[str], list[str]], None],
    execute: Callable[[list[str]], int],
) -> int:
    """Does what the program `clang` does, but has `execute` run each `-cc1` or `-cc1as` command.

    `approve` sees the command and the outputs of every job before any runs.
    """
    return _native.run_driver(
        os.fsencode(os.path.realpath(clang)),
        _encoded(arguments),
        lambda command, outputs: approve(_decoded(command), _decoded(outputs)),
        lambda command: execute(_decoded(command)),
    )


def lex_c(text: bytes) -> list[tuple[str, bytes]]:
    """Clang's kind and the exact text of each token, without preprocessing."""
    return _native.lex_c(text)


def lex_ir(text: str) -> list[tuple[str, str]]:
    """LLLexer's kind and the exact text of each token."""
    try:
        return [(kind, spelling.decode()) for kind, spelling in _native.lex_ir(text)]
    except ValueError as error:
        raise InputError(str(error)) from None


def length_of(function: Function) -> int:
    """The number of LLLexer tokens in the reference, as Clang prints it."""
    return _native.count_ir_tokens(function.reference(Rendering.AS_CLANG))


def verify_ir(text: str) -> str:
    """What LLVM's parser and verifier find wrong with a module; empty if nothing."""
    return _native.verify_ir(text)


def compile_ir(text: str) -> str:
    """What keeps a module from compiling to an object file; empty if nothing."""
    return _native.compile_ir(text)
