"""Sums up the scores of functions."""

import math
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sacrebleu.metrics.bleu import BLEU

from codegen_ll import native

SHORT = 512
"""The most LLLexer tokens in a short function's reference."""
_LENGTH_BANDS = (128, 256, SHORT, 1024, 2048, 4096)
_ORDERS = 4
_BLEU = BLEU(tokenize="none", effective_order=True, force=True)


@dataclass(slots=True)
class FunctionScore:
    project: str
    file: str
    line: int
    name: str
    fingerprint: int
    ir_tokens: int
    exact: bool
    exact_in_beam: bool
    bleu_counts: tuple[int, ...]
    compiles: bool = False


def bleu_counts(reference: str, candidate: str) -> tuple[int, ...]:
    """Matched n-grams, all n-grams and both lengths, over LLLexer's tokens. They add up over a corpus."""
    expected, given = (
        " ".join(text for _, text in native.lex_ir(ir)) for ir in (reference, candidate)
    )
    score = _BLEU.sentence_score(given, [expected])
    return (*score.counts, *score.totals, score.sys_len, score.ref_len)


def _wilson_interval(hits: int, count: int, z: float = 1.96) -> list[float]:
    centre = hits + z * z / 2
    spread = z * math.sqrt(hits * (count - hits) / count + z * z / 4)
    return [round(100 * (centre + side * spread) / (count + z * z), 2) for side in (-1, 1)]


def summary(scores: Sequence[FunctionScore]) -> dict[str, Any]:
    """Percentages; None where there is no function to take them of."""
    if not scores:
        return {"count": 0} | dict.fromkeys(
            ("exact", "exact_interval", "compiles", "bleu", "exact_in_beam")
        )
    *counts, given, expected = np.sum([score.bleu_counts for score in scores], 0).tolist()
    exact = sum(score.exact for score in scores)
    return {
        "count": len(scores),
        "exact": round(100 * exact / len(scores), 2),
        "exact_interval": _wilson_interval(exact, len(scores)),
        "compiles": round(100 * sum(score.compiles for score in scores) / len(scores), 2),
        "bleu": round(
            BLEU.compute_bleu(counts[:_ORDERS], counts[_ORDERS:], given, expected, "exp").score, 2
        ),
        "exact_in_beam": round(100 * sum(score.exact_in_beam for score in scores) / len(scores), 2),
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


def report(scores: Sequence[FunctionScore], trained_on: Container[int]) -> dict[str, Any]:
    def all_and_short(some: Sequence[FunctionScore]) -> dict[str, Any]:
        return {
            "all": summary(some),
            "short": summary([one for one in some if one.ir_tokens <= SHORT]),
        }

    return {
        **all_and_short(scores),
        "without_duplicates": all_and_short(
            [one for one in scores if one.fingerprint not in trained_on]
        ),
        "by_length": _grouped(sorted(scores, key=lambda score: score.ir_tokens), _length_band),
        "by_project": _grouped(scores, lambda score: score.project),
    }
