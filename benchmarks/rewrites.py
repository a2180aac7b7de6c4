"""How often an equivalent rewrite is nearer to a function than a mutant with one operator changed.

python benchmarks/rewrites.py trees/{redis,libuv1,zlib,lua5.4}/compile_commands.json

The execution check must find that the rewrite behaves as the function does, and that the mutant
does not. A tie is a miss. Optimisation undoes many rewrites, which then cannot miss, so those
whose IR still differs are also counted apart.
"""

from argparse import ArgumentParser
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory

import numpy as np
from sets import sample

from codegen_ll import native
from codegen_ll.data.graphs import Triplet
from codegen_ll.embedding import Embedder
from codegen_ll.embedding.reading import Reader
from codegen_ll.evaluation import score
from codegen_ll.preprocessing.mutator.rewrites import HELD_OUT, TRAINED, mutated, rewritten
from codegen_ll.preprocessing.mutator.tree import ENCODING, Tree, count_tokens
from codegen_ll.preprocessing.slicing import Slicer
from codegen_ll.preprocessing.triplets import definition, graphs_with, tree_of
from codegen_ll.system.errors import CompileError

LEVELS, MOST_TOKENS = "20", 400
Cases = dict[tuple[str, str], list[Triplet]]  # by kind of rewrite and level


def trees_of(projects: Sequence[Path]) -> Iterator[Tree]:
    """Files come in a random order."""
    sources = [source for project in projects for source in sample(project, None)]
    for source in Random(0).sample(sources, len(sources)):
        if isinstance(unit := native.try_compiling(source.file), native.Unit):
            slicer = Slicer(source.file, 0)
            for function in unit.functions:
                if function.in_main_file and count_tokens(function.text) <= MOST_TOKENS:
                    yield from filter(None, [tree_of(slicer, function.name)])


def behaves(tree: Tree, body: str) -> bool | None:
    """None if it does not compile, or cannot be run."""
    own, other = (
        tree.declarations + definition(tree, one) for one in (tree.written(tree.body), body)
    )
    try:
        ir = native.text_of_source(native.CFile(Path("a.c"), ["-x", "c"], other.encode(ENCODING)))
        return score(own, ir, name=tree.function.name).behaves
    except CompileError:
        return None


def collect(projects: Sequence[Path], each: int, reader: Reader) -> tuple[Cases, Counter]:
    """Also counts the verdicts of the execution check, by kind."""
    cases, verdicts = defaultdict(list), Counter()
    for tree in trees_of(projects):
        random = Random(tree.written(tree.body))
        bodies = {
            kind: body
            for kind, rewrite in (TRAINED | HELD_OUT).items()
            if verdicts[kind, True] < each and (body := rewritten(tree, rewrite, random))
        }
        if not bodies or not (mutation := mutated(tree, random)):
            continue
        verdicts["mutant", verdict := behaves(tree, mutation)] += 1
        if verdict is not False:
            continue
        checked = {kind: behaves(tree, body) for kind, body in bodies.items()}
        verdicts.update(checked.items())
        bodies = {kind: body for kind, body in bodies.items() if checked[kind]}
        for level in LEVELS:
            everything = [tree.written(tree.body), mutation, *bodies.values()]
            own, mutant, *rewrites = graphs_with(tree, everything, reader, level)
            for kind, rewrite in zip(bodies, rewrites, strict=True):
                cases[kind, level].append(Triplet(own, rewrite, mutant))
    return cases, verdicts


def wins(embedder: Embedder, triplets: Sequence[Triplet]) -> tuple[np.ndarray, np.ndarray]:
    """For every triplet, and for those whose rewrite has other IR than the function."""
    own, rewrites, mutants = (embedder.vectors(graphs) for graphs in zip(*triplets, strict=True))
    won = (own * rewrites).sum(1) > (own * mutants).sum(1) + 1e-6
    return won, won[[one.rewrite != one.function for one in triplets]]


def print_table(cases: Cases, embedder: Embedder) -> None:
    titles = [f"-O{level}{part}" for level in LEVELS for part in ("", ", IR differs")]
    print("| rewrite |", " | ".join(titles), "|\n|" + " --- |" * (1 + len(titles)))
    rows = {
        kind: [one for level in LEVELS for one in wins(embedder, cases[kind, level])]
        for kind in TRAINED | HELD_OUT
        if cases[kind, LEVELS[0]]
    }
    for name, kinds in (("trained on", TRAINED), ("held out", HELD_OUT), ("all", [*rows])):
        columns = zip(*(rows[kind] for kind in kinds if kind in rows), strict=True)
        rows[name] = [*map(np.concatenate, columns)]
    for name, columns in rows.items():
        cells = (f"{100 * fmean(one):.1f} ({len(one)})" if len(one) else "" for one in columns)
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=200, help="the most cases of each kind")
    parser.add_argument("--model", type=Path, help="default: the shipped model")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch:
        cases, verdicts = collect(arguments.projects, arguments.each, Reader(Path(scratch)))
    for kind in ("mutant", *TRAINED, *HELD_OUT):
        same, other, unknown = (verdicts[kind, one] for one in (True, False, None))
        print(f"{kind}: {same} behave, {other} differ, {unknown} not run")
    print_table(cases, Embedder(arguments.model))
