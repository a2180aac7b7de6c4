"""The graph networks whose output biases EECS's attention. Every node has a self-loop."""

import torch
from torch import Tensor, nn

from codegen_ll.nn.layers import linear, norm

_LARGEST_SCORE = 15.0


def _received(messages: Tensor, receivers: Tensor, like: Tensor) -> Tensor:
    """Sums the messages that arrive at each node."""
    total = messages.new_zeros(like.shape[0], messages.shape[1])
    return total.scatter_add(0, receivers[:, None].expand_as(messages), messages)


class Attention(nn.Module):
    """Graph attention with one head and tied queries and keys. It has no residual or MLP."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key, self.value = linear(width, width), linear(width, width)

    def forward(self, x: Tensor, senders: Tensor, receivers: Tensor) -> Tensor:
        keys, values = self.key(x).float(), self.value(x).float()
        scores = (keys.index_select(0, senders) * keys.index_select(0, receivers)).sum(
            1, keepdim=True
        )
        # tanh bounds the scores, so exp cannot overflow. The softmax's division is left out,
        # because the RMS norm after this layer cancels any scale.
        weights = (_LARGEST_SCORE * (scores * x.shape[1] ** -0.5 / _LARGEST_SCORE).tanh()).exp()
        return _received(weights * values.index_select(0, senders), receivers, x)


class Convolution(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.value = linear(width, width)

    def forward(self, x: Tensor, senders: Tensor, receivers: Tensor) -> Tensor:
        scale = _received(x.new_ones(senders.shape[0], 1), receivers, x).rsqrt()
        return (
            scale * _received((scale * self.value(x)).index_select(0, senders), receivers, x)
        ).relu()


class Gated(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.value = linear(width, width)
        self.gates, self.proposal = linear(2 * width, 2 * width), linear(2 * width, width)

    def forward(self, x: Tensor, senders: Tensor, receivers: Tensor) -> Tensor:
        heard = _received(self.value(x).float().index_select(0, senders), receivers, x)
        reset, update = self.gates(torch.cat([x, heard], 1)).sigmoid().chunk(2, 1)
        return x + update * (self.proposal(torch.cat([reset * x, heard], 1)).tanh() - x)


class GraphNetwork(nn.Module):
    def __init__(self, kind: str, layers: int, inputs: int, width: int) -> None:
        super().__init__()
        self.narrow, self.steps = linear(inputs, width), layers
        make = {"gat": Attention, "gcn": Convolution, "ggnn": Gated}[kind]
        self.layers = nn.ModuleList(make(width) for _ in range(1 if make is Gated else layers))

    def forward(self, x: Tensor, senders: Tensor, receivers: Tensor) -> Tensor:
        x = norm(self.narrow(x).float())
        for step in range(self.steps):  # A gated network shares one layer across all steps.
            x = norm(self.layers[step % len(self.layers)](x, senders, receivers))
        return x
