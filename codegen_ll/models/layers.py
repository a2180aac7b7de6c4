"""Transformer layers. Attention runs in blocks: a sliding window, or one sequence a block."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MASKED = -1e4


@dataclass(frozen=True)
class Shape:
    width: int = 160
    encoder_layers: int = 6
    decoder_layers: int = 3
    window: int = 32
    """How far a pointing model's encoder sees each way. Its decoder sees twice as far back."""
    head_width: int = 32
    expansion: int = 3
    gelu: bool = False
    """In place of the squared ReLU."""
    dropout: float = 0.0


def norm(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=1e-6)


def linear(inputs: int, outputs: int, *, zero: bool = False) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    if zero:
        nn.init.zeros_(layer.weight)
    return layer


def embedding(rows: int, width: int) -> nn.Embedding:
    table = nn.Embedding(rows, width)
    nn.init.normal_(table.weight, std=0.3)
    return table


class Rotary(nn.Module):
    """Rotary positions. `speeds` has a row for each coordinate, and a column for each pair."""

    speeds: Tensor

    def __init__(self, speeds: Tensor) -> None:
        super().__init__()
        self.register_buffer("speeds", speeds, persistent=False)

    def forward(self, coordinates: Tensor) -> Tensor:
        angles = (coordinates[..., None] * self.speeds).sum(-2)
        return torch.cat([angles.cos(), angles.sin()], -1)


def rotate(x: Tensor, rotation: Tensor) -> Tensor:
    cos, sin = rotation.chunk(2, -1)
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], -1).to(x.dtype)


def _with_neighbours(x: Tensor, block: int, seen: int, fill: int = 0) -> Tensor:
    """Cuts a sequence into blocks. One that sees 2 sees the one before; 3, the one after too."""
    blocks = x.unflatten(0, (-1, block))
    if seen == 1:
        return blocks
    edge = torch.full_like(blocks[:1], fill)
    return torch.cat(
        [torch.cat([edge, blocks[:-1]]), blocks, torch.cat([blocks[1:], edge])][:seen], 1
    )


def window_mask(functions: Tensor, window: int, causal: bool) -> Tensor:
    keys = _with_neighbours(functions, window, 2 if causal else 3, fill=-2)
    index = torch.arange(keys.shape[1], device=keys.device)
    behind = index[:window, None] + window - index
    near = (behind >= 0) & (behind < window) if causal else behind.abs() <= window
    return (near & (functions.view(-1, window, 1) == keys[:, None]))[:, None]


def attend(
    query: Tensor, keys: Tensor, values: Tensor, visible: Tensor, dropout: nn.Dropout
) -> Tensor:
    """All are (block, length, heads, width). On a CPU, torch's fused attention trains 5x slower."""
    scores = (query * query.shape[-1] ** -0.5).transpose(1, 2) @ keys.permute(0, 2, 3, 1)
    weights = dropout(torch.where(visible, scores, MASKED).softmax(-1))
    attended: Tensor = (weights @ values.transpose(1, 2)).transpose(1, 2)
    return attended


class FeedForward(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.gelu, self.dropout = shape.gelu, nn.Dropout(shape.dropout)
        self.up = linear(shape.width, shape.expansion * shape.width)
        self.down = linear(shape.expansion * shape.width, shape.width, zero=True)

    def forward(self, x: Tensor) -> Tensor:
        inner = self.up(norm(x))
        result: Tensor = x + self.dropout(
            self.down(F.gelu(inner) if self.gelu else F.relu(inner).square())
        )
        return result


class Attended(NamedTuple):
    """An encoded source, as one layer of a decoder reads it: (row, length, heads, width)."""

    keys: Tensor
    values: Tensor
    visible: Tensor


class CrossAttention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.head_width, self.dropout = shape.head_width, nn.Dropout(shape.dropout)
        self.query = linear(shape.width, shape.width)
        self.key_value = linear(shape.width, 2 * shape.width)
        self.output = linear(shape.width, shape.width, zero=True)

    def read(self, encoded: Tensor, visible: Tensor) -> Attended:
        keys, values = self.key_value(encoded).unflatten(-1, (2, -1, self.head_width)).unbind(2)
        return Attended(keys, values, visible)

    def forward(self, x: Tensor, source: Attended) -> Tensor:
        query = self.query(norm(x)).view(len(source.keys), -1, *source.keys.shape[2:])
        result: Tensor = x + self.dropout(
            self.output(attend(query, *source, self.dropout).reshape(x.shape))
        )
        return result


class Layer(nn.Module):
    """`linked`: it also reads one given token for each, however far. `cross`: it reads a source."""

    def __init__(self, shape: Shape, *, linked: bool = False, cross: bool = False) -> None:
        super().__init__()
        self.head_width, self.dropout = shape.head_width, nn.Dropout(shape.dropout)
        self.project = linear(shape.width, (4 if linked else 3) * shape.width)
        self.output = linear(shape.width, shape.width, zero=True)
        self.cross = CrossAttention(shape) if cross else None
        self.feed_forward = FeedForward(shape)

    def _heads(self, x: Tensor, rotation: Tensor) -> list[Tensor]:
        parts = self.project(norm(x)).view(
            len(x), -1, x.shape[1] // self.head_width, self.head_width
        )
        query, key, *rest = parts.unbind(1)
        return [rotate(query, rotation[:, None]), rotate(key, rotation[:, None]), *rest]

    def _finish(self, x: Tensor, attended: Tensor, source: Attended | None) -> Tensor:
        x = x + self.dropout(self.output(attended.reshape(x.shape)))
        result: Tensor = self.feed_forward(self.cross(x, source) if self.cross else x)
        return result

    def forward(
        self,
        x: Tensor,
        rotation: Tensor,
        mask: Tensor,
        links: Tensor | None = None,
        source: Attended | None = None,
    ) -> Tensor:
        """`x` is (token, width). The mask's shape, (block, 1, queries, keys), sets the blocks."""
        query, key, value, *linked = self._heads(x, rotation)
        block = mask.shape[2]
        keys, values = (
            _with_neighbours(part, block, mask.shape[3] // block) for part in (key, value)
        )
        attended = attend(
            query.unflatten(0, (-1, block)), keys, values, mask, self.dropout
        ).flatten(0, 1)
        return self._finish(x, attended if links is None else attended + linked[0][links], source)

    def step(
        self, x: Tensor, rotation: Tensor, cache: Tensor, step: int, source: Attended | None = None
    ) -> Tensor:
        """One step for each row. `cache` is a ring: (row, keys and values, heads, step, width)."""
        query, key, value = self._heads(x, rotation)
        place = step % cache.shape[3]
        cache[:, 0, :, place], cache[:, 1, :, place] = key, value
        keys, values = cache[:, :, :, : step + 1].unbind(1)
        return self._finish(
            x, F.scaled_dot_product_attention(query[:, :, None], keys, values), source
        )
