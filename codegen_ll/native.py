"""Clang and LLVM. This is the only module that imports the extension."""

import codecs
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from codegen_ll.errors import CompileError, InputError

try:
    from codegen_ll import _native
except ImportError as error:
    raise InputError(f"this needs the LLVM 19 extension, which `./run` builds ({error})") from error

Function = _native.Function
Machine = _native.Machine
Unit = _native.Unit
Rendering = _native.Rendering
ForeignModule = _native.ForeignModule
DRAFT_NAME = _native.DRAFT_NAME
InvalidProgram = _native.InvalidProgram
Unsupported = _native.Unsupported
LLVM_VERSION = _native.LLVM_VERSION
CLANG_PATH = _native.CLANG_PATH
OPERATIONS = _native.OPERATIONS

Body = Sequence[tuple[int, bytes]] | str | ForeignModule
"""A candidate: words of the compact representation, text, or a module that holds the function."""


@dataclass(frozen=True)
class CFile:
    path: Path
    flags: Sequence[str] = ()
    text: bytes | None = None
    """The file's contents, where they are not to be read from `path`."""
    with_unused: bool = True
    """Whether static functions that nothing calls are kept, as Clang does not keep them."""


def _input(file: CFile, level: int, locate_tokens: bool) -> _native.Input:
    try:
        text = file.path.read_bytes() if file.text is None else file.text
    except OSError as error:
        raise CompileError(f"{file.path}: {error.strerror}") from error
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise CompileError(f"{file.path}: error: the file is UTF-16; save it as UTF-8")
    flags = [os.fsencode(flag) for flag in file.flags]
    return _native.Input(
        os.fsencode(file.path), text, flags, level, locate_tokens, file.with_unused
    )


def compile_c(file: CFile, level: int = 0, *, for_training: bool = False) -> Unit:
    """Runs Clang's front end. For training, it also notes the token behind each instruction."""
    try:
        return _native.compile(_input(file, level, for_training))
    except _native.CompileError as error:
        raise CompileError(str(error).rstrip()) from None


def preprocess_c(file: CFile) -> bytes:
    try:
        return _native.preprocess(_input(file, 0, False))
    except _native.CompileError as error:
        raise CompileError(str(error).rstrip()) from None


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
    """LLLexer's tokens in the reference, as Clang prints it."""
    return _native.count_ir_tokens(function.reference(Rendering.AS_CLANG))


def verify_ir(text: str) -> str:
    """What LLVM's parser and verifier find wrong with a module; empty if nothing."""
    return _native.verify_ir(text)


def compile_ir(text: str) -> str:
    """What keeps a module from compiling to an object file; empty if nothing."""
    return _native.compile_ir(text)
