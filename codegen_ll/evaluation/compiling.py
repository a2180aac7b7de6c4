"""Finds out which bodies compile to an object file, in their module."""

import os

from codegen_ll import native


def _makes_an_object(ir: str) -> bool:
    """LLVM's back end ends the process on some IR that verifies, so a copy of the process tries."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    status = 1
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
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
    file: native.CFile, level: int, unit: native.Unit, bodies: dict[int, native.Body]
) -> set[int]:
    """The bodies pass the verifier, and `unit` is used up. A set that fails is halved."""
    if not bodies or _compile_together(unit, bodies):
        return set(bodies)
    # A foreign module's bodies belong to this unit, and stand or fall together.
    if len(bodies) == 1 or any(isinstance(body, native.ForeignModule) for body in bodies.values()):
        return set()
    items = list(bodies.items())
    halves = (items[: len(items) // 2], items[len(items) // 2 :])
    return set().union(
        *(compiling(file, level, native.compile_c(file, level), dict(half)) for half in halves)
    )
