"""An evaluation, a comparison or an explanation, as one HTML page that needs nothing else."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING, Any

from codegen_ll.evaluation import tables
from codegen_ll.evaluation.judging import MEASURES
from codegen_ll.evaluation.records import Record
from codegen_ll.representations.difference import HEADING, changes, renumbered

if TYPE_CHECKING:  # It loads the models, which a comparison of records does not need.
    from codegen_ll.evaluation.explanation import Explanation

MOST_MISSES, MOST_EXACT = 1000, 200
_MOST_KINDS, _MOST_PROJECTS, _MOST_LINES = 12, 200, 1500
_BEHAVIOURS = {True: "behaves", False: "does not behave", None: "not run"}
_Entry = tuple[Mapping[str, str], str]
"""The labels and the markup of one function on a page."""


def _table(rows: Iterable[Sequence[object]]) -> str:
    """The first row has the titles. A cell is text, unless it is a list of pieces of markup."""

    def cell(content: object) -> str:
        if isinstance(content, list):
            return "".join(content)
        return escape(tables.cell(content))

    titles, *body = ([*map(cell, row)] for row in rows)
    lines = [f'<tr><th scope="row">{name}<td>{"<td>".join(cells)}' for name, *cells in body]
    return f"<table><thead><tr><th>{'<th>'.join(titles)}<tbody>{''.join(lines)}</table>"


def _section(title: str, table: str) -> str:
    return f"<section><h2>{escape(title)}</h2>{table}</section>"


def _meter(value: float | None, limit: float) -> list[str]:
    return [] if value is None else [f'<meter max="{limit}" value="{value}"></meter>']


def _figures(title: str, rows: tables.Rows) -> str:
    def figure(row: dict[str, Any], key: str) -> object:
        if key not in MEASURES:
            return row.get(key)
        interval = row.get(f"{key}_interval")
        bounds = "{:.1f} to {:.1f}".format(*interval) if interval else ""
        return [f"{tables.cell(row.get(key))} <small>{bounds}</small>"]

    keys = [key for key in tables.TITLES if any(row.get(key) is not None for row in rows.values())]
    body = [
        [name, *(figure(row, key) for key in keys), _meter(row["exact"], 100)]
        for name, row in rows.items()
    ]
    return _section(title, _table([["", *map(tables.TITLES.get, keys), "exact"], *body]))


def _first_projects(rows: tables.Rows) -> tuple[str, tables.Rows]:
    cut = f", the first {_MOST_PROJECTS} of {len(rows)}" * (len(rows) > _MOST_PROJECTS)
    return cut, dict([*rows.items()][:_MOST_PROJECTS])


def _pane(title: str, text: str, marked: Iterable[int] = (), remarks: Iterable[str] = ()) -> str:
    lines = [*map(escape, text.splitlines())]
    for number in marked:
        lines[number] = f"<mark>{lines[number]}</mark>"
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"<i>... cut here: {len(lines) - _MOST_LINES} more lines</i>"]
    said = "".join(f'<pre class="why">{escape(remark)}</pre>' for remark in remarks if remark)
    code = "\n".join(lines)
    return f"<div><h4>{escape(title)}</h4>{said}<pre>\n{code}</pre></div>"


def _candidate_pane(title: str, record: Record) -> tuple[str, set[int]]:
    """Also returns the lines of the reference that the candidate lacks."""
    reference, candidate = record.get("reference") or "", record.get("candidate") or ""
    found = []
    if record.get("instructions") is not None:  # Otherwise it is text that did not parse.
        candidate = renumbered(reference, candidate)
        found = changes(reference.splitlines(), candidate.splitlines())
    # The marks show the difference, so only what comes before it is said in words.
    problem = (record.get("problem") or "").partition(HEADING)[0].strip()
    why_not_run = record.get("behaviour_problem") if record.get("behaves") is None else None
    remarks = [problem, f"not run: {why_not_run}" if why_not_run else ""]
    pane = _pane(title, candidate, (line for _, new in found for line in new), remarks)
    return pane, {line for old, _ in found for line in old}


def _function(candidates: Mapping[str, Record], labels: Mapping[str, str]) -> _Entry:
    first = next(iter(candidates.values()))
    panes = [_pane("C", first.get("c") or "")]
    # Two systems have two references if they differ in level, or in the names of strings.
    lacking: dict[str, set[int]] = {}
    for title, record in candidates.items():
        pane, lines = _candidate_pane(title, record)
        panes.append(pane)
        lacking.setdefault(record.get("reference") or "", set()).update(lines)
    for title, (reference, lines) in zip(candidates, lacking.items(), strict=False):
        panes.append(_pane("Clang" + f", for {title}" * (len(lacking) > 1), reference, lines))
    place = f"{first.get('project', '')}/{Path(first.get('file', '')).name}:{first.get('line')}"
    about = f"{place}, {first.get('length')} tokens" + ", a repeat" * bool(first.get("repeat_of"))
    return _entry(first.get("name") or first["id"], about, labels, panes)


def _entry(title: str, about: str, labels: Mapping[str, str], panes: Iterable[str]) -> _Entry:
    """`labels` are shown, and the page's filters choose by them."""
    data = "".join(f' data-{name}="{escape(label)}"' for name, label in labels.items())
    tags = "".join(f' <span class="tag">{escape(label)}</span>' for label in labels.values())
    return labels, (
        f"<details{data}><summary><b>{escape(title)}</b> {escape(about)}"
        f'{tags}</summary><div class="sides">{"".join(panes)}</div></details>'
    )


