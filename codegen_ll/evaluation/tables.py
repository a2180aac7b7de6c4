"""Arranges a report's figures in named rows, for the terminal and for the page."""

from itertools import pairwise
from typing import Any

from codegen_ll.evaluation.metrics import LENGTH_LIMITS

Rows = dict[str, dict[str, Any]]

TITLES = {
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
_RANGES = {f"up to {high}": f"{low + 1} to {high}" for low, high in pairwise((0, *LENGTH_LIMITS))}
_MOST_PROJECTS_PRINTED = 20
_CELL_WIDTH = 10


def overall_rows(report: dict[str, Any]) -> Rows:
    """A row that could only repeat `all` is left out."""
    rows = {"all": report["all"], "short": report["short"]}
    if report["over_projects"]["all"]["projects"] > 1:
        for name, over in report["over_projects"].items():
            if over:
                rows[f"{name}, mean of {over['projects']} projects"] = over["mean"]
                rows[f"{name}, worst: {over['worst']['project']}"] = over["worst"]
    rows["the paper's length filter"] = report["paper_filter"]
    for name, row in report["without_duplicates"].items():
        rows[f"{name}, no training duplicates"] = row
    for name, row in (
        ("all, no repeats", report["without_repeats"]["all"]),
        ("those with a candidate", report["answered"]),
    ):
        if row["count"] < report["all"]["count"]:
            rows[name] = row
    for k, row in report["pass_at_k"].items():
        rows[f"pass@{k}"] = {"count": report["all"]["count"], **row}
    return rows


def length_rows(report: dict[str, Any]) -> Rows:
    return {
        f"{_RANGES.get(band, band)} IR tokens": row for band, row in report["by_length"].items()
    }


def project_rows(report: dict[str, Any]) -> Rows:
    """The worst project comes first."""
    return dict(sorted(report["by_project"].items(), key=lambda item: item[1]["exact"]))


def printable(name: str) -> str:
    """A name from a user's files must not move the terminal's cursor or break a row."""
    return name if name.isprintable() else repr(name)


def text_table(report: dict[str, Any]) -> str:
    rows = overall_rows(report) | length_rows(report)
    if 1 < len(report["by_project"]) <= _MOST_PROJECTS_PRINTED:
        rows |= {f"project {name}": row for name, row in project_rows(report).items()}
    lines = [("", list(TITLES.values()))] + [
        (printable(name), ["-" if row.get(key) is None else row[key] for key in TITLES])
        for name, row in rows.items()
    ]
    width = max(len(name) for name, _ in lines)
    return "\n".join(
        name.ljust(width) + "".join(f"{cell:>{_CELL_WIDTH}}" for cell in cells)
        for name, cells in lines
    )
