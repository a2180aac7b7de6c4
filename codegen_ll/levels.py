"""The optimisation levels that C is translated at."""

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
