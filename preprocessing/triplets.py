"""A function, a rewrite of it and a mutant, which teach the embedding model what matters."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from random import Random

from codegen_ll import native
from codegen_ll.data.graphs import UNREADABLE, Graph, Triplet
from codegen_ll.embedding.reading import Reader
from codegen_ll.preprocessing.mutator.rewrites import TRAINED, mutated, rewritten
from codegen_ll.preprocessing.mutator.tree import ENCODING, Tree, names_in
from codegen_ll.preprocessing.mutator.variants import header
from codegen_ll.preprocessing.slicing import Slicer
from codegen_ll.system.errors import CompileError

LONGEST = 200
"""The most instructions at the first level in a function that gets triplets."""
NO_TRIPLET = Triplet(UNREADABLE, UNREADABLE, UNREADABLE)
_DIRECTIVE = re.compile(rb"^[ \t]*#(?!pragma pack).*\n", re.MULTILINE)
_SUFFIX = re.compile(rb"_variant\d+_")
_REWRITES_TRIED = 2


def tree_of(slicer: Slicer, name: str) -> Tree | None:
    """None for a recursive function too, as a copy under another name would not be recursive."""
    with suppress(CompileError):
        c = _DIRECTIVE.sub(b"", slicer.outline.slice(name, native.Detail.DECLARATIONS))
        tree = Tree(c.decode(ENCODING)) if c else None
        if tree and name not in names_in(tree.written(tree.body)):
            return tree
    return None


def definition(tree: Tree, body: str, suffix: str = "") -> str:
    parameters = [one.declaring(one.name) for one in tree.parameters]
    return f"{header(tree.function, tree.function.name + suffix, parameters)} {body}\n"


def graphs_with(tree: Tree, bodies: Sequence[str], reader: Reader, level: str) -> list[Graph]:
    """The function's graph with each body. They share a module, so that Clang starts only once."""
    definitions = (definition(tree, body, f"_variant{n}_") for n, body in enumerate(bodies))
    text = (tree.declarations + "".join(definitions)).encode(ENCODING)
    found = {one.name: one.graph for one in reader.read(native.CFile(Path("a.i"), (), text), level)}
    graphs = (found[f"{tree.function.name}_variant{n}_"] for n in range(len(bodies)))
    # `__func__` and static variables are named after their function.
    return [
        one._replace(instructions=[_SUFFIX.sub(b"", line) for line in one.instructions])
        for one in graphs
    ]


def triplet(tree: Tree | None, reader: Reader, level: str) -> Triplet:
    """Prefers a rare kind of rewrite, and one that optimisation does not undo."""
    if not tree:
        return NO_TRIPLET
    random = Random(level + tree.written(tree.body))
    every = (rewritten(tree, kind, random) for kind in TRAINED.values())
    rewrites = [*islice(filter(None, every), _REWRITES_TRIED)]
    if not rewrites or not (mutation := mutated(tree, random)):
        return NO_TRIPLET
    tried = [random.choice(rewrites)] if level == "0" else rewrites
    try:
        own, mutant, *others = graphs_with(
            tree, [tree.written(tree.body), mutation, *tried], reader, level
        )
    except (CompileError, KeyError):  # An attribute may keep Clang from emitting the function.
        return NO_TRIPLET
    rewrite = next((one for one in others if one != own), own)
    return NO_TRIPLET if mutant in (own, rewrite) else Triplet(own, rewrite, mutant)
