"""Finds out which bodies compile to an object file, in their module."""

import os

from codegen_ll import native
from codegen_ll.evaluation.limits import confined
from codegen_ll.levels import Level

_SECONDS_PER_MODULE = 120


def _makes_an_object(ir: str) -> bool:
    """LLVM's back end ends the process on some IR that verifies, so a forked copy runs it."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    status = 1
    try:
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        with confined(_SECONDS_PER_MODULE):
            status = int(bool(native.compile_ir(ir)))
    finally:
        os._exit(status)


def _compile_together(unit: native.Unit, bodies: dict[int, native.Body]) -> bool:
    for number, function in enumerate(unit.functions):
        if number in bodies:
            function.install(bodies[number])
        else:
            function.leave_declared()
    return _makes_an_object(unit.finish()[0])


def compiling(
    file: native.CFile, level: Level, unit: native.Unit, bodies: dict[int, native.Body]
) -> set[int]:
    """The bodies must pass the verifier. `unit` cannot be used afterwards.

    They are compiled together, and a set that fails is halved until the culprits are found.
    """
    if not bodies or _compile_together(unit, bodies):
        return set(bodies)
    if len(bodies) == 1:
        return set()
    items = list(bodies.items())
    halves = (items[: len(items) // 2], items[len(items) // 2 :])
    return set().union(
        *(compiling(file, level, native.compile_c(file, level), dict(half)) for half in halves)
    )
