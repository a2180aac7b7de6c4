"""Draws the README's plot from what `evaluate --json` wrote at each level.

pip install -r benchmarks/requirements.txt
python benchmarks/plot.py O0.json O1.json docs/accuracy.svg
"""

import json
import math
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from codegen_ll.evaluation.metrics import LENGTH_LIMITS

BANDS = [*(f"up to {limit}" for limit in LENGTH_LIMITS), f"over {LENGTH_LIMITS[-1]}"]


def curves(reports: Sequence[Path]) -> dict[str, list[float]]:
    """For each level, the exact share in each of `BANDS`; NaN where a band has no function."""
    found = {}
    for report in (json.loads(path.read_text()) for path in reports):
        exact = {band: row["exact"] for band, row in report["by_length"].items()}
        found[f"-O{report['level']}"] = [exact.get(band, math.nan) for band in BANDS]
    return found


def draw(lines: dict[str, list[float]], output: Path) -> None:
    from matplotlib import pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "same each time"})
    figure, axes = plt.subplots(figsize=(7, 3.4), layout="constrained")
    for label, exact in lines.items():
        axes.plot(BANDS, exact, "o-", label=label)
    axes.set(xlabel="IR tokens of the function", ylabel="exact, %", ylim=(0, 102))
    figure.legend(loc="outside upper center", ncols=len(lines), frameon=False)
    axes.grid(alpha=0.3)
    figure.savefig(output, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path, metavar="REPORT.json")
    parser.add_argument("output", type=Path, metavar="OUT.svg")
    arguments = parser.parse_args()
    if arguments.output.suffix != ".svg":
        parser.error("the last argument is the plot to write, and must end in .svg")
    draw(curves(arguments.reports), arguments.output)
