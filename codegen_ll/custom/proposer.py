"""Puts a user's network behind the search, which takes no word that would make invalid IR."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from codegen_ll import native
from codegen_ll.compact.constrained import ConstrainedProposer
from codegen_ll.compact.stepper import Candidates, Stepper
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.custom.interface import Network, Steps
from codegen_ll.custom.tokenizer import Tokenizer
from codegen_ll.data.arrays import Array
from codegen_ll.search.beam import by_length

_FUNCTIONS_PER_BATCH, _TOKENS_PER_BATCH = 64, 8192


@dataclass(frozen=True)
class _Model:
    network: Network
    tokenizer: Tokenizer
    device: str

    @property
    def vocabulary(self) -> Vocabulary:
        return self.tokenizer.vocabulary

    def batches(self, sources: Sequence[Array]) -> Iterator[list[int]]:
        return by_length([*map(len, sources)], _FUNCTIONS_PER_BATCH, _TOKENS_PER_BATCH)

    def start(self, sources: Sequence[Array]) -> Stepper:
        return _TorchStepper(self, sources)


def _log_probabilities(logits: Tensor) -> Array:
    return logits.float().log_softmax(-1).cpu().numpy()


class _TorchStepper(Stepper):
    @torch.no_grad()
    def __init__(self, model: _Model, sources: Sequence[Array]) -> None:
        super().__init__(model.vocabulary, sources)
        self._model = model
        tokens, self._mask = (one.to(model.device) for one in model.tokenizer.tokens(sources))
        self._memory = model.network.encode(tokens, self._mask)
        self._cache: Any = None

    def _indices(self, array: Array) -> Tensor:
        return torch.tensor(array, dtype=torch.long, device=self._model.device)

    def follow(self, parents: Array, moved: Array) -> None:
        super().follow(parents, moved)
        rows = self._indices(parents)
        self._cache = tree_map_only(Tensor, lambda tensor: tensor[rows], self._cache)

    @torch.no_grad()
    def step(
        self, number: int, functions: Array, pieces: Array, cursor: Array, states: Array
    ) -> None:
        super().step(number, functions, pieces, cursor, states)
        last = (pieces, cursor, self._model.tokenizer.states(states))
        steps = Steps(*(self._indices(one)[:, None] for one in last))
        owners = self._indices(functions)
        mask = self._mask[owners]
        hidden, where, self._cache = self._model.network.decode(
            self._memory[owners], mask, steps, self._cache
        )
        self._hidden = hidden[:, 0]
        self._where = _log_probabilities(where[:, 0].masked_fill(~mask, -torch.inf))

    def _point_for_new_words(
        self, rows: Array, everywhere: bool, held: Array | None
    ) -> Iterator[Candidates]:
        scores = self._where[rows]
        yield rows, np.broadcast_to(np.arange(scores.shape[1]), scores.shape), scores

    @torch.no_grad()
    def choose(self, rows: Array, positions: Array) -> Array:
        pointed = self._memory[self._indices(self.functions[rows]), self._indices(positions)]
        hidden = self._hidden[self._indices(rows)]
        return _log_probabilities(self._model.network.choose(hidden, pointed))


class Constrained(ConstrainedProposer):
    """A proposer for `Evaluator` and `evaluate --proposer`.

    `network` has the methods of `Network`. It is moved to `device` and put in evaluation mode.
    """

    def __init__(self, network: nn.Module, tokenizer: Tokenizer, device: str = "cpu") -> None:
        tokenizer = tokenizer.reading_from(native.SCHEMA, "this codegen_ll")
        ready = cast(Network, network.to(device).eval())
        super().__init__(_Model(ready, tokenizer, device), tokenizer.level)
        self.name = type(network).__name__
