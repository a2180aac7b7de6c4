"""Concatenates graphs into the arrays that EECS reads. Nothing here needs torch."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np

from codegen_ll.data.arrays import Array, offsets_of, padded
from codegen_ll.data.graphs import Graph
from codegen_ll.data.shards import Lexicon
from codegen_ll.nn.shape import LIGHT, Design

STAGES = ("embed",)
BLOCK_OFFSETS, INSTRUCTION_OFFSETS = 128, 32
_WORDS, _PAIRS = 15, 8
FEATURES = _WORDS + _PAIRS + 1
_REGISTERS = (b"SID-", b"BID-", b"%")


class Packed[Table](NamedTuple):
    distinct: Table
    """For each distinct instruction, its hashed embedding indices or its sentence-BERT vector."""
    instructions: Table
    """Indices into `distinct`."""
    places: Table
    """An instruction's block number, its offset in the block, and its offset in the graph.

    With guards, two columns follow: the test that leads to its block, and the outcome that does.
    """
    owners: Table
    """Which graph an instruction belongs to; -1 for padding."""
    senders: Table
    receivers: Table
    firsts: Table
    """Each graph's first instruction."""


def without_names(line: bytes) -> bytes:
    return b" ".join(word for word in line.split() if word[:1] != b"@") if b"@" in line else line


@lru_cache(1 << 19)
def _hashed(line: bytes) -> bytes:
    """Hashes the features of an instruction.

    They are each word, each (opcode, position, operand) triple, and the whole line. The last two
    omit register numbers, which optimisation changes.
    """
    words = line.split()
    lasting = [word for word in words if not word.startswith(_REGISTERS)]
    opcode = crc32(words[0])
    hashes = [*map(crc32, words[:_WORDS]), crc32(b" ".join(lasting), 1)]
    hashes += [crc32(word, opcode + place) for place, word in enumerate(lasting[1 : _PAIRS + 1])]
    return np.array(hashes, np.uint32).tobytes().ljust(4 * FEATURES, b"\0")


def instruction_encoder(design: Design, device: str = "cpu") -> Callable[[Sequence[bytes]], Array]:
    def light(lines: Sequence[bytes]) -> Array:
        hashes = np.frombuffer(b"".join(map(_hashed, lines)), np.uint32).reshape(-1, FEATURES)
        return np.where(hashes, hashes % (design.buckets - 1) + 1, 0).astype(np.int64)

    if design.instruction_encoder == LIGHT:
        return light
    from codegen_ll.eecs.sentences import SentenceEncoder

    return SentenceEncoder(design.instruction_encoder, device)


def shortened(graph: Graph, longest: int) -> Graph:
    if len(graph.instructions) <= longest:
        return graph
    ends = np.unique(np.minimum(np.cumsum(graph.block_sizes), longest))
    jumps = np.reshape(graph.jumps, (-1, 2))
    return Graph(
        graph.instructions[:longest], np.diff(ends, prepend=0), jumps[(jumps < len(ends)).all(1)]
    )


def _guards(jumps: Array, ends: Array) -> Array:
    """For each block, a test's index and its outcome: 1 for true and 2 for false.

    The outcome is 0 unless the only way in is a two-way branch. The instruction before the branch
    stands for its test.
    """
    sources, targets = jumps.T
    ways_out, ways_in = (np.bincount(one, minlength=len(ends)) for one in (sources, targets))
    outcomes = 1 + (np.diff(sources, prepend=-1) == 0)
    guarded = (ways_out[sources] == 2) & (ways_in[targets] == 1)
    guards = np.column_stack([ends - 1, np.zeros_like(ends)])
    guards[targets[guarded]] = np.column_stack([ends[sources] - 2, outcomes])[guarded]
    return guards


def pack_graphs(
    graphs: Sequence[Graph],
    encode: Callable[[Sequence[bytes]], Array],
    unit: int,
    hide_names: bool = False,
    guards: bool = False,
) -> Packed[Array]:
    """Pads the length to a multiple of `unit`, itself a multiple of the attention window."""
    lexicon = Lexicon()
    instructions = lexicon.numbers(line for graph in graphs for line in graph.instructions)
    count, index = len(instructions), np.arange(len(instructions))
    sizes = np.concatenate([graph.block_sizes for graph in graphs])
    block_counts = [len(graph.block_sizes) for graph in graphs]
    leaders, entries = offsets_of(sizes)[:-1], offsets_of(block_counts)[:-1]
    entry_of = np.repeat(entries, block_counts)
    blocks = np.repeat(np.arange(len(sizes)), sizes)
    owners = np.repeat(np.arange(len(graphs)), [len(graph.instructions) for graph in graphs])
    places = [
        np.minimum(blocks - entry_of[blocks], BLOCK_OFFSETS - 1),
        np.minimum(index - leaders[blocks], INSTRUCTION_OFFSETS - 1),
        index - leaders[entries][owners],
    ]
    # Blocks are joined at their first instructions: along each jump, and each to the entry block.
    jumps = [
        np.reshape(graph.jumps, (-1, 2)).astype(int) + entry
        for graph, entry in zip(graphs, entries, strict=True)
    ]
    if guards:
        places += [*_guards(np.vstack(jumps), leaders + sizes)[blocks].T]
    pairs = leaders[np.vstack([*jumps, np.column_stack([entry_of, np.arange(len(sizes))])])]
    length = max(2, -(-count // unit)) * unit
    keys = [pairs @ (length, 1), pairs @ (1, length), np.arange(length) * (length + 1)]
    senders, receivers = np.divmod(np.unique(np.concatenate(keys)), length)
    return Packed(
        encode([*map(without_names, lexicon.texts)] if hide_names else lexicon.texts),
        padded(instructions, length),
        padded(np.column_stack(places), length),
        padded(owners, length, -1),
        senders,
        receivers,
        leaders[entries],
    )
