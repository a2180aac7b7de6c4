"""Sums up the scores of functions."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from sacrebleu.metrics.bleu import BLEU

from codegen_ll import native
from codegen_ll.system.errors import InputError

SHORT = 512
"""The most LLLexer tokens in a short function's reference."""
PAPER_LIMIT = 512
"""The paper keeps pairs of at most this many tokens on each side, in its own representation."""
_TITLES = {
    "count": "functions",
    "exact": "exact",
    "compiles": "compiles",
    "steered": "steered",
    "behaves": "behaves",
    "not_run": "not run",
    "bleu": "BLEU",
    "token_accuracy": "tokens",
    "exact_in_beam": "in beam",
}
_LENGTH_BANDS = (128, 256, SHORT, 1024, 2048, 4096)
_ORDERS = 4
_BLEU = BLEU(tokenize="none", effective_order=True, force=True)


class Behaviour(Enum):
    SAME, DIFFERS, NOT_RUN = range(3)


class Sides(NamedTuple):
    source: str
    candidate: str
    reference: str


@dataclass(slots=True)
class FunctionScore:
    project: str
    file: str
    line: int
    name: str
    fingerprint: int
    ir_tokens: int
    fits_the_paper: bool
    exact: bool
    exact_in_beam: bool
    bleu_counts: tuple[int, ...]
    mistake: str = ""
    compiles: bool = False
    steered: bool = False
    """Whether the model had not ended the function by itself in time."""
    behaviour: Behaviour | None = None
    token_counts: tuple[int, int] = (0, 0)
    """Right, and all."""
    sides: Sides | None = None


def _spaced(ir: str) -> str:
    try:
        return " ".join(text for _, text in native.lex_ir(ir))
    except InputError:  # a text model writes its tokens with spaces between, and may write any
        return ir


def bleu_counts(reference: str, candidate: str) -> tuple[int, ...]:
    """Matched n-grams, all n-grams and both lengths, which add up over a corpus."""
    expected = _spaced(reference)
    if candidate == reference:
        length = len(expected.split())
        return (*[max(0, length - order) for order in range(_ORDERS)] * 2, length, length)
    score = _BLEU.sentence_score(_spaced(candidate), [expected])
    return (*score.counts, *score.totals, score.sys_len, score.ref_len)


def _wilson_interval(hits: int, count: int, z: float = 1.96) -> list[float]:
    centre = hits + z * z / 2
    spread = z * math.sqrt(hits * (count - hits) / count + z * z / 4)
    return [round(100 * (centre + side * spread) / (count + z * z), 2) for side in (-1, 1)]


def _percent(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 2) if whole else None


def summary(scores: Sequence[FunctionScore]) -> dict[str, Any]:
    """Percentages, three of them with 95% intervals; None where there is nothing to count."""
    count, figures = len(scores), dict[str, Any]()
    executed = count if any(score.behaviour for score in scores) else 0
    for name, hits, whole in (
        ("exact", sum(score.exact for score in scores), count),
        ("compiles", sum(score.compiles for score in scores), count),
        ("behaves", sum(score.behaviour is Behaviour.SAME for score in scores), executed),
    ):
        figures[name] = _percent(hits, whole)
        figures[f"{name}_interval"] = _wilson_interval(hits, whole) if whole else None
    bleu = None
    if scores:
        *counts, given, expected = np.sum([score.bleu_counts for score in scores], 0).tolist()
        bleu = round(
            BLEU.compute_bleu(counts[:_ORDERS], counts[_ORDERS:], given, expected, "exp").score, 2
        )
    return {
        "count": count,
        **figures,
        "not_run": _percent(
            sum(score.behaviour is Behaviour.NOT_RUN for score in scores), executed
        ),
        "steered": _percent(sum(score.steered for score in scores), count),
        "bleu": bleu,
        "token_accuracy": _percent(
            *(sum(score.token_counts[side] for score in scores) for side in (0, 1))
        ),
        "exact_in_beam": _percent(sum(score.exact_in_beam for score in scores), count),
    }


def _length_band(score: FunctionScore) -> str:
    limit = next((limit for limit in _LENGTH_BANDS if score.ir_tokens <= limit), None)
    return f"up to {limit}" if limit else f"over {_LENGTH_BANDS[-1]}"


def _grouped(
    scores: Sequence[FunctionScore], key: Callable[[FunctionScore], str]
) -> dict[str, Any]:
    groups = defaultdict(list)
    for score in scores:
        groups[key(score)].append(score)
    return {name: summary(group) for name, group in groups.items()}


def _all_and_short(scores: Sequence[FunctionScore]) -> dict[str, Any]:
    return {
        "all": summary(scores),
        "short": summary([one for one in scores if one.ir_tokens <= SHORT]),
    }


def report(scores: Sequence[FunctionScore], trained_on: Container[int] | None) -> dict[str, Any]:
    unseen = (
        None if trained_on is None else [one for one in scores if one.fingerprint not in trained_on]
    )
    return {
        **_all_and_short(scores),
        "paper_filter": summary([one for one in scores if one.fits_the_paper]),
        "without_duplicates": {} if unseen is None else _all_and_short(unseen),
        "by_length": _grouped(sorted(scores, key=lambda score: score.ir_tokens), _length_band),
        "by_project": _grouped(scores, lambda score: score.project),
        "mistakes": dict(Counter(one.mistake for one in scores if one.mistake).most_common()),
    }


def table(report: dict[str, Any]) -> list[list[str | float]]:
    """The main figures of a report, under a row of titles."""
    rows = {
        "all": report["all"],
        "short": report["short"],
        "the paper's length filter": report["paper_filter"],
    }
    rows |= {
        f"{name}, no training duplicates": row for name, row in report["without_duplicates"].items()
    }
    rows |= {f"{band} IR tokens": row for band, row in report["by_length"].items()}
    return [
        ["", *_TITLES.values()],
        *(
            [name, *("-" if row[key] is None else row[key] for key in _TITLES)]
            for name, row in rows.items()
        ),
    ]
