"""A model's work at run time, as functions from tensors to tensors."""

from collections.abc import Sequence

from torch import Tensor, nn

from codegen_ll.models.eecs import Eecs
from codegen_ll.models.eecs_inputs import Packed
from codegen_ll.models.inputs import Source
from codegen_ll.models.pointing import Candidates, History, Memory, PointingTransformer

_MEMORY, _HISTORY = len(Memory._fields), len(History._fields)


class EmbeddingStage(nn.Module):
    def __init__(self, network: Eecs) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        return (self.network.embed(self.network(Packed(*inputs))[1]),)


class PointingStage(nn.Module):
    """All but `encode` take a Memory's fields first: what `encode` gave, and the links."""

    def __init__(self, network: PointingTransformer, name: str) -> None:
        super().__init__()
        self.network, self.name = network, name

    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        if self.name == "encode":
            return self.network.encode(Source(*inputs))[:-1]
        return getattr(self, self.name)(Memory(*inputs[:_MEMORY]), *inputs[_MEMORY:])

    def decode(self, memory: Memory, *inputs: Tensor) -> Sequence[Tensor]:
        bias, *caches = inputs[_HISTORY:]
        return self.network.decode_step(History(*inputs[:_HISTORY]), memory, bias, caches)

    def point(
        self, memory: Memory, x: Tensor, cursor: Tensor, frontier: Tensor,
        tokens: Tensor, visited: Tensor, allowed: Tensor,
    ) -> Sequence[Tensor]:  # fmt: skip
        """Log-probabilities among `tokens`, and the best logit: how well any of them fits."""
        keys = nn.functional.embedding(tokens, memory.keys)
        candidates = Candidates(tokens, keys, visited[:, None], allowed[:, None])
        logits = self.network.point(x, cursor, frontier, memory, candidates)[:, 0]
        return logits.log_softmax(-1), logits.amax(-1)

    def choose(
        self, memory: Memory, x: Tensor, rows: Tensor, positions: Tensor
    ) -> Sequence[Tensor]:
        return (self.network.choose(x[rows], memory, positions),)
