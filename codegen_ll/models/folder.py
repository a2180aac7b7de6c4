"""The files of a model: model.json, its weights, and the fingerprints of what it was trained on.

Nothing here needs torch.
"""

import hashlib
import json
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load

from codegen_ll.data.arrays import Array
from codegen_ll.models.families import FAMILY_OF
from codegen_ll.nn.shape import Shape
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import check_format, reading, write_json

FORMAT_VERSION = 1
DESCRIPTION, WEIGHTS, FINGERPRINTS = "model.json", "model.safetensors", "trained_on.npy"
SHIPPED = Path(__file__).parent.parent / "shipped"
SHIPPED_EMBEDDER = SHIPPED / "eecs"


def shipped_folder(level: int) -> Path:
    if level not in (0, 1):
        raise InputError(f"the models that come with codegen_ll write -O0 and -O1, not -O{level}")
    return SHIPPED / f"O{level}"


def damage_in(folder: Path) -> AbstractContextManager[None]:
    return reading(f"the model folder {folder}")


@dataclass
class Description:
    representation: str
    level: int
    llvm_version: str
    shape: Shape
    training: dict[str, Any]
    vocabulary: dict[str, Any]
    format_version: int = FORMAT_VERSION

    @classmethod
    def load(cls, folder: Path) -> "Description":
        if not (folder / DESCRIPTION).is_file():
            raise InputError(f"{folder} is not a model folder: it has no {DESCRIPTION}")
        with damage_in(folder):
            content = json.loads((folder / DESCRIPTION).read_bytes())
            check_format(content, FORMAT_VERSION, f"the model folder {folder}")
            if content["representation"] not in FAMILY_OF:
                raise InputError(f"the model folder {folder} was made for another representation")
            return cls(**content | {"shape": Shape(**content["shape"])})

    @property
    def digest(self) -> str:
        """Of what an export depends on."""
        return hashlib.sha256(
            json.dumps([asdict(self.shape), self.vocabulary]).encode()
        ).hexdigest()

    def save(self, folder: Path) -> None:
        write_json(folder / DESCRIPTION, asdict(self))


def load_weights(folder: Path) -> dict[str, Array]:
    """In float32, whatever they are stored in."""
    with damage_in(folder):
        stored = load((folder / WEIGHTS).read_bytes())
        weights = {name: one.astype(np.float32, copy=False) for name, one in stored.items()}
        if not all(np.isfinite(one).all() for one in weights.values()):
            raise ValueError("some weights are not finite")
    return weights


def load_fingerprints(folder: Path) -> Array:
    with damage_in(folder):
        return np.load(folder / FINGERPRINTS)
