"""How a stored pointer Transformer is rebuilt, run and exported."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from codegen_ll.compact.decoder import STAGES
from codegen_ll.compact.inputs import Source
from codegen_ll.compact.network import Candidates, History, Memory, PointingTransformer
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.models.architecture import Architecture, TracedInput
from codegen_ll.nn.shape import Shape

_MEMORY, _HISTORY = len(Memory._fields), len(History._fields)
_ROWS, _STEPS, _NEAR = 5, 7, 11  # the sizes of the examples that the exporter traces


class PointingStage(nn.Module):
    """One stage of the network. Every stage but `encode` takes a Memory's fields first."""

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
        """Returns log-probabilities over `tokens`, and their largest logit.

        A low logit suggests that the right token is not among them.
        """
        keys = nn.functional.embedding(tokens, memory.keys)
        candidates = Candidates(tokens, keys, visited[:, None], allowed[:, None])
        logits = self.network.point(x, cursor, frontier, memory, candidates)[:, 0]
        return logits.log_softmax(-1), logits.amax(-1)

    def choose(
        self, memory: Memory, x: Tensor, rows: Tensor, positions: Tensor
    ) -> Sequence[Tensor]:
        return (self.network.choose(x[rows], memory, positions),)


def _integers(*sizes: int) -> TracedInput:
    return TracedInput(torch.zeros(sizes, dtype=torch.int64))


class PointingArchitecture(Architecture[PointingTransformer, Vocabulary]):
    int8_stages = ("encode", "decode", "choose")
    # This small matrix would cause half of int8's error in the pointer's scores.
    float32_weights = ("memory.weight",)

    def read_vocabulary(self, content: Mapping[str, Any]) -> Vocabulary:
        return Vocabulary.from_json(content)

    def new_network(self, shape: Shape, vocabulary: Vocabulary) -> PointingTransformer:
        return PointingTransformer(shape, vocabulary)

    def stages(self, network: PointingTransformer) -> dict[str, nn.Module]:
        return {name: PointingStage(network, name) for name in STAGES}

    def traced_inputs(self, network: PointingTransformer) -> dict[str, list[TracedInput]]:
        shape, features = network.shape, network.features
        tokens, heads = 4 * shape.window, shape.width // shape.head_width
        source = [
            _integers(tokens, len(features.source_table.columns)),
            _integers(tokens, 3),
            _integers(tokens),
            _integers(tokens),
        ]
        encoded = network.encode(Source(*(one.example for one in source)))
        memory = [TracedInput(part.clone()) for part in encoded]
        anchors = [_integers(_ROWS), _integers(_ROWS)]
        history = [
            _integers(_ROWS),
            _integers(_ROWS, len(features.state_table.columns)),
            _integers(_ROWS, 3),
        ]
        caches = [
            TracedInput(torch.zeros(_ROWS, heads, _STEPS, shape.head_width), (0, 2))
            for _ in range(2 * shape.decoder_layers)
        ]
        bias, x = TracedInput(torch.zeros(_STEPS)), TracedInput(torch.zeros(_ROWS, shape.width))
        candidates = [
            TracedInput(torch.zeros(_ROWS, _NEAR, dtype=kind), (0, 1))
            for kind in (torch.int64, torch.bool, torch.bool)
        ]
        return {
            "encode": source,
            "decode": [*memory, *history, *anchors, bias, *caches],
            "point": [*memory, x, *anchors, *candidates],
            "choose": [*memory, x, _integers(_NEAR), _integers(_NEAR)],
        }
