"""The Transformer of the compact representation. At each step it points at a source token, then
picks a word to write there. The decoder has no cross-attention: it reads only the tokens that it
points at, and the pointer is trained on the true alignment of words with tokens.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from codegen_ll.compact.inputs import Features, Source
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.nn.layers import (
    MASKED,
    FeedForward,
    embedding,
    linear,
    norm,
    rotate,
    softplus,
    summed_rows,
    window_mask,
)
from codegen_ll.nn.shape import Shape
from codegen_ll.nn.transformer import Transformer

HEAD_WIDTH = 32
_RELATIONS = 5


def _frequencies() -> Tensor:
    """Each of the three coordinates rotates its own channel pairs. Two pairs are not rotated."""
    frequencies = torch.zeros(3, HEAD_WIDTH // 2)
    frequencies[0, :9] = 1.5 * 0.5 ** torch.arange(9)
    frequencies[1, 9:12] = torch.tensor([1.3, 0.5, 0.2])
    frequencies[2, 12:14] = torch.tensor([1.0, 0.2])
    return frequencies


class Memory(NamedTuple):
    """The encoded source, a row for each token."""

    at_cursor: Tensor
    past_frontier: Tensor
    at_choice: Tensor
    keys: Tensor
    rotation: Tensor
    links: Tensor


class History(NamedTuple):
    """What the decoder knows at a step, a row for each step."""

    piece: Tensor
    """The piece that it wrote last."""
    state: Tensor
    coordinates: Tensor
    """The step's number, the depth of the stack and the number of open labels."""
    cursor: Tensor
    """The token that it pointed at last."""
    frontier: Tensor
    """The furthest token that it has pointed at."""


class Candidates(NamedTuple):
    """The tokens that a group of steps may point at."""

    tokens: Tensor
    """(group, token)"""
    keys: Tensor
    visited: Tensor
    """(group, step, token)"""
    allowed: Tensor


class PointingTransformer(Transformer):
    def __init__(self, shape: Shape, vocabulary: Vocabulary) -> None:
        super().__init__(shape, len(vocabulary.pieces), _frequencies(), points=True)
        self.features, width = Features(vocabulary), shape.width
        self.source_embedding = embedding(self.features.source_table.size, width)
        self.state_embedding = embedding(self.features.state_table.size, width)
        self.neighbours = linear(2 * width, width)
        self.memory = linear(width, 3 * width + 2 * HEAD_WIDTH)
        self.query = linear(width, 2 * HEAD_WIDTH)
        self.relation_head = linear(width, _RELATIONS + 1, zero=True)
        self.word_layer = FeedForward(shape)

    def encode(self, source: Source[Tensor]) -> Memory:
        x = norm(summed_rows(self.source_embedding, source.features))
        joined = (source.functions[1:] == source.functions[:-1])[:, None]
        before, after = F.pad(x[:-1] * joined, (0, 0, 1, 0)), F.pad(x[1:] * joined, (0, 0, 0, 1))
        x = x + self.neighbours(torch.cat([before, after], 1))
        rotation = self.rotary(source.coordinates)
        mask = window_mask(source.functions, self.shape.window, causal=False)
        x = self.run_encoder(x, rotation, mask, source.links)
        at_cursor, ahead, at_choice, keys = self.memory(x).split(
            [x.shape[1]] * 3 + [2 * HEAD_WIDTH], 1
        )
        keys = rotate(keys.unflatten(1, (2, HEAD_WIDTH)), rotation).flatten(1)
        past_frontier = F.pad(ahead[1:] * joined, (0, 0, 0, 1))
        return Memory(at_cursor, past_frontier, at_choice, keys, rotation, source.links)

    def _embed(self, history: History, memory: Memory) -> tuple[Tensor, Tensor]:
        state = summed_rows(self.state_embedding, history.state)
        x = norm(self.piece_embedding(history.piece) + state)
        x = x + F.embedding(history.cursor, memory.at_cursor)
        x = x + F.embedding(history.frontier, memory.past_frontier)
        return x, self.rotary(history.coordinates)

    def decode(self, history: History, functions: Tensor, memory: Memory) -> Tensor:
        mask = window_mask(functions, 2 * self.shape.window, causal=True)
        return self.run_decoder(*self._embed(history, memory), mask)

    def decode_step(
        self, history: History, memory: Memory, bias: Tensor, caches: Sequence[Tensor]
    ) -> list[Tensor]:
        return self.step_decoder(*self._embed(history, memory), bias, caches)

    def point(
        self, x: Tensor, cursor: Tensor, frontier: Tensor, memory: Memory, candidates: Candidates
    ) -> Tensor:
        """Logits of the next position: (group, step, token)."""
        steps = candidates.visited.shape[1]
        x = norm(x)
        anchors = torch.stack([cursor, frontier], 1)
        query = rotate(self.query(x).view(-1, 1, HEAD_WIDTH), memory.rotation[anchors.flatten()])
        scores = (
            query.view(-1, steps, 2 * HEAD_WIDTH) @ candidates.keys.mT
        ).float() * HEAD_WIDTH**-0.5
        index = candidates.tokens[:, None]
        cursor, frontier = cursor.view(-1, steps, 1), frontier.view(-1, steps, 1)
        ahead, here = index > cursor, index == cursor
        relations = (
            candidates.visited,
            ahead,
            here,
            index > frontier,
            index == memory.links[cursor],
        )
        base, *weights = self.relation_head(x).float().view(-1, steps, _RELATIONS + 1, 1).unbind(2)
        scores = scores + base - 2
        for weight, holds in zip(weights, relations, strict=True):
            scores = scores + weight * holds
        # Stick-breaking attention: a token's score is lowered by the chance that a token nearer to
        # the cursor is picked. So the nearest token that fits wins, however long the function is.
        shadow = softplus(scores) * (candidates.allowed & ~here)
        total = shadow.cumsum(-1)
        at_cursor = (total * here).sum(-1, keepdim=True)
        between = torch.where(ahead, total - shadow - at_cursor, at_cursor - total)
        return torch.where(candidates.allowed, scores - between, MASKED)

    def choose(self, x: Tensor, memory: Memory, positions: Tensor) -> Tensor:
        """Log-probabilities of the piece to write at each of `positions`."""
        return self.predict(self.word_layer(norm(x) + F.embedding(positions, memory.at_choice)))
