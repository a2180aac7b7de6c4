"""Shows the names of local variables in graphs, for a model that is to write source code."""

import re
from pathlib import Path

from codegen_ll import native
from codegen_ll.data.graphs import FunctionGraph

_DEFINITION = re.compile(rb"^(define (?!available_externally).*)\n((?:.*\n)*?)}$", re.MULTILINE)
_NOT_THE_USERS = re.compile(rb'linkonce_odr |section "\.text\.startup"')
# A graph has a line for each instruction but these markers. Further lines are indented more.
_MARKER = rb".*@llvm\.(?:lifetime|dbg|pseudoprobe|experimental\.noalias)"
_INSTRUCTION = re.compile(rb"^  (?!%b)[%%a-z].*" % _MARKER, re.MULTILINE)
_VALUE = re.compile(rb'%(?:"[^"]*"|[-\w$.]+)')
_ALLOCA = re.compile(rb'^  (%"?([A-Za-z_]\w*)\S*) = alloca ', re.MULTILINE)


def _as_in_source(name: bytes, identifiers: set[bytes]) -> bytes:
    """Clang calls a second `i` something like `i5`, and gives names to its own temporaries."""
    while name not in identifiers and name[-1:].isdigit():
        name = name[:-1]
    return name if name in identifiers else b""


def _with_names(function: FunctionGraph, body: bytes, identifiers: set[bytes]) -> FunctionGraph:
    names = {
        value: _as_in_source(name, identifiers) if identifiers else name
        for value, name in _ALLOCA.findall(body)
    }
    signature, *lines = function.graph.instructions
    named = [
        line + b"".join(b" $" + name for one in _VALUE.findall(text) if (name := names.get(one)))
        for line, text in zip(lines, _INSTRUCTION.findall(body), strict=True)
    ]
    return function._replace(graph=function.graph._replace(instructions=[signature, *named]))


def graphs_with_variables(
    module: str, path: Path, raw_registers: bool, source: bytes = b""
) -> list[FunctionGraph]:
    """An instruction that mentions `%sum` or `%sum.addr`, an alloca, ends with the word `$sum`.

    `module` is laid out as LLVM prints it. `source` is what Clang made it from, if that is known.
    """
    text, identifiers = module.encode(), set(re.findall(rb"\w+", source))
    functions = native.graphs_of_ir(native.CFile(path, text=text), raw_registers)
    return [
        _with_names(function, body, identifiers)
        for function, (head, body) in zip(functions, _DEFINITION.findall(text), strict=True)
        if not (source and _NOT_THE_USERS.search(head))
    ]
