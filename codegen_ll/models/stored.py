"""A model with its network in torch, and how it is saved and loaded."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import save

from codegen_ll.files import replacing
from codegen_ll.models.eecs import Eecs, EecsVocabulary
from codegen_ll.models.folder import FINGERPRINTS, WEIGHTS, Description, damage_in, load_weights
from codegen_ll.models.pointing import PointingTransformer
from codegen_ll.models.shape import Shape
from codegen_ll.models.text import TextTransformer, TextVocabulary
from codegen_ll.models.vocabulary import Vocabulary
from codegen_ll.representations import COMPACT, GRAPHS
from codegen_ll.shards import Array


def write_tensors(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    with replacing(path) as partial:
        partial.write_bytes(save({name: one.cpu().contiguous() for name, one in tensors.items()}))


@dataclass
class Pointing:
    network: PointingTransformer
    vocabulary: Vocabulary


@dataclass
class Textual:
    network: TextTransformer
    vocabulary: TextVocabulary


@dataclass
class Embedding:
    network: Eecs
    vocabulary: EecsVocabulary


Form = Pointing | Textual | Embedding
AnyVocabulary = Vocabulary | TextVocabulary | EecsVocabulary
_VOCABULARIES: dict[str, type[AnyVocabulary]] = {COMPACT: Vocabulary, GRAPHS: EecsVocabulary}


def untrained(shape: Shape, vocabulary: AnyVocabulary) -> Form:
    if isinstance(vocabulary, Vocabulary):
        return Pointing(PointingTransformer(shape, vocabulary), vocabulary)
    if isinstance(vocabulary, EecsVocabulary):
        return Embedding(Eecs(shape, vocabulary), vocabulary)
    return Textual(TextTransformer(shape, vocabulary), vocabulary)


@dataclass
class Model:
    form: Form
    representation: str
    level: int
    llvm_version: str
    training: dict[str, Any] = field(default_factory=dict)
    """The settings and the projects that made it."""

    @property
    def network(self) -> PointingTransformer | TextTransformer | Eecs:
        return self.form.network

    def save(self, folder: Path, trained_on: Array) -> None:
        folder.mkdir(exist_ok=True)
        with replacing(folder / FINGERPRINTS) as partial, partial.open("wb") as file:
            np.save(file, np.sort(trained_on))
        self.save_weights(folder)
        described = (self.representation, self.level, self.llvm_version, self.network.shape)
        Description(*described, self.training, self.form.vocabulary.to_json()).save(folder)

    def save_weights(self, folder: Path) -> None:
        write_tensors(folder / WEIGHTS, self.network.state_dict())

    @classmethod
    def load(cls, folder: Path) -> "Model":
        stored = Description.load(folder)
        with damage_in(folder):
            kind = _VOCABULARIES.get(stored.representation, TextVocabulary)
            form = untrained(stored.shape, kind.from_json(stored.vocabulary))
            weights = {name: torch.tensor(one) for name, one in load_weights(folder).items()}
            form.network.eval().load_state_dict(weights)
        return cls(form, stored.representation, stored.level, stored.llvm_version, stored.training)
