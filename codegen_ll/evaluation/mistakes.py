"""Names the first place at which a candidate departs from the reference."""

import re
from itertools import zip_longest

_NUMBERED = re.compile(r"%\d+")


def _instructions(function: str) -> list[str]:
    """Drops value numbers, labels and allocas, as one early mistake would shift them all."""
    lines = (
        line.strip().rpartition("%0 = ")[2] for line in _NUMBERED.sub("%0", function).splitlines()
    )
    return [line for line in lines if not line.startswith("alloca") and not line.endswith(":")]


def kind_of_mistake(reference: str, candidate: str, was_given: bool) -> str:
    if not candidate:
        return "not a function" if was_given else "no candidate"
    for wanted, given in zip_longest(
        _instructions(reference), _instructions(candidate), fillvalue="nothing"
    ):
        if wanted != given:
            expected, got = wanted.split()[0], given.split()[0]
            return (
                f"{expected}: other operands, types or flags"
                if expected == got
                else f"{got} for {expected}"
            )
    return "other slots, values or branch targets"
