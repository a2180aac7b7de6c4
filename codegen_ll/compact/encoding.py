"""Runs the encoder over functions of any length, in calls of a bounded size."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from codegen_ll.compact.inputs import Features, Source, pack_source
from codegen_ll.data.arrays import Array, offsets_of
from codegen_ll.nn.shape import Shape
from codegen_ll.runtime import DeviceArray, Runtime

# Short functions share a call of about this many tokens: few enough to stay in a CPU's cache, or
# enough to keep a GPU busy.
_TOKENS_PER_CALL, _TOKENS_PER_GPU_CALL = 512, 16384
# Input longer than this many calls is encoded in chunks, since the encoder's activations take ten
# times the memory of its output.
_CALLS_PER_CHUNK = 8


def pack_in_blocks(
    sources: Sequence[Array], features: Features, window: int
) -> tuple[Source[Array], Array]:
    """Starts each function at a block of `window` tokens. Also returns the functions' offsets.

    The encoder then adds a function's numbers in the same order, whatever comes before it. That
    matters in int8, where rounding magnifies a difference in the last bit. One more block of
    padding ends the source.
    """
    lengths = np.array([*map(len, sources)])
    total, offsets = int(lengths.sum()), offsets_of(-(-lengths // window) * window)
    packed = pack_source(sources, features, total + 1)
    places = np.arange(total) + np.repeat(offsets[:-1] - offsets_of(lengths)[:-1], lengths)
    origins = np.full(offsets[-1] + window, total)  # Token `total` is padding.
    origins[places] = np.arange(total)
    links = np.arange(len(origins))
    links[places] = places[packed.links[:total]]
    return Source(*(part[origins] for part in packed))._replace(links=links), offsets


def _tokens_of(blocks: Array, window: int) -> Array:
    return (blocks[:, None] * window + np.arange(window)).ravel()


def _receptive_field(chunk: Array, links: Array, shape: Shape) -> Array:
    """The blocks of `window` tokens that the encoder's result for the blocks `chunk` depends on."""
    last = len(links) // shape.window - 1

    def with_neighbours(blocks: Array) -> Array:
        return np.unique(np.clip([blocks - 1, blocks, blocks + 1], 0, last))

    # The input and the output layer each read an adjacent token. Each layer between them reads the
    # adjacent blocks, and every token's link.
    blocks = with_neighbours(chunk)
    for _ in range(shape.encoder_layers):
        linked = links[_tokens_of(blocks, shape.window)] // shape.window
        blocks = np.union1d(with_neighbours(blocks), linked)
    return with_neighbours(blocks)


def _calls(links: Array, shape: Shape, longest: int) -> Iterator[tuple[Array, int, int]]:
    """Yields the tokens of each call, and the range of them that has its full context."""
    if len(links) <= longest:
        yield np.arange(len(links)), 0, len(links)
        return
    blocks = np.arange(len(links) // shape.window)
    for chunk in np.array_split(blocks, -(-len(links) // longest)):
        tokens = _tokens_of(_receptive_field(chunk, links, shape), shape.window)
        yield tokens, int(chunk[0]) * shape.window, int(chunk[-1] + 1) * shape.window


def encode(
    runtime: Runtime, shape: Shape, source: Source[Array], offsets: Array
) -> list[DeviceArray]:
    """Returns a `Memory`'s fields. `source` and `offsets` are those of `pack_in_blocks`."""
    at_once = _TOKENS_PER_GPU_CALL if runtime.is_gpu else _TOKENS_PER_CALL
    total = int(offsets[-1])
    firsts = offsets[np.unique(offsets[:-1] // at_once, return_index=True)[1]].tolist()
    memory: list[DeviceArray] = []
    for first, end in pairwise([*firsts, total]):
        size = max(end - first, 2 * shape.window)  # An exported encoder needs two blocks.
        features, coordinates, links, functions = (part[first : first + size] for part in source)
        links = (links - first).clip(0, size - 1)
        for tokens, start, stop in _calls(links, shape, _CALLS_PER_CHUNK * at_once):
            own_links = np.searchsorted(tokens, links[tokens]).clip(max=len(tokens) - 1)
            parts = runtime.run(
                "encode", features[tokens], coordinates[tokens], own_links, functions[tokens]
            )
            memory = memory or [runtime.zeros((total, part.shape[1])) for part in parts]
            place, count = int(np.searchsorted(tokens, start)), min(stop, end - first) - start
            for whole, part in zip(memory, parts, strict=True):
                whole[first + start : first + start + count] = part[place : place + count]
    return [*memory, *runtime.put(source.links)]
