"""Draws the README's plot from what `evaluate --json` wrote at each level.

pip install -r benchmarks/requirements.txt
python benchmarks/plot.py O0.json O1.json docs/accuracy.svg
"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot as plt

if __name__ == "__main__":
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "same each time"})
    figure, axes = plt.subplots(figsize=(7, 3.4), layout="constrained")
    for path in sys.argv[1:-1]:
        report = json.loads(Path(path).read_text())
        level, bands = report["level"], report["by_length"]
        exact = [band["exact"] for band in bands.values()]
        axes.plot([*bands], exact, "o-", label=f"-O{level}")
    axes.set(xlabel="IR tokens of the function", ylabel="exact, %", ylim=(0, 102))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    axes.grid(alpha=0.3)
    figure.savefig(sys.argv[-1], metadata={"Date": None, "Creator": None})
