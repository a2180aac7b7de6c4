"""How optimised the candidates are: the share of -O1's saving over -O0 that they get."""

from collections.abc import Iterable
from typing import NamedTuple

from codegen_ll import native
from codegen_ll.evaluation.judging import Verdict, instructions_in
from codegen_ll.levels import Level
from codegen_ll.translation.counterparts import Compiled


class Size(NamedTuple):
    instructions: int
    object_size: int


class Baseline(NamedTuple):
    """The sizes of a function's references."""

    O0: Size
    O1: Size


def _size_at(compiled: Compiled, function: native.Function, level: Level) -> Size | None:
    own = function if level == compiled.level else compiled.at(function, level)
    if own is None or (object_size := own.object_size()) is None:
        return None
    return Size(instructions_in(own.reference()), object_size)


def baseline_of(compiled: Compiled, function: native.Function) -> Baseline | None:
    """None if Clang cannot make an object of the function alone at both levels."""
    plain, optimised = _size_at(compiled, function, 0), _size_at(compiled, function, 1)
    return Baseline(plain, optimised) if plain and optimised else None


def savings(functions: Iterable[tuple[Baseline | None, Verdict]]) -> dict[str, float | None]:
    """In percent, for each kind of size. A function that is not right saves nothing."""
    known = [(baseline, verdict) for baseline, verdict in functions if baseline]
    shares = {}
    for kind, name in enumerate(Size._fields):
        possible = sum(baseline.O0[kind] - baseline.O1[kind] for baseline, _ in known)
        saved = sum(
            baseline.O0[kind] - getattr(verdict, name)
            for baseline, verdict in known
            if verdict.is_right and verdict.object_size is not None
        )
        shares[f"saving_in_{name}"] = round(100 * saved / possible, 2) if possible > 0 else None
    return shares
