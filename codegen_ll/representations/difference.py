"""Shows where a candidate departs from the reference.

One extra instruction shifts the number of every later value and block. So the candidate's values
first get the numbers of their counterparts in the reference, and only then are lines compared.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, takewhile
from operator import eq

HEADING = "--- Clang\n+++ model"
_MOST_LINES, _MOST_LINES_OF_A_CHANGE = 16, 5
_MOST_LINES_MATCHED = 30_000  # Matching takes one bit of memory for each pair of lines.
_NUMBER = re.compile(r"(?<=%)\d+\b|^\d+(?=:)", re.MULTILINE)
_DEFINED = re.compile(r" *%(\d+) = |(\d+):")

Change = tuple[range, range]
"""Lines of the reference, and the lines that the candidate has in their place."""


def _common_lines(wanted: Sequence[str], given: Sequence[str]) -> list[tuple[int, int]]:
    """A longest common subsequence, by the bit-parallel method.

    difflib takes seconds on a long function, whose lines are mostly alike.
    """
    places: defaultdict[str, int] = defaultdict(int)
    for a, line in enumerate(wanted):
        places[line] |= 1 << a
    # Bit a of row b is set if wanted[a] does not lengthen the subsequence shared with given[:b].
    rows = [(1 << len(wanted)) - 1]
    for line in given:
        matched = rows[-1] & places[line]
        rows.append(((rows[-1] + matched) | (rows[-1] - matched)) & rows[0])
    a, b, pairs = len(wanted), len(given), []
    while a and b:
        if wanted[a - 1] == given[b - 1]:
            a, b = a - 1, b - 1
            pairs.append((a, b))
        elif rows[b] >> (a - 1) & 1:
            a -= 1
        else:
            b -= 1
    return pairs[::-1]


def changes(wanted: Sequence[str], given: Sequence[str]) -> list[Change]:
    a = b = start = sum(takewhile(bool, map(eq, wanted, given)))
    end = start + _MOST_LINES_MATCHED
    common = [(start + x, start + y) for x, y in _common_lines(wanted[start:end], given[start:end])]
    found = []
    for next_a, next_b in [*common, (len(wanted), len(given))]:
        if (a, b) != (next_a, next_b):
            found.append((range(a, next_a), range(b, next_b)))
        a, b = next_a + 1, next_b + 1
    return found


def _aligned(wanted: Sequence[str], given: Sequence[str]) -> Iterator[tuple[str, str, bool]]:
    """Yields corresponding lines, and whether they differ only in value numbers."""
    a = b = 0
    shapes = ([_NUMBER.sub("", line) for line in lines] for lines in (wanted, given))
    for old, new in [*changes(*shapes), (range(len(wanted), 0), range(len(given), 0))]:
        for pair in zip(wanted[a : old.start], given[b : new.start], strict=True):
            yield *pair, True
        # Later code mostly uses a change's last value, so changed lines are paired from the end.
        for one, other in zip(reversed(old), reversed(new), strict=False):
            yield wanted[one], given[other], False
        a, b = old.stop, new.stop


def renumbered(reference: str, candidate: str) -> str:
    """Gives the candidate's values and blocks the numbers of their counterparts.

    One that has no counterpart in the reference is named `new1`, `new2` and so on.
    """
    votes: Counter[tuple[str, str]] = Counter()
    (wanted_header, *wanted_body), (given_header, *given_body) = (
        reference.split("\n"),
        candidate.split("\n"),
    )
    for wanted, given, alike in [
        (wanted_header, given_header, True),
        *_aligned(wanted_body, given_body),
    ]:
        if alike:
            pairs = [*zip(_NUMBER.findall(given), _NUMBER.findall(wanted), strict=False)]
            votes.update(pairs * 2)
        # Aligned definitions get an extra vote. Allocas lose one instead: they all look alike, so
        # their uses are better evidence.
        if (old := _DEFINED.match(wanted)) and (new := _DEFINED.match(given)):
            votes[new[1] or new[2], old[1] or old[2]] += -1 if " = alloca " in given else 1
    names: dict[str, str] = {}
    taken = set()
    for (own, theirs), weight in votes.most_common():
        if weight > 0 and own not in names and theirs not in taken:
            names[own] = theirs
            taken.add(theirs)
    fresh = count(1)
    for own in _NUMBER.findall(candidate):
        if own not in names:
            names[own] = f"new{next(fresh)}"
    return _NUMBER.sub(lambda number: names[number[0]], candidate)


def _side(mark: str, lines: Sequence[str], span: range) -> list[str]:
    shown = [mark + lines[number] for number in span[:_MOST_LINES_OF_A_CHANGE]]
    hidden = len(span) - len(shown)
    return [*shown, f"{mark}  ... and {hidden} more"] if hidden else shown


def difference(reference: str, candidate: str) -> str:
    """The first few changes, each after a line of context; empty if there is none."""
    # dso_local follows from flags such as -fPIC, and does not count against a candidate.
    wanted, given = (
        text.replace("define dso_local ", "define ", 1).splitlines()
        for text in (reference, renumbered(reference, candidate))
    )
    found, lines = changes(wanted, given), list[str]()
    for shown, (old, new) in enumerate(found):
        if len(lines) >= _MOST_LINES:
            lines.append(
                f"... cut here: {len(found) - shown} of {len(found)} changes are not shown"
            )
            break
        lines.append(f"@@ line {old.start + 1} @@")
        lines += [f" {line}" for line in wanted[: old.start][-1:]]
        lines += _side("-", wanted, old) + _side("+", given, new)
    return "\n".join([HEADING, *lines]) if lines else ""
