"""Sums up the scores of functions."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from sacrebleu.metrics.bleu import BLEU

from codegen_ll import native
from codegen_ll.evaluation.judging import MEASURES, Behaviour, Verdict
from codegen_ll.evaluation.saving import Baseline, savings
from codegen_ll.levels import LADDER, Level
from codegen_ll.system.errors import InputError

SHORT = 512
"""The most LLLexer tokens in a short function's reference."""
PAPER_LIMIT = 512
"""Guo & Moses keep pairs of at most this many tokens on each side, in their representation."""
LENGTH_LIMITS = (128, 256, SHORT, 1024, 2048, 4096)
_KS = (1, 2, 5, 10, 20, 50, 100)
_ORDERS = 4
_BLEU = BLEU(tokenize="none", effective_order=True, force=True)


class Samples(NamedTuple):
    """How many answers a function got, and how many of them pass each measure."""

    given: int
    exact: int
    compiles: int
    behaves: int


@dataclass(slots=True)
class FunctionScore:
    id: str
    project: str
    file: str
    line: int
    name: str
    fingerprint: int
    ir_tokens: int
    fits_the_paper: bool
    verdict: Verdict
    """Of the first choice."""
    answered: bool
    exact_in_beam: bool
    bleu_counts: tuple[int, ...]
    level: Level
    """The level of the first choice, and of the reference that it is compared with."""
    baseline: Baseline | None = None
    log_probability: float | None = None
    """What the model gave its first choice."""
    mistake: str = ""
    steered: bool = False
    """Whether the search had to force the function to an end."""
    samples: Samples | None = None
    """Only for another system's answers, each of which is judged in full."""
    token_counts: tuple[int, int] = (0, 0)
    """The pieces that the model got right, and all pieces."""
    repeat_of: str | None = None
    """The id of an earlier function of the test set that has the same fingerprint."""
    source: str = ""
    reference: str = ""
    """This and `source` are kept only while records or a page need them."""


def _spaced(ir: str) -> str:
    try:
        return " ".join(text for _, text in native.lex_ir(ir))
    except InputError:  # A text model may write anything, but puts spaces between its tokens.
        return ir


def bleu_counts(reference: str, candidate: str) -> tuple[int, ...]:
    """Matched n-grams, all n-grams and both lengths, which add up over a corpus."""
    expected = _spaced(reference)
    if candidate == reference:
        length = len(expected.split())
        return (*[max(0, length - order) for order in range(_ORDERS)] * 2, length, length)
    score = _BLEU.sentence_score(_spaced(candidate), [expected])
    return (*score.counts, *score.totals, score.sys_len, score.ref_len)


def corpus_bleu(all_counts: Sequence[tuple[int, ...]]) -> float:
    *counts, given, expected = np.sum(all_counts, 0).tolist()
    bleu = BLEU.compute_bleu(counts[:_ORDERS], counts[_ORDERS:], given, expected, "exp")
    return round(bleu.score, 2)


def wilson_interval(hits: int, count: int, z: float = 1.96) -> list[float]:
    centre = hits + z * z / 2
    spread = z * math.sqrt(hits * (count - hits) / count + z * z / 4)
    return [round(100 * (centre + side * spread) / (count + z * z), 2) for side in (-1, 1)]


def pass_at(k: int, given: int, passing: int) -> float:
    """The chance that some of `k` samples, drawn from those given without replacement, passes."""
    k = min(k, given)
    return 1 - math.comb(given - passing, k) / math.comb(given, k)


def _percent(part: float, whole: int) -> float | None:
    return round(100 * part / whole, 2) if whole else None


