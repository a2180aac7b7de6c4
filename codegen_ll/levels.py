"""The optimisation levels that C is translated at."""

from collections.abc import Mapping
from typing import Literal, get_args

from codegen_ll.system.errors import InputError

Level = Literal[0, "ssa", 1]
"""A level is written as -O and this. At -Ossa, local variables are in registers."""
LADDER: tuple[Level, ...] = get_args(Level)
"""From the least optimised to the most."""


def check_level(level: object) -> Level:
    for known in LADDER:
        if level == known:
            return known
    raise InputError(f"the level is 0, 'ssa' or 1, not {level!r}")


def level_named(text: str) -> Level:
    """The level that `-O` followed by `text` stands for."""
    return check_level(int(text) if text.isdecimal() else text)


def at_and_below(level: Level) -> tuple[Level, ...]:
    """The levels in the order in which stepping down from `level` tries them."""
    return LADDER[LADDER.index(level) :: -1]


def counts_by_level(counts: Mapping[str, int]) -> str:
    """Such as `3 at -O1, 2 at -O0`, for counts that are keyed by those names."""
    names = (f"-O{level}" for level in reversed(LADDER))
    return ", ".join(f"{counts[name]} at {name}" for name in names if counts.get(name))
