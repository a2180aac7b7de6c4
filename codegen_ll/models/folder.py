"""The files of a model: model.json, its weights, and the fingerprints of what it was trained on.

Nothing here needs torch.
"""

import hashlib
import json
import re
import zlib
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load

from codegen_ll.data.arrays import Array
from codegen_ll.levels import Level, check_level
from codegen_ll.models.families import FAMILY_OF
from codegen_ll.nn.shape import Shape
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import check_format, reading, replacing, write_json

FORMAT_VERSION = 2
DESCRIPTION, WEIGHTS, FINGERPRINTS = "model.json", "model.safetensors", "trained_on.npy"
DIGESTS = "digests.json"
"""Holds the CRC-32 of weights that have none in their header."""
CHECKSUM_SLOT = {"crc32": "00000000"}
"""Placeholder metadata for a safetensors file. `write_checked` fills in the checksum."""
_CHECKSUM = re.compile(rb'"__metadata__":\{"crc32":"([0-9a-f]{8})"')
SHIPPED = Path(__file__).parent.parent / "shipped"
SHIPPED_EMBEDDER = SHIPPED / "eecs"


def shipped_folder(level: Level) -> Path:
    return SHIPPED / f"O{check_level(level)}"


def damage_in(folder: Path) -> AbstractContextManager[None]:
    return reading(f"the model folder {folder}")


@dataclass
class Description:
    representation: str
    level: Level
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
            check_level(content["level"])
            return cls(**content | {"shape": Shape(**content["shape"])})

    @property
    def digest(self) -> str:
        """A hash of all that an ONNX export depends on. The weights are not part of it."""
        return hashlib.sha256(
            json.dumps([asdict(self.shape), self.vocabulary]).encode()
        ).hexdigest()

    def save(self, folder: Path) -> None:
        write_json(folder / DESCRIPTION, asdict(self))


def _crc32(data: bytes, start: int = 0) -> str:
    return f"{zlib.crc32(memoryview(data)[start:]):08x}"


def _find_checksum(data: bytes) -> re.Match[bytes] | None:
    """A safetensors file begins with its header's length, and the header with the metadata."""
    return _CHECKSUM.match(data, len(b"12345678{"))


def write_checked(path: Path, data: bytes) -> None:
    """Writes a safetensors file, with a checksum in its header of all the bytes that follow it.

    A checksum in another file could be left out of date by a kill between the two writes.
    """
    slot = _find_checksum(data)
    assert slot
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(data[: slot.start(1)] + _crc32(data, slot.end(1)).encode())
        file.write(memoryview(data)[slot.end(1) :])


def checked_bytes(path: Path) -> bytes:
    """Reads a safetensors file, and raises ValueError if it does not match its checksum.

    A file from release 1 may have no checksum, and is then not checked.
    """
    data, digests = path.read_bytes(), path.with_name(DIGESTS)
    if stored := _find_checksum(data):
        intact = stored[1].decode() == _crc32(data, stored.end(1))
    else:
        beside = json.loads(digests.read_bytes()) if digests.exists() else {}
        intact = path.name not in beside or beside[path.name] == _crc32(data)
    if not intact:
        raise ValueError(f"{path.name} does not match its checksum")
    return data


def checksum_of_weights(folder: Path) -> str:
    return _crc32((folder / WEIGHTS).read_bytes())


def load_weights(folder: Path) -> dict[str, Array]:
    """Returns the weights in float32, whatever type they are stored in."""
    with damage_in(folder):
        stored = load(checked_bytes(folder / WEIGHTS))
        weights = {name: one.astype(np.float32, copy=False) for name, one in stored.items()}
        if not all(np.isfinite(one).all() for one in weights.values()):
            raise ValueError("some weights are not finite")
    return weights


def load_fingerprints(folder: Path) -> Array:
    with damage_in(folder):
        return np.load(folder / FINGERPRINTS)
