"""A model folder: model.json, model.safetensors, and the fingerprints of what it was trained on."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load, save

from codegen_ll.errors import InputError
from codegen_ll.files import check_format, reading, replacing, write_json
from codegen_ll.models.layers import Shape
from codegen_ll.models.pointing import PointingTransformer
from codegen_ll.models.text import TextTransformer, TextVocabulary
from codegen_ll.models.vocabulary import Vocabulary
from codegen_ll.representations import COMPACT, NAMES
from codegen_ll.shards import Array

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS, FINGERPRINTS = "model.json", "model.safetensors", "trained_on.npy"
_SHIPPED = Path(__file__).parent.parent / "shipped"


def shipped_folder(level: int) -> Path:
    folder = _SHIPPED / f"O{level}"
    if not folder.is_dir():
        raise InputError(
            f"no -O{level} model comes with codegen_ll; train one and give it with --model"
        )
    return folder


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


def untrained(shape: Shape, vocabulary: Vocabulary | TextVocabulary) -> Pointing | Textual:
    if isinstance(vocabulary, Vocabulary):
        return Pointing(PointingTransformer(shape, vocabulary), vocabulary)
    return Textual(TextTransformer(shape, vocabulary), vocabulary)


@dataclass
class Model:
    form: Pointing | Textual
    representation: str
    level: int
    llvm_version: str
    training: dict[str, Any] = field(default_factory=dict)
    """The settings and the projects that made it."""

    @property
    def network(self) -> PointingTransformer | TextTransformer:
        return self.form.network

    def save(self, folder: Path, trained_on: Array) -> None:
        folder.mkdir(exist_ok=True)
        with replacing(folder / FINGERPRINTS) as partial, partial.open("wb") as file:
            np.save(file, np.sort(trained_on))
        self.save_weights(folder)
        description = {
            "format_version": FORMAT_VERSION,
            "representation": self.representation,
            "level": self.level,
            "llvm_version": self.llvm_version,
            "shape": asdict(self.network.shape),
            "training": self.training,
            "vocabulary": self.form.vocabulary.to_json(),
        }
        write_json(folder / DESCRIPTION, description)

    def save_weights(self, folder: Path) -> None:
        write_tensors(folder / WEIGHTS, self.network.state_dict())

    @classmethod
    def load(cls, folder: Path) -> "Model":
        if not (folder / DESCRIPTION).is_file():
            raise InputError(f"{folder} is not a model folder: it has no {DESCRIPTION}")
        name = f"the model folder {folder}"
        with reading(name):
            content = json.loads((folder / DESCRIPTION).read_bytes())
            check_format(content, FORMAT_VERSION, name)
            if content["representation"] not in NAMES:
                raise InputError(f"{name} was made for another representation")
            kind = Vocabulary if content["representation"] == COMPACT else TextVocabulary
            form = untrained(Shape(**content["shape"]), kind.from_json(content["vocabulary"]))
            weights = load((folder / WEIGHTS).read_bytes())
            if not all(tensor.isfinite().all() for tensor in weights.values()):
                raise ValueError("some weights are not finite")
            form.network.eval().load_state_dict(weights)
            described = (
                content[key] for key in ("representation", "level", "llvm_version", "training")
            )
            return cls(form, *described)


def load_fingerprints(folder: Path) -> Array:
    with reading(f"the model folder {folder}"):
        fingerprints: Array = np.load(folder / FINGERPRINTS)
        return fingerprints
