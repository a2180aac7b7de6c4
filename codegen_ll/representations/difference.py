"""Shows where a candidate departs from the reference."""

import difflib
from itertools import islice

_MOST_LINES = 12


def difference(reference: str, candidate: str) -> str:
    lines = difflib.unified_diff(
        reference.splitlines(), candidate.splitlines(), "Clang", "model", n=1, lineterm=""
    )
    return "\n".join(islice(lines, _MOST_LINES))
