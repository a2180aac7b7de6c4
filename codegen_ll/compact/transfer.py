"""Carries a model's weights over to another vocabulary or schema, matching both by name."""

import numpy as np
import torch
from torch import Tensor

from codegen_ll.compact.inputs import EmbeddingTable
from codegen_ll.compact.network import PointingTransformer
from codegen_ll.compact.vocabulary import Vocabulary


def _piece_shares(known: Vocabulary, wanted: Vocabulary) -> Tensor:
    """How much of each known piece goes into each wanted one: (wanted, known).

    A new piece begins as the mean of the known ones that share the most operations with it.
    """
    names = [*dict.fromkeys([*known.schema.operations, *wanted.schema.operations])]
    column = {name: number for number, name in enumerate(names)}

    def operations(vocabulary: Vocabulary) -> Tensor:
        table = torch.zeros(len(vocabulary.pieces), len(names) + 1)
        for row, piece in zip(table, vocabulary.pieces, strict=True):
            row[[column[name] for name in vocabulary.schema.names(piece.codes)]] = 1
            row[-1] = piece.ends_word
        return torch.nn.functional.normalize(table)

    likeness = operations(wanted) @ operations(known).T
    shares = (likeness == likeness.amax(1, keepdim=True)).float()
    rows = {known.spell(piece): row for row, piece in enumerate(known.pieces)}
    for share, text in zip(shares, map(wanted.spell, wanted.pieces), strict=True):
        if text in rows:
            share.zero_()[rows[text]] = 1
    return shares / shares.sum(1, keepdim=True)


def _matched_rows(weights: Tensor, known: EmbeddingTable, wanted: EmbeddingTable) -> Tensor:
    """Copies embeddings by column name. A new column starts at zero, so it has no effect yet."""
    rows = weights.new_zeros(wanted.size, weights.shape[1])
    for column in known.columns:
        old, new = known.span(column.name), wanted.span(column.name)
        if new:
            rows[new[: len(old)]] = weights[old[: len(new)]]
        else:  # Older data lacks this column, so every input gets its embedding for 0.
            rows[wanted.span(wanted.columns[0].name)] += weights[old[0]]
    return rows


def with_vocabulary(
    earlier: PointingTransformer, known: Vocabulary, wanted: Vocabulary
) -> PointingTransformer:
    network, weights = PointingTransformer(earlier.shape, wanted), earlier.state_dict()
    shares = _piece_shares(known, wanted)
    for name in ("piece_embedding.weight", "word_head.weight"):
        weights[name] = shares @ weights[name]
    old, new = earlier.features, network.features
    source = _matched_rows(weights["source_embedding.weight"], old.source_table, new.source_table)
    # Row 0 is the embedding for details that were not seen in training.
    known_rows = {key: row for row, key in enumerate(known.details, 1)}
    details = np.array([0, *(known_rows.get(key, 0) for key in wanted.details)])
    source[new.source_table.span("detail")] = weights["source_embedding.weight"][
        old.source_table.span("detail").start + details
    ]
    weights["source_embedding.weight"] = source
    weights["state_embedding.weight"] = _matched_rows(
        weights["state_embedding.weight"], old.state_table, new.state_table
    )
    network.load_state_dict(weights)
    return network
