"""Carries a model over to another vocabulary, as from -O0 to -O1."""

import numpy as np
import torch

from codegen_ll.compact.inputs import SOURCE_SIZES
from codegen_ll.compact.network import PointingTransformer
from codegen_ll.compact.vocabulary import Piece, Vocabulary


def with_vocabulary(
    earlier: PointingTransformer, known: Vocabulary, vocabulary: Vocabulary
) -> PointingTransformer:
    """A new word begins as the mean of the known words that share the most operations with it."""
    weights = earlier.state_dict()

    def operations(pieces: list[Piece]) -> torch.Tensor:
        table = torch.zeros(len(pieces), len(known.operations) + 1)
        for row, piece in zip(table, pieces, strict=True):
            row[np.frombuffer(piece.codes, np.uint16).tolist()] = 1
            row[-1] = piece.ends_word
        return torch.nn.functional.normalize(table)

    likeness = operations(vocabulary.pieces) @ operations(known.pieces).T
    shares = (likeness == likeness.amax(1, keepdim=True)).float()
    rows = {piece: row for row, piece in enumerate(known.pieces)}
    for share, piece in zip(shares, vocabulary.pieces, strict=True):
        if piece in rows:
            share.zero_()[rows[piece]] = 1
    for name in ("piece_embedding.weight", "word_head.weight"):
        weights[name] = shares / shares.sum(1, keepdim=True) @ weights[name]
    unknown = sum(SOURCE_SIZES)
    details = {key: row for row, key in enumerate(known.details, unknown + 1)}
    kept = [*range(unknown + 1), *(details.get(key, unknown) for key in vocabulary.details)]
    weights["source_embedding.weight"] = weights["source_embedding.weight"][kept]
    network = PointingTransformer(earlier.shape, vocabulary)
    network.load_state_dict(weights)
    return network
