"""Gets candidates from a text model. A source longer than it was trained on gets none."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import torch

from codegen_ll import native
from codegen_ll.data.shards import Example, Shard
from codegen_ll.models.folder import Description
from codegen_ll.models.stored import Model
from codegen_ll.representations.interface import representation
from codegen_ll.representations.text import source_words
from codegen_ll.runtime.devices import device_named
from codegen_ll.runtime.transfer import map_leaves
from codegen_ll.text.curriculum import Pairs, TextObjective, text_batch
from codegen_ll.text.network import END, LLVM, C, TextTransformer, TextVocabulary
from codegen_ll.text.search import search_text


class TextProposer:
    def __init__(self, folder: Path, stored: Description, device: str) -> None:
        model = Model[TextTransformer, TextVocabulary].load(folder)
        self.representation, self.level = stored.representation, stored.level
        self.device = device_named(device)
        self.network, self.vocabulary = model.network.to(self.device), model.vocabulary

    def propose(
        self, functions: Sequence[native.Function], beam: int
    ) -> Sequence[Sequence[native.Body]]:
        vocabulary, decode = self.vocabulary, representation(self.representation).decode
        sources = [
            np.array(
                [*(piece for word in source_words(one) for piece in vocabulary.split(word)), END]
            )
            for one in functions
        ]
        fits = [len(source) <= vocabulary.longest for source in sources]
        found = iter(
            search_text(self.network, list(compress(sources, fits)), C, beam, vocabulary.longest)
        )
        return [
            [
                decode(function, [(0, word) for word in vocabulary.join(pieces)])
                for pieces in next(found)
            ]
            if fit
            else []
            for function, fit in zip(functions, fits, strict=True)
        ]

    @torch.no_grad()
    def right_and_all(self, examples: Sequence[Example]) -> list[tuple[int, int]]:
        pairs, objective = Pairs([Shard.of(examples)], self.vocabulary), TextObjective(self.network)
        right = [0] * len(examples)
        for example in np.flatnonzero(pairs.lengths.max(0) <= self.vocabulary.longest).tolist():
            batch = text_batch([pairs.pieces(example, C)], [pairs.pieces(example, LLVM)], C, LLVM)
            batch = map_leaves(batch, torch.Tensor, lambda tensor: tensor.to(self.device))
            right[example] = int((~objective(batch)[1]).sum())
        return list(zip(right, pairs.lengths[LLVM].tolist(), strict=True))
