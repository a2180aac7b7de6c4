"""A model with its network in torch, and how it is saved and loaded."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import save

from codegen_ll.data.arrays import Array
from codegen_ll.levels import Level
from codegen_ll.models.architecture import StoredVocabulary, architecture_of
from codegen_ll.models.folder import (
    CHECKSUM_SLOT,
    FINGERPRINTS,
    WEIGHTS,
    Description,
    damage_in,
    load_weights,
    write_checked,
)
from codegen_ll.nn.layers import ShapedNetwork
from codegen_ll.system.files import replacing


def write_tensors(path: Path, tensors: dict[str, torch.Tensor]) -> None:
    on_cpu = {name: one.cpu().contiguous() for name, one in tensors.items()}
    write_checked(path, save(on_cpu, CHECKSUM_SLOT))


@dataclass
class Model[Network: ShapedNetwork, Vocabulary: StoredVocabulary]:
    network: Network
    vocabulary: Vocabulary
    representation: str
    level: Level
    llvm_version: str
    training: dict[str, Any] = field(default_factory=dict)
    """The settings and the projects that it was trained with."""

    def save(self, folder: Path, trained_on: Array) -> None:
        folder.mkdir(exist_ok=True)
        with replacing(folder / FINGERPRINTS) as partial, partial.open("wb") as file:
            np.save(file, np.sort(trained_on))
        self.save_weights(folder)
        described = (self.representation, self.level, self.llvm_version, self.network.shape)
        Description(*described, self.training, self.vocabulary.to_json()).save(folder)

    def save_weights(self, folder: Path) -> None:
        write_tensors(folder / WEIGHTS, self.network.state_dict())

    @classmethod
    def load(cls, folder: Path) -> Self:
        stored = Description.load(folder)
        architecture = architecture_of(stored.representation)
        with damage_in(folder):
            vocabulary = architecture.read_vocabulary(stored.vocabulary)
            network = architecture.new_network(stored.shape, vocabulary)
            weights = {name: torch.tensor(one) for name, one in load_weights(folder).items()}
            network.eval().load_state_dict(weights)
        described = (stored.representation, stored.level, stored.llvm_version, stored.training)
        return cls(network, vocabulary, *described)
