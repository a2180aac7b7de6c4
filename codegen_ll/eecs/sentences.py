"""Sentence-BERT as the instruction encoder. It is slow, so each vector is cached."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from codegen_ll.data.arrays import Array
from codegen_ll.system.errors import InputError

_AT_ONCE, _MOST_PIECES = 128, 64


class SentenceEncoder:
    def __init__(self, name: str, device: str) -> None:
        """Avoids querying CUDA on a CPU, since forked workers could then not initialise it."""
        self.device = device
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            model = AutoModel.from_pretrained(name, trust_remote_code=False, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot load the instruction encoder {name}: {error}") from error
        self.model = model.to(self.device).eval()
        self.known: dict[bytes, Array] = {}

    @torch.no_grad()
    def __call__(self, lines: Sequence[bytes]) -> Array:
        new = sorted(set(lines) - self.known.keys(), key=lambda line: (len(line), line))
        for start in range(0, len(new), _AT_ONCE):
            some = new[start : start + _AT_ONCE]
            pieces = self.tokenizer(
                [line.decode() for line in some],
                padding=True,
                truncation=True,
                max_length=_MOST_PIECES,
                return_tensors="pt",
            ).to(self.device)
            total = (self.model(**pieces).last_hidden_state * pieces.attention_mask[..., None]).sum(
                1
            )
            self.known.update(
                zip(some, torch.nn.functional.normalize(total).half().cpu().numpy(), strict=True)
            )
        return np.array([self.known[line] for line in lines], np.float32)
