"""EECS (Liu et al., 2025): a Transformer over instructions, guided by a graph network."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from codegen_ll.eecs.graph_layers import GraphNetwork
from codegen_ll.eecs.inputs import BLOCK_OFFSETS, INSTRUCTION_OFFSETS, Packed
from codegen_ll.nn.layers import (
    Attended,
    FeedForward,
    Layer,
    Rotary,
    ShapedNetwork,
    embedding,
    is_exporting,
    linear,
    norm,
    window_mask,
)
from codegen_ll.nn.shape import LIGHT, Design, Shape
from codegen_ll.text.network import TextTransformer, TextVocabulary, rotary_frequencies

_OUTCOMES = 3
# A detector starts out silent at most instructions.
_SHARPNESS, _THRESHOLD, _LARGEST_EXPONENT = 3.0, 6.0, 60.0


@dataclass
class EecsVocabulary:
    design: Design
    level: str
    """The default optimisation level for compiling source files."""
    raw_registers: bool
    classes: list[str]
    source: TextVocabulary | None
    """The vocabulary of the decoder that recovers source code, if the model has one."""

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "design": asdict(self.design),
            "source": self.source and self.source.to_json(),
        }

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "EecsVocabulary":
        source = content["source"] and TextVocabulary.from_json(content["source"])
        return cls(**{**content, "design": Design(**content["design"]), "source": source})


class Eecs(ShapedNetwork):
    def __init__(self, shape: Shape, vocabulary: EecsVocabulary) -> None:
        super().__init__()
        self.shape, self.design, width = shape, vocabulary.design, shape.width
        if self.design.instruction_encoder == LIGHT:
            self.word_embedding = embedding(self.design.buckets, width)
        self.block_embedding = embedding(BLOCK_OFFSETS, width)
        self.offset_embedding = embedding(INSTRUCTION_OFFSETS, width)
        if self.design.guards:
            self.outcome_embedding = embedding(_OUTCOMES, width)
            nn.init.zeros_(self.outcome_embedding.weight)
        self.rotary = Rotary(rotary_frequencies(shape))
        self.encoder = nn.ModuleList(Layer(shape) for _ in range(shape.encoder_layers))
        self.graph, self.guides = None, nn.ModuleList()
        if self.design.graph != "none":
            self.graph = GraphNetwork(
                self.design.graph, self.design.graph_layers, width, shape.head_width
            )
            self.guides.extend(linear(shape.head_width, 2 * shape.head_width) for _ in self.encoder)
        self.gate_head = linear(width, 1, zero=True)
        if count := self.design.detectors:
            self.detect, self.combine = linear(width, count), linear(count, width, zero=True)
        else:
            self.summary = FeedForward(shape)
        self.projection = linear(width, width)
        self.class_head = (
            linear(width, len(vocabulary.classes), zero=True) if vocabulary.classes else None
        )
        self.recovery = (
            TextTransformer(replace(shape, encoder_layers=0), vocabulary.source)
            if vocabulary.source
            else None
        )

    def _instructions(self, distinct: Tensor) -> Tensor:
        if self.design.instruction_encoder != LIGHT:
            return norm(distinct)
        if is_exporting():  # ONNX would export `embedding_bag` as a loop.
            return norm(((distinct > 0)[:, None].float() @ self.word_embedding(distinct))[:, 0])
        return norm(
            F.embedding_bag(distinct, self.word_embedding.weight, mode="sum", padding_idx=0)
        )

    def forward(self, packed: Packed[Tensor]) -> tuple[Tensor, Tensor]:
        """Returns a hidden state for each instruction, and a pooled one for each graph."""
        blocks, offsets, index, *guards = packed.places.unbind(1)
        x = self._instructions(packed.distinct).index_select(0, packed.instructions)
        if guards:
            tests, outcomes = guards
            x = (
                x
                + x.index_select(0, tests)
                * self.outcome_embedding(outcomes)
                * (outcomes > 0)[:, None]
            )
        x = x + self.block_embedding(blocks) + self.offset_embedding(offsets)
        structure = self.graph(x, packed.senders, packed.receivers) if self.graph else None
        rotation = self.rotary(index[:, None])
        mask = window_mask(packed.owners, self.shape.window, causal=False)
        for number, layer in enumerate(self.encoder):
            x = layer(
                x, rotation, mask, guide=self.guides[number](structure) if self.graph else None
            )
        x = norm(x)
        if self.design.first_instruction:
            return x, x[packed.firsts]
        members = torch.arange(packed.firsts.shape[0], device=x.device)[:, None] == packed.owners
        summed = norm((members * self.gate_head(x).sigmoid().T) @ x)
        if self.design.detectors:
            return x, norm(summed + self._soft_maxima(x, members))
        return x, norm(self.summary(summed))

    def _soft_maxima(self, x: Tensor, members: Tensor) -> Tensor:
        # Unlike a sum, log-sum-exp hardly changes when a loop is unrolled or a block is duplicated.
        found = (
            (_SHARPNESS * self.detect(x).float() - _THRESHOLD).clamp(max=_LARGEST_EXPONENT).exp()
        )
        return self.combine((members.to(found.dtype) @ found).float().log1p())

    def embed(self, wholes: Tensor) -> Tensor:
        return F.normalize(self.projection(wholes).float())

    def read(self, states: Tensor, rows: Tensor) -> list[Attended]:
        """Prepares cross-attention. `rows` indexes each graph's instructions, padded with -1."""
        assert self.recovery
        return self.recovery.attend_to(F.embedding(rows.clamp(min=0), states), rows >= 0)
