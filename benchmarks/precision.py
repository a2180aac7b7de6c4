"""Counts the functions that int8 gains and loses against float32, by greedy search.

python benchmarks/precision.py trees/zlib/compile_commands.json angha-small --files 500
"""

import os
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sets import sample

from codegen_ll import native
from codegen_ll.data.arrays import Array
from codegen_ll.models.folder import shipped_folder
from codegen_ll.runtime import FLOAT32, INT8, graph_file
from codegen_ll.translation.proposals import load_proposer

FLOOR = -50.0  # No body this unlikely is exact, and ending it would take most of the time.


def exact(model: Path, precision: str, functions: Sequence[native.Function]) -> Array:
    os.environ["CODEGEN_LL_PRECISION"] = precision
    found = zip(functions, load_proposer(model).propose_above(functions, 1, FLOOR), strict=True)
    return np.array([any(one.compare(body).exact for body in bodies) for one, bodies in found])


def row(name: str, precise: Array, fast: Array) -> None:
    lost, gained, count = (precise & ~fast).sum(), (fast & ~precise).sum(), len(fast)
    change, error = 100 * (gained - lost) / count, 100 * np.sqrt(gained + lost) / count
    shares = f"{100 * precise.mean():.2f} | {100 * fast.mean():.2f}"
    print(
        f"| {name} | {count:,} | {shares} | {lost} | {gained} | {change:+.2f} ± {error:.2f} |",
        flush=True,
    )


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=Path, metavar="SOURCE")
    parser.add_argument("--model", type=Path, default=shipped_folder(0))
    parser.add_argument("--files", type=int, help="a sample of this many from each source")
    parser.add_argument(
        "--longest", type=int, default=1 << 30, help="the most tokens in a function"
    )
    arguments = parser.parse_args()
    if not graph_file(arguments.model, "encode", INT8).exists():
        parser.error(f"{arguments.model} has no int8 graphs; run `export` on it")
    level, results = load_proposer(arguments.model).level, []
    print("| source | functions | float32 | int8 | lost | gained | points, ± standard error |")
    print("| --- " * 7 + "|")
    for source in arguments.sources:
        units = [native.try_compiling(one.file, level) for one in sample(source, arguments.files)]
        functions = [
            one
            for unit in units
            if isinstance(unit, native.Unit)
            for one in unit.functions
            if len(one.tokens()) <= arguments.longest
        ]
        results.append([exact(arguments.model, one, functions) for one in (FLOAT32, INT8)])
        row(source.parent.name if source.suffix == ".json" else source.name, *results[-1])
    row("all", *np.concatenate(results, 1))


if __name__ == "__main__":
    main()
