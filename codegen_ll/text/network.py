"""The Transformer of Guo & Moses: one encoder and one decoder, shared by both languages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from codegen_ll.data.arrays import Array
from codegen_ll.nn.layers import Attended, CrossAttention, embedding, norm
from codegen_ll.nn.shape import Shape
from codegen_ll.nn.transformer import Transformer
from codegen_ll.representations import subwords
from codegen_ll.representations.subwords import Codes

LANGUAGES = ("c", "llvm")
C, LLVM = range(2)
START, END, PAD, MASK, FIRST_PIECE = range(5)


@dataclass
class TextVocabulary:
    codes: Codes
    longest: int
    """The most pieces in a function that the model is trained on."""

    @property
    def pieces(self) -> list[str]:
        return ["<s>", "</s>", "<pad>", "<mask>", *self.codes.pieces]

    def split(self, word: bytes) -> list[int]:
        return [FIRST_PIECE + number for number in self.codes.numbers(subwords.escape(word))]

    def join(self, pieces: Sequence[int]) -> list[bytes]:
        known = self.codes.pieces
        spelled = (known[piece - FIRST_PIECE] for piece in pieces if piece >= FIRST_PIECE)
        return [subwords.unescape(word) for word in subwords.join(spelled)]

    def to_json(self) -> dict[str, Any]:
        return {"codes": self.codes.format().splitlines(), "longest": self.longest}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "TextVocabulary":
        return cls(Codes.parse("\n".join(content["codes"])), int(content["longest"]))


def in_rows(sequences: Sequence[Array], fill: int = PAD, unit: int = 1) -> Tensor:
    """Pads the sequences to one length, which is a multiple of `unit`."""
    rows = np.full((len(sequences), -(-max(map(len, sequences)) // unit) * unit), fill, np.int64)
    for row, sequence in zip(rows, sequences, strict=True):
        row[: len(sequence)] = sequence
    return torch.from_numpy(rows)


def rotary_frequencies(shape: Shape) -> Tensor:
    return 10000 ** -torch.linspace(0, 1, shape.head_width // 2)[None]


class TextTransformer(Transformer):
    def __init__(self, shape: Shape, vocabulary: TextVocabulary) -> None:
        super().__init__(shape, len(vocabulary.pieces), rotary_frequencies(shape), points=False)
        self.language_embedding = embedding(len(LANGUAGES), shape.width)
        self.dropout = torch.nn.Dropout(shape.dropout)

    def _embed(self, pieces: Tensor, language: int, first: int = 0) -> tuple[Tensor, Tensor]:
        x = norm(self.piece_embedding(pieces.flatten()) + self.language_embedding.weight[language])
        places = torch.arange(first, first + pieces.shape[1], device=x.device).repeat(len(pieces))
        return self.dropout(x), self.rotary(places[:, None])

    def encode(self, pieces: Tensor, language: int) -> Tensor:
        """Maps pieces of shape (row, length) to states of shape (row, length, width)."""
        mask = (pieces != PAD)[:, None, None].expand(-1, 1, pieces.shape[1], -1)
        return self.run_encoder(*self._embed(pieces, language), mask).unflatten(0, pieces.shape)

    def attend_to(self, encoded: Tensor, visible: Tensor) -> list[Attended]:
        return [
            cast(CrossAttention, layer.cross).read(encoded, visible[:, None, None])
            for layer in self.decoder
        ]

    def read(self, pieces: Tensor, language: int) -> list[Attended]:
        return self.attend_to(self.encode(pieces, language), pieces != PAD)

    def decode(self, pieces: Tensor, language: int, sources: Sequence[Attended]) -> Tensor:
        length = pieces.shape[1]
        causal = torch.ones(1, 1, length, length, dtype=torch.bool, device=pieces.device).tril()
        return self.run_decoder(*self._embed(pieces, language), causal, sources)

    def decode_step(
        self,
        pieces: Tensor,
        language: int,
        step: int,
        bias: Tensor,
        caches: Sequence[Tensor],
        sources: Sequence[Attended],
    ) -> list[Tensor]:
        return self.step_decoder(
            *self._embed(pieces[:, None], language, step), bias, caches, sources
        )

    def start_decoder_from_encoder(self) -> None:
        """Copies the pretrained encoder into the decoder, except for its cross-attention."""
        for layer, pretrained in zip(self.decoder, self.encoder, strict=False):
            layer.load_state_dict(pretrained.state_dict(), strict=False)
