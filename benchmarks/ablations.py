"""EECS's ablations and variants, each trained for as many steps on a part of POJ-104.

python benchmarks/ablations.py poj-104 work --each 50 --steps 120

Other options go to `classify`.
"""

import json
import sys
from argparse import ArgumentParser
from contextlib import redirect_stdout
from pathlib import Path

from codegen_ll.cli import main

SWITCHES = [
    [],
    ["--raw-registers"],
    ["--graph", "none"],
    ["--no-contrast"],
    ["--no-recovery"],
    ["--graph", "gcn"],
    ["--graph", "ggnn"],
]

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("classes", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--each", type=int, default=50, help="programs of each class")
    parser.add_argument("--steps", type=int, default=120)
    arguments, others = parser.parse_known_args()
    part = arguments.work / "classes"
    for folder in () if part.exists() else arguments.classes.resolve().iterdir():
        (part / folder.name).mkdir(parents=True)
        for path in sorted(folder.iterdir())[: arguments.each]:
            (part / folder.name / path.name).symlink_to(path)
    for number, switch in enumerate(SWITCHES):
        run, figures = arguments.work / str(number), arguments.work / f"{number}.json"
        data = arguments.work / ("raw" if "--raw-registers" in switch else "data")
        options = ["--levels", "0,z", "--max-steps", arguments.steps, "--json", figures, *switch]
        with redirect_stdout(sys.stderr):
            command = ["classify", part, "-o", run, "--data", data, *options, *others]
            if status := main([*map(str, command)]):
                sys.exit(status)
        print(" ".join(switch) or "whole", json.loads(figures.read_text()), flush=True)
