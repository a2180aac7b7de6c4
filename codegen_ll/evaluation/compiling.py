"""Finds out which bodies compile to an object file, in their module."""

from codegen_ll import native


def _compile_together(unit: native.Unit, bodies: dict[int, native.Body]) -> bool:
    for number, function in enumerate(unit.functions):
        if number in bodies:
            function.install(bodies[number])
        else:
            function.leave_declared()
    return not native.compile_ir(unit.finish()[0])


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
