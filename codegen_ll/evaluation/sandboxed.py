"""The process in which answers are judged. `sandbox.py` starts it and sends it requests."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import lru_cache
from multiprocessing.connection import Connection

from codegen_ll import native
from codegen_ll.evaluation.judging import Verdict, judge
from codegen_ll.evaluation.limits import confined
from codegen_ll.evaluation.prose import ir_within
from codegen_ll.evaluation.sandbox import Request
from codegen_ll.levels import Level
from codegen_ll.system.errors import CompileError, InputError

_NO_IR = "the answer holds no definition of a function in LLVM IR"


@lru_cache(maxsize=1)
def _compile_once(file: native.CFile, level: Level) -> native.Unit:
    return native.compile_c(file, level)


def _unit(file: native.CFile, level: Level) -> native.Unit:
    """Successive samples for one C share its unit, unless a header could have changed meanwhile."""
    if file.text is None or b"#" in file.text or file.flags:
        return native.compile_c(file, level)
    return _compile_once(replace(file, flags=()), level)


def _chosen(unit: native.Unit, request: Request) -> list[native.Function]:
    if request.names is None:
        if own := [function for function in unit.functions if function.in_main_file]:
            return own
        raise InputError("the C defines no function")
    by_name = {function.name: function for function in unit.functions}
    if unknown := [name for name in request.names if name not in by_name]:
        raise InputError(f"the C defines no function {unknown[0]}")
    return [by_name[name] for name in request.names]


def _verdict(function: native.Function, module: native.ForeignModule, request: Request) -> Verdict:
    verdict = judge(function, module, request.executes, request.explains)
    verdict.defined = module.defines(function)
    if verdict.verifies and not verdict.compiles:
        complaint = function.compile_alone(module).strip()
        verdict.compiles, verdict.problem = not complaint, complaint or verdict.problem
    if request.measures_size and verdict.is_right:
        verdict.object_size = function.object_size(module)
    return verdict


def _replies(request: Request) -> Iterator[object]:
    """The names of the functions; why the answer is unreadable, if it is; a verdict for each."""
    try:
        unit = _unit(request.file, request.level)
        functions = _chosen(unit, request)
    except InputError as error:
        yield {"error": str(error), "from_clang": isinstance(error, CompileError)}
        return
    names = [function.name for function in functions]
    yield {"names": names}
    for function in functions if request.level != 0 else ():
        function.reference()  # Optimise it now, outside the answer's time limit.
    with confined(request.seconds):
        ir = ir_within(request.answer.removeprefix("\ufeff"), names).encode(errors="replace")
        module = native.ForeignModule(unit, ir)
        unreadable = module.problem and f"{native.why_unreadable(ir)}: {module.problem}"
    unreadable = unreadable if ir else _NO_IR
    yield unreadable
    for function in functions:
        with confined(request.seconds):
            verdict = (
                Verdict.failed(unreadable, request.executes)
                if unreadable
                else _verdict(function, module, request)
            )
        yield asdict(verdict)


def serve() -> None:
    """The caller's socket is this process's standard input."""
    connection = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    while True:
        try:
            folder, request = connection.recv()
        except EOFError:
            return
        os.chdir(folder)
        for reply in _replies(request):
            connection.send_bytes(json.dumps(reply).encode())