def _page(
    title: str,
    paragraphs: Iterable[str],
    sections: Iterable[str],
    functions: Sequence[_Entry],
    selection: str,
) -> str:
    filters = [
        f'<label>{name.capitalize()} <select name="{name}"><option value="">any</option>'
        + "".join(
            f'<option value="{label}">{label}</option>'
            for label in sorted({escape(labels[name]) for labels, _ in functions})
        )
        + "</select></label>"
        for name in (functions[0][0] if functions else ())
    ]
    return Template(Path(__file__).with_name("page.html").read_text()).substitute(
        title=escape(title),
        paragraphs="".join(f"<p>{escape(text)}</p>" for text in paragraphs if text),
        sections="".join(sections),
        filters="".join(filters),
        selection=escape(selection),
        functions="\n".join(markup for _, markup in functions),
    )


def report_page(report: dict[str, Any], records: Sequence[Record], notes: Sequence[str]) -> str:
    """`records` are those of the functions to show."""
    cut, projects = _first_projects(tables.project_rows(report))
    mistakes = [*report["mistakes"].items()][:_MOST_KINDS]
    sections = [
        _figures("Accuracy", tables.overall_rows(report)),
        _figures("By the length of Clang's IR", tables.length_rows(report)),
        _figures(f"By project, from the worst{cut}", projects),
    ]
    if mistakes:
        rows = [[kind, count, _meter(count, mistakes[0][1])] for kind, count in mistakes]
        sections.append(
            _section("Commonest first mistakes", _table([["", "functions", ""], *rows]))
        )
    functions = []
    for record in sorted(records, key=lambda one: (one["exact"], one["length"])):
        labels = {"result": record["mistake"] or "exact"}
        if "by_level" in report:
            labels["level"] = f"-O{record['body_level']}"
        if report["all"]["behaves"] is not None:
            labels["behaviour"] = _BEHAVIOURS[record["behaves"]]
        functions.append(_function({"Candidate": record}, labels))
    legend = (
        "Percentages for the first choice, with 95% intervals in small print. "
        '"In beam" is exact match for the best of all candidates. '
        "A saving is the share of what -O1 saves over -O0."
    )
    return _page(
        f"Evaluation of {tables.heading(report)}",
        [report["run"]["command"], legend, *notes],
        sections,
        functions,
        f"{len(records)} of {report['all']['count']} functions are on this page, misses first.",
    )


def comparison_page(
    report: dict[str, Any], differing: Sequence[tuple[Record, Record]], notes: Sequence[str]
) -> str:
    def outcome(a: Record, b: Record, measure: str) -> str:
        who = "neither", "only B", "only A", "both"
        return f"{measure}: {who[2 * bool(a.get(measure)) + bool(b.get(measure))]}"

    measures = [measure for measure in MEASURES if measure in report["measures"]]
    shown = sorted(differing, key=lambda pair: pair[0].get("length") or 0)[:MOST_MISSES]
    cut, projects = _first_projects(report["exact_by_project"])
    legend = (
        "A wins a function that passes for A and not for B. p is from McNemar's exact test: "
        "the chance of so uneven a split if neither system were better."
    )
    return _page(
        "Comparison of two systems",
        [*tables.comparison_legend(report), legend, *notes],
        [
            _section("Paired results", _table(tables.comparison_rows(report["measures"]))),
            _section(f"Exact, by project{cut}", _table(tables.comparison_rows(projects))),
        ],
        [
            _function({"A": a, "B": b}, {one: outcome(a, b, one) for one in measures})
            for a, b in shown
        ],
        f"{len(shown)} of the {len(differing)} functions on which they differ are on this page, "
        "from the shortest.",
    )


def explanation_page(explanations: Sequence["Explanation"]) -> str:
    def entry(one: "Explanation") -> _Entry:
        wrong = [one.divergence.step] if one.divergence else []
        panes = [
            _pane("C", one.source),
            _pane("Tokens", "\n".join(one.token_lines())),
            _pane("Steps", "\n".join(one.step_lines()), wrong, [one.verdict] * (not one.exact)),
        ]
        result = one.divergence.kind if one.divergence else one.verdict
        return _entry(one.name, f"{Path(one.file).name}:{one.line}", {"result": result}, panes)

    legend = (
        "A token is shown as position:text <declared type>. A step has its number, the token that "
        "it points at, its probability, the piece that it writes, and its likeliest rivals. "
        "The first step that differs from Clang's body is marked."
    )
    exact = sum(one.exact for one in explanations)
    return _page(
        "What the model saw and wrote",
        [legend],
        [],
        [entry(one) for one in sorted(explanations, key=lambda one: one.exact)],
        f"{exact} of {len(explanations)} functions are exact. Misses come first.",
    )
