"""Finds out which bodies compile to an object file, in their module."""

import os
from collections.abc import Mapping

from codegen_ll import native
from codegen_ll.evaluation.limits import confined

_SECONDS_PER_MODULE = 120
Bodies = Mapping[int, native.Body]
"""By the number of the function in its unit."""


def _module_with(unit: native.Unit, bodies: Bodies, lower: Mapping[int, native.Function]) -> str:
    for number, function in enumerate(unit.functions):
        if number not in bodies:
            function.leave_declared()
        elif number in lower:
            function.install_from(lower[number], bodies[number], False)
        else:
            function.install(bodies[number], False)
    return unit.finish()[0]


def _make_an_object(
    unit: native.Unit, bodies: Bodies, lower: Mapping[int, native.Function]
) -> bool:
    """LLVM's back end ends the process on some IR that verifies, so a forked copy runs it."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    status = 1
    try:
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        ir = _module_with(unit, bodies, lower)
        with confined(_SECONDS_PER_MODULE):
            status = int(bool(native.compile_ir(ir)))
    finally:
        os._exit(status)


def compiling(
    unit: native.Unit, bodies: Bodies, lower: Mapping[int, native.Function] | None = None
) -> set[int]:
    """The numbers of the bodies that compile. All of them must pass the verifier.

    They are compiled together, and a set that fails is halved until the culprits are found. For a
    body that stepped down, `lower` has the function at that lower level.
    """
    if not bodies or _make_an_object(unit, bodies, lower or {}):
        return set(bodies)
    if len(bodies) == 1:
        return set()
    items = list(bodies.items())
    halves = (items[: len(items) // 2], items[len(items) // 2 :])
    return set().union(*(compiling(unit, dict(half), lower) for half in halves))
