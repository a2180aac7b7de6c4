"""The report as one HTML page that needs nothing else."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from codegen_ll.evaluation.metrics import FunctionScore
from codegen_ll.evaluation.tables import TITLES, length_rows, overall_rows

_MOST_KINDS = 12
_MOST_LINES = 1500
_NUMBERED = re.compile(r"(?<=%)\d+|^\d+(?=:)")


def _table(rows: Iterable[Sequence[object]], bar_column: int, bar_limit: float) -> str:
    lines = []
    for name, *cells in rows:
        value = cells[bar_column]
        bar = (
            f'<meter max="{bar_limit}" value="{value}"></meter>'
            if isinstance(value, int | float)
            else ""
        )
        figures = "".join(f"<td>{escape(str(cell))}</td>" for cell in cells)
        lines.append(f"<tr><th>{escape(str(name))}</th>{figures}<td>{bar}</td></tr>")
    return f"<table>{''.join(lines)}</table>"


def _marked(score: FunctionScore) -> list[str]:
    """Both functions, with the lines that differ marked. Value numbers are not compared."""
    both = [text.splitlines()[:_MOST_LINES] for text in (score.verdict.candidate, score.reference)]
    given, wanted = ([_NUMBERED.sub("", line) for line in lines] for lines in both)
    matcher = SequenceMatcher(None, given, wanted, autojunk=False)
    if matcher.ratio() == 1:  # then the numbers are all that differs
        matcher.set_seqs(*both)
    marked = [[f"<mark>{escape(line)}</mark>" for line in lines] for lines in both]
    for *starts, size in matcher.get_matching_blocks():
        for side, start in enumerate(starts):
            marked[side][start : start + size] = map(escape, both[side][start : start + size])
    return ["\n".join(lines) for lines in marked]


def _function(score: FunctionScore) -> str:
    kind = escape(score.mistake or "exact")
    panes = zip(("C", "Model", "Clang"), [escape(score.source), *_marked(score)], strict=True)
    return (
        f'<details data-kind="{kind}"><summary><b>{escape(score.name)}</b> '
        f"{escape(score.project)}/{escape(Path(score.file).name)}:{score.line}, "
        f'{score.ir_tokens} tokens: {kind}</summary><div class="sides">'
        + "".join(f"<div><h4>{title}</h4><pre>{text}</pre></div>" for title, text in panes)
        + "</div></details>"
    )


def report_page(report: dict[str, Any], scores: Sequence[FunctionScore], notes: list[str]) -> str:
    shown = [score for score in scores if score.reference]
    shown.sort(key=lambda one: (one.verdict.exact, one.ir_tokens))
    mistakes = list(report["mistakes"].items())[:_MOST_KINDS]
    kinds = sorted({score.mistake or "exact" for score in shown})
    named = overall_rows(report) | length_rows(report)
    rows = [[name, *(row.get(key) for key in TITLES)] for name, row in named.items()]
    return Template(Path(__file__).with_name("report.html").read_text()).substitute(
        level=report["level"],
        accuracy=_table([["", *TITLES.values()], *rows], 1, 100),
        mistakes=_table(mistakes, 0, max(report["mistakes"].values(), default=1)),
        kinds="".join(f"<option>{escape(kind)}</option>" for kind in kinds),
        note=f"{len(shown)} of {len(scores)} functions are on this page, misses first.",
        functions="\n".join(map(_function, shown)),
    )
