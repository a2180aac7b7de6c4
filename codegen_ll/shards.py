"""A data set on disk: dataset.json, and shards of arrays that are mapped into memory."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import pairwise, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codegen_ll.errors import InputError
from codegen_ll.files import check_format, reading, write_json

FORMAT_VERSION = 1
MANIFEST = "dataset.json"
Array = NDArray[Any]


@dataclass
class Example:
    tokens: Array
    """A row for each source token."""
    positions: Array
    words: Sequence[bytes]
    states: Array
    """A row for each word: the machine's state after it."""
    fingerprint: int
    source_words: Sequence[bytes] = ()
    """A representation that is text has these, and no tokens, positions or states."""

    @property
    def program(self) -> list[tuple[int, bytes]]:
        return list(zip(self.positions.tolist() or repeat(0), self.words, strict=False))


def offsets_of(lengths: Sequence[int] | Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


@dataclass
class Shard:
    tokens: Array
    """Rows of features or, for text, of one index into `lexicon`."""
    token_offsets: Array
    positions: Array
    words: Array
    """Indices into `lexicon`."""
    states: Array
    word_offsets: Array
    lexicon_codes: Array
    lexicon_offsets: Array
    fingerprints: Array

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Shard":
        lexicon: dict[bytes, int] = {}
        words = [lexicon.setdefault(word, len(lexicon)) for one in examples for word in one.words]
        tokens = [
            np.array(
                [[lexicon.setdefault(word, len(lexicon))] for word in one.source_words], np.int32
            )
            if one.source_words
            else one.tokens
            for one in examples
        ]
        return cls(
            tokens=np.concatenate(tokens),
            token_offsets=offsets_of([len(rows) for rows in tokens]),
            positions=np.concatenate([one.positions for one in examples]),
            words=np.array(words, np.int32),
            states=np.concatenate([one.states for one in examples]),
            word_offsets=offsets_of([len(one.words) for one in examples]),
            lexicon_codes=np.frombuffer(b"".join(lexicon), np.uint8),
            lexicon_offsets=offsets_of([len(word) for word in lexicon]),
            fingerprints=np.array([one.fingerprint for one in examples], np.uint64),
        )

    @classmethod
    def open(cls, folder: Path) -> "Shard":
        with reading(f"the shard {folder}"):
            paths = [folder / f"{array.name}.npy" for array in fields(cls)]
            return cls(*(np.asarray(np.load(path, mmap_mode="r")) for path in paths))

    def save(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for array in fields(self):
            np.save(folder / f"{array.name}.npy", getattr(self, array.name))

    def __len__(self) -> int:
        return len(self.fingerprints)

    @property
    def lexicon(self) -> list[bytes]:
        codes = self.lexicon_codes.tobytes()
        return [codes[start:end] for start, end in pairwise(self.lexicon_offsets.tolist())]


@dataclass
class Manifest:
    representation: str
    level: int
    llvm_version: str
    operations: list[str]
    sources: str
    """A digest of the list of files, so that a resumed build is the same build."""
    files_done: int = 0
    complete: bool = False
    shards: dict[str, list[str]] = field(default_factory=lambda: {"train": [], "valid": []})
    projects: dict[str, dict[str, int]] = field(default_factory=lambda: {"train": {}, "valid": {}})
    rejected: dict[str, int] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    @property
    def shard_names(self) -> list[str]:
        return [name for split in self.shards.values() for name in split]

    @classmethod
    def parse(cls, text: str | bytes, name: str) -> "Manifest":
        with reading(name):
            content = json.loads(text)
            check_format(content, FORMAT_VERSION, name)
            manifest = cls(**content)
            if not all(shard.isidentifier() for shard in manifest.shard_names):
                raise ValueError("a shard's name is not a plain name")
            return manifest


@dataclass
class Dataset:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Dataset":
        if not (folder / MANIFEST).is_file():
            raise InputError(f"{folder} is not a data set: it has no {MANIFEST}")
        return cls(
            folder, Manifest.parse((folder / MANIFEST).read_bytes(), f"the data set {folder}")
        )

    def shards(self, split: str) -> list[Shard]:
        return [Shard.open(self.folder / name) for name in self.manifest.shards[split]]

    def add(self, split: str, examples: Sequence[Example]) -> None:
        """The shard counts from the next `commit` on."""
        names = self.manifest.shards[split]
        name = f"{split}_{len(names):05}"
        Shard.of(examples).save(self.folder / name)
        names.append(name)

    def commit(self) -> None:
        write_json(self.folder / MANIFEST, asdict(self.manifest))
