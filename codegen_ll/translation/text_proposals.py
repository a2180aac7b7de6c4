"""Asks a text model for bodies. It is no use past the length that it was trained on."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import cast

import numpy as np
import torch

from codegen_ll import native
from codegen_ll.models.stored import Model, Textual
from codegen_ll.models.text import END, LLVM, C
from codegen_ll.representations.interface import representation
from codegen_ll.representations.text import source_words
from codegen_ll.runtime.eager import device_named
from codegen_ll.search.text import search_text
from codegen_ll.shards import Example, Shard
from codegen_ll.training.text import Pairs, TextObjective, text_batch


class TextWriter:
    def __init__(self, folder: Path, device: str) -> None:
        model = Model.load(folder)
        self.representation, self.level, self.device = (
            model.representation,
            model.level,
            device_named(device),
        )
        form = cast(Textual, model.form)
        self.network, self.vocabulary = form.network.to(self.device), form.vocabulary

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
            right[example] = int((~objective(batch.to(self.device))[1]).sum())
        return list(zip(right, pairs.lengths[LLVM].tolist(), strict=True))
