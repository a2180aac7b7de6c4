"""Transformer layers whose attention has a sliding window, so that cost is linear in length."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HEAD_WIDTH = 32
MASKED = -1e4


def norm(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], eps=1e-6)


def linear(inputs: int, outputs: int, *, zero: bool = False) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    if zero:
        nn.init.zeros_(layer.weight)
    return layer


class Rotary(nn.Module):
    """Rotary positions over three coordinates. Each turns pairs of its own; two pairs stay still."""

    speeds: Tensor

    def __init__(self) -> None:
        super().__init__()
        speeds = torch.zeros(3, HEAD_WIDTH // 2)
        speeds[0, :9] = 1.5 * 0.5 ** torch.arange(9)
        speeds[1, 9:12] = torch.tensor([1.3, 0.5, 0.2])
        speeds[2, 12:14] = torch.tensor([1.0, 0.2])
        self.register_buffer("speeds", speeds, persistent=False)

    def forward(self, coordinates: Tensor) -> Tensor:
        angles = (coordinates[..., None] * self.speeds).sum(-2)
        return torch.cat([angles.cos(), angles.sin()], -1)


def rotate(x: Tensor, rotation: Tensor) -> Tensor:
    cos, sin = rotation.chunk(2, -1)
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], -1).to(x.dtype)


def _with_neighbours(x: Tensor, window: int, causal: bool, fill: int = 0) -> Tensor:
    """Cuts a sequence into blocks, and joins each to the blocks that it can see."""
    blocks = x.unflatten(0, (-1, window))
    edge = torch.full_like(blocks[:1], fill)
    before = torch.cat([edge, blocks[:-1]])
    return torch.cat(
        [before, blocks] if causal else [before, blocks, torch.cat([blocks[1:], edge])], 1
    )


def window_mask(functions: Tensor, window: int, causal: bool) -> Tensor:
    keys = _with_neighbours(functions, window, causal, fill=-2)
    index = torch.arange(keys.shape[1], device=keys.device)
    behind = index[:window, None] + window - index
    near = (behind >= 0) & (behind < window) if causal else behind.abs() <= window
    return (near & (functions.view(-1, window, 1) == keys[:, None]))[:, None]


def attend(query: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
    """All are (block, length, heads, width). On a CPU, torch's fused attention trains 5x slower."""
    scores = (query * HEAD_WIDTH**-0.5).transpose(1, 2) @ keys.permute(0, 2, 3, 1)
    weights = torch.where(visible, scores, MASKED).softmax(-1)
    return (weights @ values.transpose(1, 2)).transpose(1, 2)


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.up = linear(width, 3 * width)
        self.down = linear(3 * width, width, zero=True)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = x + self.down(F.relu(self.up(norm(x))).square())
        return result


class Layer(nn.Module):
    """An encoder's layer also reads each token's linked bracket, however far away that is."""

    def __init__(self, width: int, window: int, causal: bool) -> None:
        super().__init__()
        self.window, self.causal = window, causal
        self.project = linear(width, (3 if causal else 4) * width)
        self.output = linear(width, width, zero=True)
        self.feed_forward = FeedForward(width)

    def _heads(self, x: Tensor, rotation: Tensor) -> list[Tensor]:
        parts = self.project(norm(x)).view(len(x), -1, x.shape[1] // HEAD_WIDTH, HEAD_WIDTH)
        query, key, *rest = parts.unbind(1)
        return [rotate(query, rotation[:, None]), rotate(key, rotation[:, None]), *rest]

    def _finish(self, x: Tensor, attended: Tensor) -> Tensor:
        result: Tensor = self.feed_forward(x + self.output(attended.reshape(x.shape)))
        return result

    def forward(
        self, x: Tensor, rotation: Tensor, mask: Tensor, links: Tensor | None = None
    ) -> Tensor:
        query, key, value, *linked = self._heads(x, rotation)
        keys, values = (_with_neighbours(part, self.window, self.causal) for part in (key, value))
        attended = attend(query.unflatten(0, (-1, self.window)), keys, values, mask).flatten(0, 1)
        return self._finish(x, attended if links is None else attended + linked[0][links])

    def step(self, x: Tensor, rotation: Tensor, cache: Tensor, step: int) -> Tensor:
        """One step for each row. `cache` is a ring of keys and values: (row, 2, heads, window, width)."""
        query, key, value = self._heads(x, rotation)
        cache[:, 0, :, step % self.window], cache[:, 1, :, step % self.window] = key, value
        keys, values = cache[:, :, :, : step + 1].unbind(1)
        return self._finish(x, F.scaled_dot_product_attention(query[:, :, None], keys, values))
