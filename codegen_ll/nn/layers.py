"""Transformer layers. Attention is computed in blocks: sliding windows, or whole sequences."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from codegen_ll.nn.shape import Shape

MASKED = -1e4
_ALIGNED_ROWS = 64


class ShapedNetwork(nn.Module):
    """A whole model, which knows the `Shape` that it was built to."""

    shape: Shape


def is_exporting() -> bool:
    """In torch 2.11, `torch.compiler.is_exporting` is also true within `torch.compile`."""
    return torch.onnx.is_in_onnx_export()


def norm(x: Tensor) -> Tensor:
    # The weight is given because the ONNX exporter would otherwise make one as large as `x`.
    return F.rms_norm(x, x.shape[-1:], x.new_ones(x.shape[-1]), eps=1e-6)


def softplus(x: Tensor) -> Tensor:
    if is_exporting():  # ONNX Runtime's own is four times as slow.
        return torch.maximum(x, (x.clamp(max=20).exp() + 1).log())
    return F.softplus(x)


def linear(inputs: int, outputs: int, *, zero: bool = False) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    if zero:
        nn.init.zeros_(layer.weight)
    return layer


def embedding(rows: int, width: int) -> nn.Embedding:
    table = nn.Embedding(rows, width)
    nn.init.normal_(table.weight, std=0.3)
    return table


def summed_by_product(weight: Tensor, rows: Tensor) -> Tensor:
    """Sums rows by multiplying with a matrix of ones and zeros, so the gradient is a product too.

    That of a lookup is a scatter, in which a GPU's threads wait for the few rows of a small column.
    """
    weight = F.pad(weight, (0, 0, 0, -len(weight) % _ALIGNED_ROWS))
    chosen = weight.new_zeros(len(rows), len(weight), dtype=torch.half).scatter(1, rows.long(), 1)
    return (chosen.to(weight.dtype) @ weight).to(weight.dtype)


def summed_rows(table: nn.Embedding, rows: Tensor) -> Tensor:
    """For `rows` of shape (token, column), the sum of each token's embeddings."""
    if is_exporting():
        # ONNX Runtime's ReduceSum adds in another order if there is only one token.
        return (torch.ones(1, rows.shape[1]) @ F.embedding(rows, table.weight)).squeeze(1)
    if table.weight.is_cpu and torch.is_grad_enabled():
        # torch.compile turns the gradient of the plain form into a scalar loop on a CPU.
        return F.embedding_bag(rows, table.weight, mode="sum")
    if torch.is_grad_enabled():
        return summed_by_product(table.weight, rows)
    summed: Tensor = table(rows).sum(1)
    return summed


class Rotary(nn.Module):
    """Rotary positions. `frequencies` is (coordinate, pair of channels)."""

    frequencies: Tensor

    def __init__(self, frequencies: Tensor) -> None:
        super().__init__()
        self.register_buffer("frequencies", frequencies, persistent=False)

    def forward(self, coordinates: Tensor) -> Tensor:
        angles = (coordinates[..., None] * self.frequencies).sum(-2)
        return torch.cat([angles.cos(), angles.sin()], -1)