def summary(scores: Sequence[FunctionScore]) -> dict[str, Any]:
    """Percentages, three of them with 95% intervals; None where there is nothing to count."""
    count, figures = len(scores), dict[str, Any]()
    behaviours = Counter(score.verdict.behaviour for score in scores)
    executed = count - behaviours[None]
    for name, hits, whole in (
        ("exact", sum(score.verdict.exact for score in scores), count),
        ("compiles", sum(score.verdict.compiles for score in scores), count),
        ("behaves", behaviours[Behaviour.SAME], executed),
    ):
        figures[name] = _percent(hits, whole)
        figures[f"{name}_interval"] = wilson_interval(hits, whole) if whole else None
    return {
        "count": count,
        **figures,
        "not_run": _percent(behaviours[Behaviour.NOT_RUN], executed),
        "steered": _percent(sum(score.steered for score in scores), count),
        "bleu": corpus_bleu([score.bleu_counts for score in scores]) if scores else None,
        "token_accuracy": _percent(
            *(sum(score.token_counts[side] for score in scores) for side in (0, 1))
        ),
        "exact_in_beam": _percent(sum(score.exact_in_beam for score in scores), count),
        **savings((score.baseline, score.verdict) for score in scores),
    }


def _length_band(score: FunctionScore) -> str:
    limit = next((limit for limit in LENGTH_LIMITS if score.ir_tokens <= limit), None)
    return f"up to {limit}" if limit else f"over {LENGTH_LIMITS[-1]}"


def _grouped(
    scores: Sequence[FunctionScore], key: Callable[[FunctionScore], str]
) -> dict[str, Any]:
    groups = defaultdict(list)
    for score in scores:
        groups[key(score)].append(score)
    return {name: summary(group) for name, group in groups.items()}


def _short(scores: Sequence[FunctionScore]) -> list[FunctionScore]:
    return [score for score in scores if score.ir_tokens <= SHORT]


def _all_and_short(scores: Sequence[FunctionScore]) -> dict[str, Any]:
    return {"all": summary(scores), "short": summary(_short(scores))}


def _under_paper_filter(scores: Sequence[FunctionScore]) -> dict[str, Any]:
    return summary([score for score in scores if score.fits_the_paper])


def _over_projects(projects: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The mean gives each project the same weight. The worst is that with the fewest exact."""
    if not projects:
        return {}
    worst = min(projects, key=lambda name: projects[name]["exact"])
    mean = {"count": sum(row["count"] for row in projects.values())}
    for key in projects[worst]:
        if key != "count" and not key.endswith("_interval"):
            known = [row[key] for row in projects.values() if row[key] is not None]
            mean[key] = round(fmean(known), 2) if known else None
    return {"projects": len(projects), "mean": mean, "worst": {"project": worst, **projects[worst]}}


def by_level(scores: Sequence[FunctionScore]) -> dict[str, Any]:
    """Rows for the functions that got a body, from the highest level down."""
    answered = (score for score in scores if score.answered)
    ordered = sorted(answered, key=lambda score: -LADDER.index(score.level))
    return _grouped(ordered, lambda score: f"-O{score.level}")


def _pass_at_k(scores: Sequence[FunctionScore]) -> dict[str, Any]:
    sampled = [score.samples for score in scores if score.samples]
    most = max((samples.given for samples in sampled), default=0)
    if most < 2:
        return {}
    executed = any(score.verdict.behaviour for score in scores)
    return {
        str(k): {
            measure: _percent(
                sum(pass_at(k, one.given, getattr(one, measure)) for one in sampled),
                len(scores) if executed or measure != "behaves" else 0,
            )
            for measure in MEASURES
        }
        for k in [*(k for k in _KS if k < most), most]
    }


def report(scores: Sequence[FunctionScore], trained_on: Container[int] | None) -> dict[str, Any]:
    unseen = (
        None if trained_on is None else [one for one in scores if one.fingerprint not in trained_on]
    )
    by_project = _grouped(scores, lambda score: score.project)
    return {
        **_all_and_short(scores),
        "paper_filter": _under_paper_filter(scores),
        "paper_filter_without_duplicates": {} if unseen is None else _under_paper_filter(unseen),
        "without_duplicates": {} if unseen is None else _all_and_short(unseen),
        "without_repeats": _all_and_short([one for one in scores if not one.repeat_of]),
        "answered": summary([one for one in scores if one.answered]),
        "by_length": _grouped(sorted(scores, key=lambda score: score.ir_tokens), _length_band),
        "by_project": by_project,
        "over_projects": {
            "all": _over_projects(by_project),
            "short": _over_projects(_grouped(_short(scores), lambda score: score.project)),
        },
        "pass_at_k": _pass_at_k(scores),
        "mistakes": dict(Counter(one.mistake for one in scores if one.mistake).most_common()),
    }
