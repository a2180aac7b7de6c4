"""Reads a file in any language that the embedding model takes, and gives its functions' graphs."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from codegen_ll import LEVELS, native
from codegen_ll.data.graphs import FunctionGraph
from codegen_ll.embedding.variables import graphs_with_variables
from codegen_ll.native import CFile
from codegen_ll.system.errors import CompileError, InputError

if TYPE_CHECKING:
    from codegen_ll.embedding.java.jdk import Jdk

IR_SUFFIXES = (".ll", ".bc")
JAVA_SUFFIXES = (".java", ".class", ".jar")
LANGUAGES = {".c": "c", ".h": "c", ".i": "cpp-output", ".cl": "cl"} | dict.fromkeys(
    native.CPP_SUFFIXES, "c++"
)
SUFFIXES = tuple(
    suffix for suffix in (*LANGUAGES, *IR_SUFFIXES, *JAVA_SUFFIXES) if suffix not in (".h", ".hpp")
)
_STANDARDS = {"c++": "gnu++17", "cl": "CL1.2"}
# C++ still inlines what is declared `inline`, or a loop over a vector would be nothing but calls.
_NO_INLINING = {"c++": "-fno-inline-functions"}
_COMMENT, _INCLUDE = rb"//(?:\\\r?\n|[^\n])*+|/\*.*?\*/", rb"#[ \t]*include[ \t]*<([^>\n]+)>"
_IN_PREAMBLE = re.compile(rb"\s*+(?:%b|%b)" % (_COMMENT, _INCLUDE), re.DOTALL)


def _preamble(text: bytes) -> tuple[list[bytes], int]:
    """The system headers that a file begins with, and where they end."""
    headers, end, place = [], 0, 0
    while found := _IN_PREAMBLE.match(text, place):
        place = found.end()
        if found[1]:
            headers.append(found[1])
            end = place
    return headers, end


def _check_level(level: str) -> None:
    if level not in LEVELS:
        raise InputError(f"the level is one of {', '.join(LEVELS)}, not {level!r}")


@dataclass
class Reader:
    scratch: Path
    """For precompiled headers and class files. Processes may share it."""
    raw_registers: bool = False
    inlines: bool = True
    """If not, a graph shows a function's own body, so a wrapper does not look like its callee."""
    variables: bool = False
    """Whether graphs show the names of local variables."""
    _met: set[str] = field(default_factory=set)
    _jdk: "Jdk | None" = None

    def _with_headers_precompiled(self, file: CFile, language: str) -> CFile:
        """Precompiles the leading system headers once a second file begins with the same ones."""
        text = file.read()
        headers, end = _preamble(text)
        # With -I, such a header may be the user's own, whose functions are to be embedded.
        if (
            not headers
            or language not in ("c", "c++")
            or any(flag.startswith(("-I", "-include")) for flag in file.flags)
        ):
            return replace(file, text=text)
        key = hashlib.sha256(ascii((headers, language, list(file.flags))).encode()).hexdigest()
        compiled = self.scratch / f"{key}.pch"
        if key not in self._met:
            self._met.add(key)
            return replace(file, text=text)
        if not compiled.exists():
            header = b"".join(b"#include <%b>\n" % name for name in headers)
            flags = [*file.flags, "-fpch-instantiate-templates", "-x", f"{language}-header"]
            try:
                native.precompile(CFile(Path("/dev/null"), flags, header), compiled)
            except CompileError:  # the file itself gives the better message
                return replace(file, text=text)
        flags = [*file.flags, "-Xclang", "-fno-validate-pch", "-include-pch", str(compiled)]
        return CFile(file.path, flags, b"\n" * text.count(b"\n", 0, end) + text[end:])

    def _read_java(self, file: CFile, level: str) -> list[FunctionGraph]:
        # Imported here so that reading C does not wait for them.
        from codegen_ll.embedding.java.graphs import graphs_of_class
        from codegen_ll.embedding.java.jdk import Jdk

        _check_level(level)
        self._jdk = self._jdk or Jdk(self.scratch)
        return [
            graph
            for owner in self._jdk.classes(file)
            for graph in graphs_of_class(
                owner,
                file.path,
                level,
                self.raw_registers,
                self.scratch,
                self.inlines,
                self.variables,
            )
        ]

    def read(self, file: CFile, level: str, language: str | None = None) -> list[FunctionGraph]:
        """IR is taken as it is, whatever the level."""
        if file.path.suffix in JAVA_SUFFIXES:
            return self._read_java(file, level)
        if file.path.suffix in IR_SUFFIXES:
            if self.variables:
                return graphs_with_variables(native.text_of_ir(file), file.path, self.raw_registers)
            return native.graphs_of_ir(file, self.raw_registers)
        file = self.for_clang(file, level, language)
        if self.variables:
            module = native.text_of_source(
                replace(file, flags=["-fno-discard-value-names", *file.flags])
            )
            return graphs_with_variables(module, file.path, self.raw_registers, file.read())
        return native.graphs_of_source(file, self.raw_registers)

    def for_clang(self, file: CFile, level: str, language: str | None = None) -> CFile:
        _check_level(level)
        language = language or LANGUAGES.get(file.path.suffix)
        if not language:
            raise CompileError(
                f"{file.path}: error: the name must end in one of {' '.join(SUFFIXES)}"
            )
        # One -std serves a mixed project: it goes to the files of its own language.
        own = [
            flag
            for flag in file.flags
            if not flag.startswith("-std=") or ("++" in flag) == (language == "c++")
        ]
        file = replace(
            file,
            flags=[
                f"-std={_STANDARDS.get(language, 'gnu17')}",
                f"-O{level}",
                "-fno-spell-checking",
                *([] if self.inlines else [_NO_INLINING.get(language, "-fno-inline")]),
                *own,
            ],
        )
        file = self._with_headers_precompiled(file, language)
        return replace(file, flags=[*file.flags, "-x", language])