def rotate(x: Tensor, rotation: Tensor) -> Tensor:
    """Applies rotary positions to (token, heads, width). Channel i pairs with i + width / 2."""
    cos, sin = rotation.chunk(2, -1)
    if is_exporting():  # ONNX has one operator for this.
        heads = x.shape[1]
        rotated = torch.onnx.ops.rotary_embedding(
            x.view(1, -1, heads * x.shape[2]), cos[None], sin[None], num_heads=heads
        )
        return rotated.view(-1, *x.shape[1:])
    cos, sin = (torch.cat(one * x.shape[1], 1).view(x.shape) for one in ([cos, cos], [-sin, sin]))
    # Multiplying by a permutation swaps the halves faster than slicing such short rows does.
    swap = torch.eye(x.shape[2], dtype=x.dtype, device=x.device).roll(x.shape[2] // 2, 0)
    return (x * cos + (x @ swap) * sin).to(x.dtype)


def _with_neighbours(blocks: Tensor, seen: int, axis: int, fill: int = 0) -> Tensor:
    """Gives each block `seen` blocks of keys: its own, the previous one, and if 3 the next."""
    if seen == 1:
        return blocks
    edge = torch.full_like(blocks[:1], fill)
    return torch.cat(
        [torch.cat([edge, blocks[:-1]]), blocks, torch.cat([blocks[1:], edge])][:seen], axis
    )


def window_mask(functions: Tensor, window: int, causal: bool) -> Tensor:
    """The mask for sliding-window attention. No token attends to another function."""
    keys = _with_neighbours(functions.view(-1, window), 2 if causal else 3, 1, fill=-2)
    index = torch.arange(keys.shape[1], device=keys.device)
    behind = index[:window, None] + window - index
    near = (behind >= 0) & (behind < window) if causal else behind.abs() <= window
    return (near & (functions.view(-1, window, 1) == keys[:, None]))[:, None]


def attend(
    query: Tensor, keys: Tensor, values: Tensor, visible: Tensor, dropout: nn.Dropout
) -> Tensor:
    """Attention over tensors of shape (block, heads, length, width).

    It is written out because torch's fused attention trains 5x slower on a CPU.
    """
    scores = (query * query.shape[-1] ** -0.5) @ keys.mT
    weights = dropout((scores + torch.where(visible, 0.0, MASKED).to(scores.dtype)).softmax(-1))
    attended: Tensor = (weights @ values).transpose(1, 2)
    return attended


def _attend_in_onnx(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Sliding-window attention over (token, heads, width), by ONNX's fused operator."""
    (_, heads, width), (blocks, _, block, seen) = query.shape, mask.shape
    # A block at an edge stands in for its missing neighbour, which the mask hides.
    near = (torch.arange(blocks)[:, None] + torch.arange(seen // block) - 1).clamp(0, blocks - 1)
    keys, values = (
        F.embedding(near, part.view(-1, block * heads * width)).view(-1, seen, heads * width)
        for part in (keys, values)
    )
    query, bias = query.view(-1, block, heads * width), torch.where(mask, 0.0, MASKED)
    return torch.onnx.ops.attention(
        query, keys, values, bias, q_num_heads=heads, kv_num_heads=heads
    )[0]


def _attend_in_blocks(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor, dropout: nn.Dropout
) -> Tensor:
    """Attention over (token, heads, width), in the blocks that the mask's shape gives."""
    block, seen = mask.shape[2], mask.shape[3] // mask.shape[2]
    if is_exporting() and seen > 1:
        return _attend_in_onnx(query, keys, values, mask)
    query, keys, values = (
        part.unflatten(0, (-1, block)).transpose(1, 2) for part in (query, keys, values)
    )
    keys, values = (_with_neighbours(part, seen, 2) for part in (keys, values))
    return attend(query, keys, values, mask, dropout)


class FeedForward(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.gelu, self.dropout = shape.gelu, nn.Dropout(shape.dropout)
        self.up = linear(shape.width, shape.expansion * shape.width)
        self.down = linear(shape.expansion * shape.width, shape.width, zero=True)

    def forward(self, x: Tensor) -> Tensor:
        inner = self.up(norm(x))
        inner = F.gelu(inner) if self.gelu else (kept := F.relu(inner)) * kept
        result: Tensor = x + self.dropout(self.down(inner))
        return result


class Attended(NamedTuple):
    """One decoder layer's cross-attention keys and values: (row, heads, length, width)."""

    keys: Tensor
    values: Tensor
    visible: Tensor


class Past(NamedTuple):
    """One decoder layer's key-value cache, with steps in any order: (row, heads, step, width)."""

    keys: Tensor
    values: Tensor
    bias: Tensor
    """Added to the attention scores: 0 for a visible step, very negative for a masked one."""


class CrossAttention(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.head_width, self.dropout = shape.head_width, nn.Dropout(shape.dropout)
        self.query = linear(shape.width, shape.width)
        self.key_value = linear(shape.width, 2 * shape.width)
        self.output = linear(shape.width, shape.width, zero=True)

    def read(self, encoded: Tensor, visible: Tensor) -> Attended:
        heads = self.key_value(encoded).unflatten(-1, (2, -1, self.head_width))
        keys, values = heads.permute(2, 0, 3, 1, 4).contiguous()
        return Attended(keys, values, visible)

    def forward(self, x: Tensor, source: Attended) -> Tensor:
        rows, heads = source.keys.shape[:2]
        query = self.query(norm(x)).view(rows, -1, heads, self.head_width).transpose(1, 2)
        result: Tensor = x + self.dropout(
            self.output(attend(query, *source, self.dropout).reshape(x.shape))
        )
        return result


class Layer(nn.Module):
    """A pre-norm Transformer layer, with cross-attention if `cross`.

    With `linked`, each token also gets a value from one linked token, such as its matching bracket,
    at any distance.
    """

    def __init__(self, shape: Shape, *, linked: bool = False, cross: bool = False) -> None:
        super().__init__()
        self.head_width, self.dropout = shape.head_width, nn.Dropout(shape.dropout)
        self.project = linear(shape.width, (4 if linked else 3) * shape.width)
        self.output = linear(shape.width, shape.width, zero=True)
        self.cross = CrossAttention(shape) if cross else None
        self.feed_forward = FeedForward(shape)

    def _heads(self, x: Tensor, rotation: Tensor) -> list[Tensor]:
        x, width = norm(x), self.output.in_features
        query, key, *rest = (
            F.linear(x, weight).unflatten(1, (-1, self.head_width))
            for weight in self.project.weight.split(width)
        )
        return [rotate(query, rotation), rotate(key, rotation), *rest]

    def _finish(self, x: Tensor, attended: Tensor, source: Attended | None) -> Tensor:
        x = x + self.dropout(self.output(attended.reshape(-1, x.shape[1])))
        result: Tensor = self.feed_forward(self.cross(x, source) if self.cross else x)
        return result

    def forward(
        self,
        x: Tensor,
        rotation: Tensor,
        mask: Tensor,
        links: Tensor | None = None,
        source: Attended | None = None,
        guide: Tensor | None = None,
    ) -> Tensor:
        """`x` is (token, width). The mask's shape, (block, 1, queries, keys), sets the blocks.

        `guide` is added to the first head's query and key.
        """
        query, key, value, *linked = self._heads(x, rotation)
        if guide is not None:
            query, key = (
                torch.cat([part[:, :1] + own[:, None], part[:, 1:]], 1)
                for part, own in zip((query, key), guide.chunk(2, 1), strict=True)
            )
        attended = _attend_in_blocks(query, key, value, mask, self.dropout).reshape(x.shape)
        if links is not None:
            attended = attended + F.embedding(links, linked[0].flatten(1))
        return self._finish(x, attended, source)

    def step(
        self, x: Tensor, rotation: Tensor, past: Past, source: Attended | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Decodes one step for each row. Also returns its key and value, for the cache."""
        query, key, value = self._heads(x, rotation)
        query = (query * self.head_width**-0.5).unsqueeze(2)
        own = (query * key.unsqueeze(2)).sum(-1, keepdim=True)
        scores = torch.cat([query @ past.keys.mT + past.bias, own], -1)
        earlier, now = scores.softmax(-1).split([past.bias.shape[0], 1], -1)
        attended = earlier @ past.values + now * value.unsqueeze(2)
        return self._finish(x, attended, source), key, value
