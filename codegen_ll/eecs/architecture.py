"""How a stored EECS model is rebuilt, run and exported."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from codegen_ll.data.graphs import Graph
from codegen_ll.eecs.inputs import Packed, instruction_encoder, pack_graphs
from codegen_ll.eecs.network import Eecs, EecsVocabulary
from codegen_ll.models.architecture import Architecture, TracedInput
from codegen_ll.nn.shape import Shape

_TRACED_GRAPHS = 5


class EmbeddingStage(nn.Module):
    def __init__(self, network: Eecs) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        return (self.network.embed(self.network(Packed(*inputs))[1]),)


class EecsArchitecture(Architecture[Eecs, EecsVocabulary]):
    def read_vocabulary(self, content: Mapping[str, Any]) -> EecsVocabulary:
        return EecsVocabulary.from_json(content)

    def new_network(self, shape: Shape, vocabulary: EecsVocabulary) -> Eecs:
        return Eecs(shape, vocabulary)

    def stages(self, network: Eecs) -> dict[str, nn.Module]:
        return {"embed": EmbeddingStage(network)}

    def traced_inputs(self, network: Eecs) -> dict[str, list[TracedInput]]:
        window = network.shape.window
        graph = Graph([b"ret", b"br"] * window, [window] * 2, [(0, 1)])
        encode, guards = instruction_encoder(network.design), network.design.guards
        packed = pack_graphs([graph] * _TRACED_GRAPHS, encode, window, guards=guards)
        return {"embed": [TracedInput(torch.from_numpy(part)) for part in packed]}
