"""A data set on disk: dataset.json, and shards of arrays that are mapped into memory."""

import hashlib
import json
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from itertools import pairwise, repeat
from pathlib import Path
from typing import Any, Self

import numpy as np

from codegen_ll.data.arrays import Array, offsets_of
from codegen_ll.data.schema import Schema, require_within
from codegen_ll.levels import Level
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import check_format, reading, write_json

FORMAT_VERSION = 2
MANIFEST = "dataset.json"
LONGEST_COINCIDENCE = 32
"""A synthetic function of more tokens than this is very unlikely to equal a real one."""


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
    """The source tokens of a text representation, which has no tokens, positions or states."""

    @property
    def size(self) -> int:
        return len(self.tokens) or len(self.words)

    @property
    def program(self) -> list[tuple[int, bytes]]:
        return list(zip(self.positions.tolist() or repeat(0), self.words, strict=False))


def require_offsets(offsets: Array, total: int, count: int | None = None, least: int = 0) -> None:
    fits = offsets.ndim == 1 and len(offsets) > 1 and count in (None, len(offsets) - 1)
    if (
        not fits
        or (offsets[0], offsets[-1]) != (0, total)
        or np.diff(offsets.astype(np.int64)).min() < least
    ):
        raise ValueError("its offsets do not match its arrays")


def require_below(indices: Array, limit: int) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < limit:
        raise ValueError("an index is out of range")


class Lexicon:
    """Interns strings, numbering them in order of first appearance."""

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}

    def numbers(self, texts: Iterable[bytes]) -> Array:
        known = self._numbers
        return np.array([known.setdefault(text, len(known)) for text in texts], np.int32)

    @property
    def texts(self) -> list[bytes]:
        return [*self._numbers]

    def arrays(self) -> dict[str, Array]:
        return {
            "lexicon_codes": np.frombuffer(b"".join(self._numbers), np.uint8),
            "lexicon_offsets": offsets_of([len(text) for text in self._numbers]),
        }


