"""Concatenates functions into the arrays that the Transformer reads."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.arrays import Array, offsets_of, padded
from codegen_ll.data.schema import Column, Schema

_BRACKET_DEPTH = Column("bracket_depth", 8, is_count=True)


class Source[Table](NamedTuple):
    """Its fields are numpy arrays, or torch tensors."""

    features: Table
    """Embedding indices, whose vectors are summed for each token. The first is the token's kind."""
    coordinates: Table
    """A token's index, its depth in brackets and the number of its statement."""
    links: Table
    """For a bracket its partner; for another token the bracket that encloses it."""
    functions: Table
    """Which function a token belongs to; -1 for padding."""


class EmbeddingTable:
    """Lays out several categorical columns in one embedding table, with a row for each value."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        *starts, self.size = offsets_of([column.size for column in columns]).tolist()
        self._starts = np.array(starts)
        self._largest = np.array([one.size - 1 if one.is_count else self.size for one in columns])

    def rows(self, values: Array) -> Array:
        return np.minimum(values, self._largest) + self._starts

    def span(self, name: str) -> range:
        """The rows of one column; none if there is no such column."""
        for column, start in zip(self.columns, self._starts.tolist(), strict=True):
            if column.name == name:
                return range(start, start + column.size)
        return range(0)


class Features:
    """Picks the columns that a model was trained with, by name, from tokens and states."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, given, own = vocabulary, vocabulary.schema, vocabulary.trained_with
        plain = [column for column in own.token_columns if column.name != "detail"]
        details = Column("detail", len(vocabulary.details) + 1)
        self.source_table = EmbeddingTable([*plain, _BRACKET_DEPTH, details])
        self.state_table = EmbeddingTable(own.state_columns)
        self._tokens = [given.token_column[column.name] for column in plain]
        self._states = np.array([given.state_column[one.name] for one in own.state_columns])
        self._counts = np.array([given.state_column[one] for one in ("stack_depth", "open_labels")])

    def of_tokens(self, tokens: Array, depth: Array) -> Array:
        details = self.vocabulary.detail_ids(tokens)
        return self.source_table.rows(np.column_stack([tokens[:, self._tokens], depth, details]))

    def of_states(self, states: Array) -> Array:
        return self.state_table.rows(states.take(self._states, 1))

    def step_coordinates(self, numbers: Array, states: Array) -> Array:
        return np.concatenate([numbers[:, None], states.take(self._counts, 1)], 1)


def is_one_of(kinds: Array, spellings: Iterable[str], schema: Schema) -> Array:
    return (kinds == np.array([schema.token_kinds[text] for text in spellings])[:, None]).any(0)


def _brackets(kinds: Array, functions: Array, starts: Array, schema: Schema) -> tuple[Array, Array]:
    """Each token's depth in brackets, and its link."""
    opens, closes = is_one_of(kinds, "([{", schema), is_one_of(kinds, ")]}", schema)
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


def pack_source(tokens_of: Sequence[Array], features: Features, length: int) -> Source[Array]:
    tokens, schema = np.concatenate(tokens_of), features.vocabulary.schema
    sizes = [len(one) for one in tokens_of]
    starts = offsets_of(sizes)[:-1]
    functions = np.repeat(np.arange(len(sizes)), sizes)
    kinds = tokens[:, schema.token_column["kind"]]
    depth, links = _brackets(kinds, functions, starts, schema)
    ends = is_one_of(kinds, "{};", schema)
    statements: Array = np.cumsum(ends) - ends
    index = np.arange(len(tokens))
    coordinates = [index - starts[functions], depth, statements - statements[starts][functions]]
    return Source(
        padded(features.of_tokens(tokens, depth), length),
        padded(np.column_stack(coordinates), length),
        padded(links, length),
        padded(functions, length, -1),
    )
