"""Compares two systems function by function, from their records."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from codegen_ll.evaluation import page, tables
from codegen_ll.evaluation.judging import MEASURES
from codegen_ll.evaluation.records import Record, read_records
from codegen_ll.system.errors import InputError

Pair = tuple[Record, Record]


def mcnemar(wins: int, losses: int) -> float:
    """The exact two-sided p-value: how often a fair coin would give so uneven a split."""
    total = wins + losses
    scale = math.lgamma(total + 1) - total * math.log(2)
    tail = math.fsum(
        math.exp(scale - math.lgamma(heads + 1) - math.lgamma(total - heads + 1))
        for heads in range(min(wins, losses) + 1)
    )
    return min(1.0, 2 * tail)


def _paired(pairs: Sequence[Pair], measure: str) -> dict[str, Any]:
    """A win is a function that passes for A and not for B."""
    counts = Counter((bool(a.get(measure)), bool(b.get(measure))) for a, b in pairs)
    both, wins, losses = counts[True, True], counts[True, False], counts[False, True]
    # Agresti and Min's interval adds half a function to each of the four counts.
    size = len(pairs) + 2
    centre = (wins - losses) / size
    spread = 1.96 * math.sqrt(wins + losses + 1 - size * centre**2) / size
    return {
        "count": len(pairs),
        "a": round(100 * (both + wins) / len(pairs), 2),
        "b": round(100 * (both + losses) / len(pairs), 2),
        "wins": wins,
        "losses": losses,
        "difference": round(100 * (wins - losses) / len(pairs), 2),
        "difference_interval": [
            round(100 * max(-1, centre - spread), 2),
            round(100 * min(1, centre + spread), 2),
        ],
        "p": mcnemar(wins, losses),
    }


@dataclass
class Comparison:
    report: dict[str, Any]
    """What `compare --json` writes."""
    differing: list[Pair]
    """The records of the functions that pass some measure for only one of the systems."""
    notes: list[str]

    def table(self) -> str:
        rows = tables.comparison_rows(self.report["measures"])
        return "\n".join([*tables.comparison_legend(self.report), tables.aligned(rows)])

    def page(self) -> str:
        return page.comparison_page(self.report, self.differing, self.notes)


def _notes(a: dict[str, Record], b: dict[str, Record], pairs: Sequence[Pair]) -> list[str]:
    notes = []
    for side, (letter, records) in enumerate((("A", a), ("B", b))):
        if extra := len(records) - len(pairs):
            notes.append(f"{extra} functions are only in {letter}, and are left out.")
        if unanswered := sum(pair[side].get("answered") is False for pair in pairs):
            notes.append(
                f"{unanswered} functions have no candidate in {letter}, and are its misses."
            )
    levels = ([one.get("body_level", one.get("level")) for one in pair] for pair in pairs)
    if any(one != other for one, other in levels):
        notes.append("A and B are at different levels, so `exact` has another reference in each.")
    return notes


def compare(a: str | PathLike[str], b: str | PathLike[str]) -> Comparison:
    """Takes two files that `evaluate --records` wrote, and pairs their functions by id."""
    of_a, of_b = read_records(Path(a)), read_records(Path(b))
    pairs = [(record, of_b[key]) for key, record in of_a.items() if key in of_b]
    if not pairs:
        raise InputError(f"{a} and {b} have no function in common; evaluate the same sources")
    notes, measures = _notes(of_a, of_b, pairs), list(MEASURES)
    if any(all(pair[side].get("behaves") is None for pair in pairs) for side in (0, 1)):
        measures.remove("behaves")
        notes.append("`behaves` is left out, because A or B was not executed.")
    figures = {measure: _paired(pairs, measure) for measure in measures}
    # The test takes functions to be independent, which repeats are not.
    first_of_kind = {pair[0].get("repeat_of") or pair[0]["id"]: pair for pair in reversed(pairs)}
    if len(first_of_kind) < len(pairs):
        figures["exact_without_repeats"] = _paired([*first_of_kind.values()], "exact")
    projects: dict[str, list[Pair]] = {}
    for pair in pairs:
        projects.setdefault(pair[0].get("project", ""), []).append(pair)
    report = {
        "a": {"records": str(a), "model": pairs[0][0].get("model")},
        "b": {"records": str(b), "model": pairs[0][1].get("model")},
        "measures": figures,
        "exact_by_project": {name: _paired(own, "exact") for name, own in projects.items()},
    }
    differing = [
        (one, other)
        for one, other in pairs
        if any(bool(one.get(measure)) != bool(other.get(measure)) for measure in measures)
    ]
    return Comparison(report, differing, notes)
