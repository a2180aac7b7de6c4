"""The encoder-decoder. At each step it points at a source token, then picks a word to write there.

The pointer is the decoder's attention to the source. It is hard, and trained on true alignments.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from codegen_ll.models.inputs import SOURCE_SIZES, STATE_SIZES, Source
from codegen_ll.models.layers import (
    HEAD_WIDTH,
    MASKED,
    FeedForward,
    Layer,
    Rotary,
    linear,
    norm,
    rotate,
    window_mask,
)
from codegen_ll.models.vocabulary import Vocabulary

_RELATIONS = 5


@dataclass(frozen=True)
class Shape:
    width: int = 160
    encoder_layers: int = 6
    decoder_layers: int = 3
    window: int = 32
    """How far the encoder's attention reaches each way. The decoder's reaches twice as far back."""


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
    """The one that it wrote last."""
    state: Tensor
    coordinates: Tensor
    """The step's number, the depth of the stack and the number of open labels."""
    cursor: Tensor
    """The token that it pointed at last."""
    frontier: Tensor
    """The furthest token that it has pointed at."""


class Candidates(NamedTuple):
    """The tokens that a group of steps may point at."""

    index: Tensor
    """(group, token)"""
    keys: Tensor
    visited: Tensor
    """(group, step, token)"""
    allowed: Tensor


class Transformer(nn.Module):
    def __init__(self, shape: Shape, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.shape = shape
        width, window = shape.width, shape.window
        self.source_embedding = nn.Embedding(sum(SOURCE_SIZES) + len(vocabulary.details) + 1, width)
        self.state_embedding = nn.Embedding(sum(STATE_SIZES), width)
        self.piece_embedding = nn.Embedding(len(vocabulary.pieces), width)
        for table in (self.source_embedding, self.state_embedding, self.piece_embedding):
            nn.init.normal_(table.weight, std=0.3)
        self.rotary = Rotary()
        self.neighbours = linear(2 * width, width)
        self.encoder = nn.ModuleList(
            Layer(width, window, False) for _ in range(shape.encoder_layers)
        )
        self.decoder = nn.ModuleList(
            Layer(width, 2 * window, True) for _ in range(shape.decoder_layers)
        )
        self.memory = linear(width, 3 * width + 2 * HEAD_WIDTH)
        self.query = linear(width, 2 * HEAD_WIDTH)
        self.relation_head = linear(width, _RELATIONS + 1, zero=True)
        self.word_layer = FeedForward(width)
        self.word_head = linear(width, len(vocabulary.pieces), zero=True)

    def encode(self, source: Source) -> Memory:
        x = norm(self.source_embedding(source.features).sum(1))
        joined = (source.functions[1:] == source.functions[:-1])[:, None]
        before, after = F.pad(x[:-1] * joined, (0, 0, 1, 0)), F.pad(x[1:] * joined, (0, 0, 0, 1))
        x = x + self.neighbours(torch.cat([before, after], 1))
        rotation = self.rotary(source.coordinates)
        mask = window_mask(source.functions, self.shape.window, causal=False)
        for layer in self.encoder:
            x = layer(x, rotation, mask, source.links)
        at_cursor, ahead, at_choice, keys = self.memory(norm(x)).split(
            [x.shape[1]] * 3 + [2 * HEAD_WIDTH], 1
        )
        keys = rotate(keys.unflatten(1, (2, HEAD_WIDTH)), rotation[:, None]).flatten(1)
        past_frontier = F.pad(ahead[1:] * joined, (0, 0, 0, 1))
        return Memory(at_cursor, past_frontier, at_choice, keys, rotation, source.links)

    def _embed(self, history: History, memory: Memory) -> tuple[Tensor, Tensor]:
        x = norm(self.piece_embedding(history.piece) + self.state_embedding(history.state).sum(1))
        x = x + memory.at_cursor[history.cursor] + memory.past_frontier[history.frontier]
        return x, self.rotary(history.coordinates)

    def decode(self, history: History, functions: Tensor, memory: Memory) -> Tensor:
        """All the steps of known targets at once."""
        x, rotation = self._embed(history, memory)
        mask = window_mask(functions, 2 * self.shape.window, causal=True)
        for layer in self.decoder:
            x = layer(x, rotation, mask)
        return x

    def new_cache(self, rows: int) -> Tensor:
        shape = self.shape
        size = (
            rows,
            shape.decoder_layers,
            2,
            shape.width // HEAD_WIDTH,
            2 * shape.window,
            HEAD_WIDTH,
        )
        return self.query.weight.new_empty(size)

    def decode_step(self, history: History, memory: Memory, cache: Tensor, step: int) -> Tensor:
        x, rotation = self._embed(history, memory)
        for layer, layer_cache in zip(self.decoder, cache.unbind(1), strict=True):
            assert isinstance(layer, Layer)
            x = layer.step(x, rotation, layer_cache, step)
        return x

    def point(self, x: Tensor, history: History, memory: Memory, candidates: Candidates) -> Tensor:
        """Log-probabilities of the next position: (group, step, token)."""
        groups = len(candidates.index)
        x = norm(x)
        anchors = torch.stack([history.cursor, history.frontier], 1)
        query = rotate(self.query(x).unflatten(1, (2, HEAD_WIDTH)), memory.rotation[anchors])
        scores = (
            query.view(groups, -1, 2 * HEAD_WIDTH) @ candidates.keys.mT
        ).float() * HEAD_WIDTH**-0.5
        index = candidates.index[:, None]
        cursor, frontier = history.cursor.view(groups, -1, 1), history.frontier.view(groups, -1, 1)
        ahead, here = index > cursor, index == cursor
        relations = (
            candidates.visited,
            ahead,
            here,
            index > frontier,
            index == memory.links[cursor],
        )
        base, *weights = self.relation_head(x).float().view(groups, -1, _RELATIONS + 1, 1).unbind(2)
        scores = scores + base - 2
        for weight, holds in zip(weights, relations, strict=True):
            scores = scores + weight * holds
        # Each likely token shadows those beyond it, so "the nearest one that fits" works at any distance.
        shadow = F.softplus(scores) * (candidates.allowed & ~here)
        total = shadow.cumsum(-1)
        at_cursor = (total * here).sum(-1, keepdim=True)
        between = torch.where(ahead, total - shadow - at_cursor, at_cursor - total)
        return torch.where(candidates.allowed, scores - between, MASKED).log_softmax(-1)

    def choose(self, x: Tensor, memory: Memory, positions: Tensor) -> Tensor:
        """Log-probabilities of the piece to write at each of `positions`."""
        logits: Tensor = self.word_head(
            norm(self.word_layer(norm(x) + memory.at_choice[positions]))
        )
        return logits.float().log_softmax(-1)
