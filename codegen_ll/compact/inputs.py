"""Lays functions end to end, as the Transformer reads them."""

from collections.abc import Sequence
from functools import cache
from typing import Generic, NamedTuple

import numpy as np

from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.arrays import Array, Table, offsets_of, padded

# Token kinds, as csrc/scope.h numbers them: three opening brackets, three closing, the semicolon.
_OPENING, _CLOSING, _LEFT_BRACE, _RIGHT_BRACE, _SEMICOLON = range(3), range(3, 6), 2, 5, 6
CONTINUE = 107  # FirstClangKind + tok::kw_continue
# Kind, three levels of type, identity, depth. Then comes the detail, whose size the vocabulary has.
SOURCE_SIZES = (640, 256, 256, 256, 33, 8)
# The columns of MachineState in csrc/machine.h.
STATE_SIZES = (64, 24, 64, 40, 48, 48, 2, 12, 8, 32, 16, 32)
STACK_DEPTH, OPEN_LABELS = 7, 8


class Source(NamedTuple, Generic[Table]):
    features: Table
    """Rows of the embedding table, which are summed for each token."""
    coordinates: Table
    """A token's index, its depth in brackets and the number of its statement."""
    links: Table
    """For a bracket its partner; for another token the bracket that encloses it."""
    functions: Table
    """Which function a token belongs to; -1 for padding."""


@cache
def _bounds(sizes: tuple[int, ...]) -> tuple[Array, Array]:
    return np.array(sizes) - 1, offsets_of(sizes)[:-1]


def _table_rows(columns: Array, sizes: tuple[int, ...]) -> Array:
    largest, starts = _bounds(sizes)
    return np.minimum(columns, largest) + starts


def state_features(states: Array) -> Array:
    return _table_rows(states, STATE_SIZES)


def step_coordinates(numbers: Array, states: Array) -> Array:
    return np.column_stack([numbers, states[:, STACK_DEPTH], states[:, OPEN_LABELS]])


def _brackets(kinds: Array, functions: Array, starts: Array) -> tuple[Array, Array]:
    opens, closes = np.isin(kinds, _OPENING), np.isin(kinds, _CLOSING)
    change = opens.astype(np.int64) - closes
    inside = np.cumsum(change) + closes  # a bracket counts as within its own pair
    inside -= (np.cumsum(change) - change)[starts][functions]
    index = np.arange(len(kinds))
    keys = inside * len(kinds) + index
    openers = np.concatenate([[-1], np.sort(keys[opens])])
    enclosing = openers[np.searchsorted(openers, keys, side="right") - 1] % len(kinds)
    links = np.where((inside > 0) & (functions[enclosing] == functions), enclosing, index)
    links[links[closes]] = index[closes]
    return np.maximum(inside - opens - closes, 0), links


def pack_source(tokens_of: Sequence[Array], vocabulary: Vocabulary, length: int) -> Source[Array]:
    tokens = np.concatenate(tokens_of)
    sizes = [len(one) for one in tokens_of]
    starts = offsets_of(sizes)[:-1]
    functions = np.repeat(np.arange(len(sizes)), sizes)
    kinds = tokens[:, 0]
    depth, links = _brackets(kinds, functions, starts)
    ends = np.isin(kinds, (_LEFT_BRACE, _RIGHT_BRACE, _SEMICOLON))
    statements: Array = np.cumsum(ends) - ends
    index = np.arange(len(tokens))
    coordinates = [index - starts[functions], depth, statements - statements[starts][functions]]
    columns = np.column_stack([tokens[:, [0, 1, 2, 3, 5]], depth, vocabulary.detail_ids(tokens)])
    features = _table_rows(columns, (*SOURCE_SIZES, len(vocabulary.details) + 1))
    return Source(
        padded(features, length),
        padded(np.column_stack(coordinates), length),
        padded(links, length),
        padded(functions, length, -1),
    )