@dataclass
class Arrays:
    """The arrays that every kind of shard has. Each field is stored as one .npy file."""

    lexicon_codes: Array
    lexicon_offsets: Array
    fingerprints: Array

    @classmethod
    def of(cls, examples: Sequence[Any]) -> Self:
        raise NotImplementedError

    def check(self) -> None:
        """Raises ValueError if the arrays are inconsistent with each other."""
        require_offsets(self.lexicon_offsets, len(self.lexicon_codes))
        if self.lexicon_codes.dtype != np.uint8 or self.fingerprints.ndim != 1 or not len(self):
            raise ValueError("its lexicon or its fingerprints have the wrong type or shape")

    @classmethod
    def open(cls, folder: Path) -> Self:
        with reading(f"the shard {folder}"):
            paths = [folder / f"{array.name}.npy" for array in fields(cls)]
            shard = cls(*(np.asarray(np.load(path, mmap_mode="r")) for path in paths))
            if any(array.dtype.kind not in "iu" for array in shard.arrays().values()):
                raise ValueError("an array does not hold whole numbers")
            shard.check()
            return shard

    def arrays(self) -> dict[str, Array]:
        return {array.name: getattr(self, array.name) for array in fields(self)}

    def save(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for name, array in self.arrays().items():
            np.save(folder / f"{name}.npy", array)

    def __len__(self) -> int:
        return len(self.fingerprints)

    @cached_property
    def lexicon(self) -> list[bytes]:
        codes = self.lexicon_codes.tobytes()
        return [codes[start:end] for start, end in pairwise(self.lexicon_offsets.tolist())]


@dataclass
class Shard(Arrays):
    tokens: Array
    """A row of features for each token. For text, the row is one index into `lexicon`."""
    token_offsets: Array
    positions: Array
    words: Array
    """Indices into `lexicon`."""
    states: Array
    word_offsets: Array

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Shard":
        lexicon = Lexicon()
        words = lexicon.numbers(word for one in examples for word in one.words)
        tokens = [
            lexicon.numbers(one.source_words)[:, None] if one.source_words else one.tokens
            for one in examples
        ]
        return cls(
            tokens=np.concatenate(tokens),
            token_offsets=offsets_of([len(rows) for rows in tokens]),
            positions=np.concatenate([one.positions for one in examples]),
            words=words,
            states=np.concatenate([one.states for one in examples]),
            word_offsets=offsets_of([len(one.words) for one in examples]),
            **lexicon.arrays(),
            fingerprints=np.array([one.fingerprint for one in examples], np.uint64),
        )

    def check(self) -> None:
        super().check()
        require_offsets(self.token_offsets, len(self.tokens), len(self), least=1)
        require_offsets(self.word_offsets, len(self.words), len(self), least=1)
        require_below(self.words, len(self.lexicon_offsets) - 1)
        if self.tokens.ndim != 2 or self.words.ndim != 1 or len(self.states) != len(self.positions):
            raise ValueError("its arrays have the wrong shape")
        if not len(self.positions):
            require_below(self.tokens, len(self.lexicon_offsets) - 1)
        elif (
            self.positions.shape != self.words.shape
            or self.states.ndim != 2
            or self.positions.min() < 0
            or any(
                np.maximum.reduceat(self.positions, self.word_offsets[:-1])
                >= np.diff(self.token_offsets)
            )
        ):
            raise ValueError("a step's position is not a token of its function")


@dataclass
class Manifest:
    representation: str
    level: Level
    llvm_version: str
    schema: Schema
    """The extension's schema at the time when the data set was made."""
    sources: str
    """A digest of the list of files, to check that a resumed build has the same inputs."""
    files_done: int = 0
    complete: bool = False
    shards: dict[str, list[str]] = field(default_factory=lambda: {"train": [], "valid": []})
    projects: dict[str, dict[str, int]] = field(default_factory=lambda: {"train": {}, "valid": {}})
    rejected: dict[str, int] = field(default_factory=dict)
    reading: dict[str, Any] = field(default_factory=dict)
    """For graphs: how the files were read."""
    synthetic: list[str] = field(default_factory=list)
    """The shards that hold generated functions, mutants or excerpts, and no real code."""
    format_version: int = FORMAT_VERSION

    @property
    def shard_names(self) -> list[str]:
        return [name for split in self.shards.values() for name in split]

    @classmethod
    def parse(cls, text: str | bytes, name: str) -> "Manifest":
        with reading(name):
            content = json.loads(text)
            if content["format_version"] == 1:
                schema = Schema.of_format_1(content.pop("operations")).to_json()
                content |= {"schema": schema, "format_version": 2}
            check_format(content, FORMAT_VERSION, name)
            manifest = cls(**content | {"schema": Schema.from_json(content["schema"])})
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
        shards = self.shards_of(Shard, split)
        schema = self.manifest.schema
        for shard in (one for one in shards if len(one.positions)):
            with reading(f"the data set {self.folder}"):
                require_within(shard.tokens, schema.token_columns)
                require_within(shard.states, schema.state_columns)
                sizes, known = np.diff(shard.lexicon_offsets), np.flatnonzero(schema.operations)
                whole = sizes.all() and not (sizes % 2).any()
                if not (whole and np.isin(shard.lexicon_codes.view(np.uint16), known).all()):
                    raise ValueError("a word is empty or has an unknown operation")
        return shards

    def shards_of[Kind: Arrays](self, kind: type[Kind], split: str) -> list[Kind]:
        return [kind.open(self.folder / name) for name in self.manifest.shards.get(split, ())]

    def fingerprints(self, *splits: str) -> Array:
        shards = [shard for split in splits for shard in self.shards_of(Arrays, split)]
        return np.concatenate([np.zeros(0, np.uint64), *(shard.fingerprints for shard in shards)])

    def recognisable(self) -> Array:
        """The fingerprints of the training functions that could turn up in real code.

        A model stores these. Those of millions of synthetic functions would outweigh its weights.
        """
        kept = [np.zeros(0, np.uint64)]
        for name in self.manifest.shards["train"]:
            if name in self.manifest.synthetic:
                shard = Shard.open(self.folder / name)
                kept.append(shard.fingerprints[np.diff(shard.token_offsets) <= LONGEST_COINCIDENCE])
            else:
                kept.append(Arrays.open(self.folder / name).fingerprints)
        return np.concatenate(kept)

    def digest(self) -> str:
        """Identifies the training functions and their order."""
        return hashlib.sha256(self.fingerprints("train").tobytes()).hexdigest()[:16]

    def add(self, split: str, shard: Arrays) -> None:
        """Saves a shard. It becomes part of the data set at the next `commit`."""
        names = self.manifest.shards.setdefault(split, [])
        name = f"{split}_{len(names):05}"
        shard.save(self.folder / name)
        names.append(name)

    def commit(self) -> None:
        write_json(self.folder / MANIFEST, asdict(self.manifest))
