"""Arranges a report's figures in named rows, for the terminal and for the page."""

from collections.abc import Sequence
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
    "saving_in_instructions": "saving: IR",
    "saving_in_object_size": "saving: bytes",
}
_RANGES = {f"up to {high}": f"{low + 1} to {high}" for low, high in pairwise((0, *LENGTH_LIMITS))}
_STEPPING = {
    "checked": ", stepping down to the first exact candidate (not top-1)",
    "unchecked": ", stepping down by its own confidence",
}
_MOST_PROJECTS_PRINTED = 20
_SMALLEST_P = 1e-9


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
    for level, row in report.get("by_level", {}).items():
        rows[f"those written at {level}"] = row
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


def heading(report: dict[str, Any]) -> str:
    run, versions = report["run"], report["run"]["versions"]
    return (
        f"{printable(run['model'])} at -O{report['level']}"
        + _STEPPING.get(run.get("step_down"), "")
        + ", only the functions that it answers" * run["only_answered"]
        + f" (codegen_ll {versions['codegen_ll']}, LLVM {versions['llvm']})"
    )


def cell(value: object) -> str:
    return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)


def aligned(lines: Sequence[Sequence[object]]) -> str:
    """A table for the terminal. Each line begins with its name."""
    cells = [[printable(cell(value)) for value in line] for line in lines]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])])
        for name, *figures in cells
    )


def text_table(report: dict[str, Any]) -> str:
    rows = overall_rows(report) | length_rows(report)
    if 1 < len(report["by_project"]) <= _MOST_PROJECTS_PRINTED:
        rows |= {f"project {name}": row for name, row in project_rows(report).items()}
    keys = [key for key in TITLES if "saving" not in key or report["all"].get(key) is not None]
    figures = ([name, *map(row.get, keys)] for name, row in rows.items())
    return aligned([["", *map(TITLES.get, keys)], *figures])


def comparison_legend(report: dict[str, Any]) -> list[str]:
    sides = {"A": report["a"], "B": report["b"]}
    return [
        printable(f"{letter} is {side['records']}" + f" ({side['model']})" * bool(side["model"]))
        for letter, side in sides.items()
    ]


def comparison_rows(rows: Rows) -> list[list[object]]:
    titles = ["", "functions", "A", "B", "A wins", "A loses", "A - B", "95% interval", "p"]
    return [[*titles]] + [
        [
            "exact, no repeats" if name == "exact_without_repeats" else name,
            *(row[key] for key in ("count", "a", "b", "wins", "losses", "difference")),
            "{:.2f} to {:.2f}".format(*row["difference_interval"]),
            f"{row['p']:.2g}" if row["p"] >= _SMALLEST_P else f"<{_SMALLEST_P}",
        ]
        for name, row in rows.items()
    ]
