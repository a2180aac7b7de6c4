"""IR as the embedding model reads it, and its shards. Nothing here needs LLVM or torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from codegen_ll.data.arrays import Array, offsets_of
from codegen_ll.data.shards import Arrays, Lexicon, Manifest, Shard, require_below, require_offsets


class Graph(NamedTuple):
    instructions: Sequence[bytes]
    """Each instruction as a line of words."""
    block_sizes: Sequence[int] | Array
    jumps: Sequence[tuple[int, int]] | Array
    """The edges of the control-flow graph, as pairs of block numbers."""

    @classmethod
    def joined(cls, graphs: Sequence["Graph"]) -> "Graph":
        """Joins the graphs of a program's functions into one."""
        firsts = offsets_of([len(graph.block_sizes) for graph in graphs]).tolist()
        return cls(
            [line for graph in graphs for line in graph.instructions],
            [size for graph in graphs for size in graph.block_sizes],
            [
                (one + first, other + first)
                for graph, first in zip(graphs, firsts, strict=False)
                for one, other in graph.jumps
            ],
        )


UNREADABLE = Graph([b"unreadable"], [1], [])
"""The placeholder for a program that Clang refused, so that scoring can count it as an error."""


TRIPLETS = "triplets"
"""The kind of data set whose examples have, after a form for each level, a Triplet for each."""


class Triplet(NamedTuple):
    function: Graph
    rewrite: Graph
    """It means the same as the function."""
    mutant: Graph
    """It differs from the function by one operator."""


class FunctionGraph(NamedTuple):
    name: str
    file: str
    line: int
    graph: Graph
    digest: int = 0
    """Tells apart functions that share a name, a file and a line."""


@dataclass
class GraphExample:
    forms: Sequence[Graph]
    """One graph for each optimisation level."""
    fingerprint: int
    label: bytes = b""
    source_words: Sequence[bytes] = ()
    """The source tokens, which the recovery objective predicts from the IR."""

    @property
    def size(self) -> int:
        return sum(len(form.instructions) for form in self.forms)


@dataclass
class GraphShard(Arrays):
    """Examples with one graph for each level. Strings are stored as indices into `lexicon`."""

    instructions: Array
    instruction_offsets: Array
    block_sizes: Array
    block_offsets: Array
    jumps: Array
    jump_offsets: Array
    words: Array
    word_offsets: Array
    labels: Array

    @classmethod
    def of(cls, examples: Sequence[GraphExample]) -> "GraphShard":
        lexicon, graphs = Lexicon(), [form for one in examples for form in one.forms]
        return cls(
            instructions=lexicon.numbers(line for graph in graphs for line in graph.instructions),
            instruction_offsets=offsets_of([len(graph.instructions) for graph in graphs]),
            block_sizes=np.array(
                [size for graph in graphs for size in graph.block_sizes], np.int32
            ),
            block_offsets=offsets_of([len(graph.block_sizes) for graph in graphs]),
            jumps=np.array([jump for graph in graphs for jump in graph.jumps], np.int32).reshape(
                -1, 2
            ),
            jump_offsets=offsets_of([len(graph.jumps) for graph in graphs]),
            words=lexicon.numbers(word for one in examples for word in one.source_words),
            word_offsets=offsets_of([len(one.source_words) for one in examples]),
            labels=lexicon.numbers(one.label for one in examples),
            **lexicon.arrays(),
            fingerprints=np.array([one.fingerprint for one in examples], np.uint64),
        )

    def check(self) -> None:
        super().check()
        count = (len(self.instruction_offsets) - 1) // len(self) * len(self)
        require_offsets(self.instruction_offsets, len(self.instructions), count, least=1)
        require_offsets(self.block_offsets, len(self.block_sizes), count, least=1)
        require_offsets(self.jump_offsets, len(self.jumps), count)
        require_offsets(self.word_offsets, len(self.words), len(self))
        for texts in (self.instructions, self.words, self.labels):
            require_below(texts, len(self.lexicon_offsets) - 1)
        blocks = np.repeat(np.diff(self.block_offsets), np.diff(self.jump_offsets))[:, None]
        whole = np.add.reduceat(self.block_sizes, self.block_offsets[:-1]) == np.diff(
            self.instruction_offsets
        )
        if (
            not whole.all()
            or self.block_sizes.min() < 1
            or ((self.jumps < 0) | (self.jumps >= blocks)).any()
        ):
            raise ValueError("its block sizes or jumps do not match its instructions")

    @property
    def sizes(self) -> Array:
        """The number of instructions, indexed by (example, form)."""
        return np.diff(self.instruction_offsets).reshape(len(self), -1)

    def example(self, index: int) -> GraphExample:
        def part(array: Array, offsets: Array, at: int) -> Array:
            return array[offsets[at] : offsets[at + 1]]

        def texts(numbers: Array) -> list[bytes]:
            return [*map(self.lexicon.__getitem__, numbers.tolist())]

        count = (len(self.block_offsets) - 1) // len(self)
        forms = [
            Graph(
                texts(part(self.instructions, self.instruction_offsets, at)),
                part(self.block_sizes, self.block_offsets, at),
                part(self.jumps, self.jump_offsets, at),
            )
            for at in range(index * count, (index + 1) * count)
        ]
        words = texts(part(self.words, self.word_offsets, index))
        return GraphExample(
            forms, int(self.fingerprints[index]), self.lexicon[self.labels[index]], words
        )


def shard_kind(manifest: Manifest) -> type[Arrays]:
    return GraphShard if manifest.reading else Shard
