"""Draws the README's plot from what `evaluate --json` wrote at each level.

pip install -r benchmarks/requirements.txt
python benchmarks/plot.py O0.json O1.json docs/accuracy.svg
"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot as plt

PAPER = {0: 49.57, 1: 38.73}  # on functions of at most 512 tokens

if __name__ == "__main__":
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "same each time"})
    figure, axes = plt.subplots(figsize=(7, 3.4), layout="constrained")
    for path in sys.argv[1:-1]:
        report = json.loads(Path(path).read_text())
        level, bands = report["level"], report["by_length"]
        (line,) = axes.plot(
            [*bands], [band["exact"] for band in bands.values()], "o-", label=f"-O{level}"
        )
        short = [*bands].index("up to 512")
        axes.plot(
            [0, short],
            [PAPER[level]] * 2,
            "--",
            color=line.get_color(),
            label=f"the paper, -O{level}",
        )
    axes.set(xlabel="IR tokens of the function", ylabel="exact, %", ylim=(0, 102))
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    axes.grid(alpha=0.3)
    figure.savefig(sys.argv[-1], metadata={"Date": None, "Creator": None})
