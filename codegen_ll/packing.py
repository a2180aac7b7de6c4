"""A data set as one small file, for machines that have neither LLVM nor a network.

It is a zip of the manifest and of xz-compressed arrays. Each distinct token and step is stored
once, and the streams hold their numbers.
"""

import io
import json
import lzma
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from codegen_ll.files import reading, replacing
from codegen_ll.representations.fingerprint import fingerprint
from codegen_ll.shards import MANIFEST, Array, Dataset, Manifest, Shard, offsets_of

_IDENTITY = 5
_ONE_BYTE = 255


def _numbered(name: str, rows: Array) -> dict[str, Array]:
    """The commonest rows take one byte. The numbers of the others go in a stream of their own."""
    whole = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}")[:, 0]
    _, first, numbers, uses = np.unique(
        whole, return_index=True, return_inverse=True, return_counts=True
    )
    by_use = np.argsort(-uses, kind="stable")
    ranks = np.argsort(by_use)[numbers]
    rare = ranks[ranks >= _ONE_BYTE]
    return {
        f"{name}_table": rows[first[by_use]].T.copy(),
        f"{name}_common": np.minimum(ranks, _ONE_BYTE).astype(np.uint8),
        f"{name}_rare": rare.astype(np.min_scalar_type(len(uses))),
    }


def _rows(name: str, arrays: dict[str, Array]) -> Array:
    ranks = arrays[f"{name}_common"].astype(np.int64)
    ranks[ranks == _ONE_BYTE] = arrays[f"{name}_rare"]
    rows: Array = arrays[f"{name}_table"].T[ranks]
    return rows


def _packed(shard: Shard) -> dict[str, Array]:
    if not len(shard.positions):  # text
        return vars(shard)
    moves = np.diff(shard.positions, prepend=np.int32(0))
    moves[shard.word_offsets[:-1]] = shard.positions[shard.word_offsets[:-1]]
    identities = shard.tokens[:, _IDENTITY]
    return {
        **_numbered("tokens", np.column_stack([shard.tokens[:, :_IDENTITY], identities > 0])),
        **_numbered("words", np.column_stack([shard.words, shard.states])),
        **_numbered("moves", moves[:, None]),
        "identities": identities[identities > 0].astype(np.uint8),
        "token_counts": np.diff(shard.token_offsets).astype(np.int32),
        "word_counts": np.diff(shard.word_offsets).astype(np.int32),
        "lexicon_codes": shard.lexicon_codes,
        "lexicon_lengths": np.diff(shard.lexicon_offsets).astype(np.int32),
    }


def _unpacked(arrays: dict[str, Array]) -> Shard:
    if "tokens" in arrays:
        return Shard(**arrays)
    tokens, words, moves = (
        _rows("tokens", arrays),
        _rows("words", arrays),
        _rows("moves", arrays)[:, 0],
    )
    tokens[tokens[:, _IDENTITY] > 0, _IDENTITY] = arrays["identities"]
    token_offsets, word_offsets = (
        offsets_of(arrays["token_counts"]),
        offsets_of(arrays["word_counts"]),
    )
    walked = np.cumsum(moves)
    positions = walked - np.repeat((walked - moves)[word_offsets[:-1]], arrays["word_counts"])
    return Shard(
        tokens=tokens,
        token_offsets=token_offsets,
        positions=positions.astype(np.int32),
        words=words[:, 0].copy(),
        states=words[:, 1:].astype(np.uint8),
        word_offsets=word_offsets,
        lexicon_codes=arrays["lexicon_codes"],
        lexicon_offsets=offsets_of(arrays["lexicon_lengths"]),
        fingerprints=np.array(
            [fingerprint(one) for one in np.split(tokens, token_offsets[1:-1])], np.uint64
        ),
    )


def pack(dataset: Dataset, path: Path) -> None:
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(asdict(dataset.manifest)))
        for name in dataset.manifest.shard_names:
            arrays = io.BytesIO()
            np.savez(arrays, allow_pickle=False, **_packed(Shard.open(dataset.folder / name)))
            archive.writestr(name, lzma.compress(arrays.getvalue(), preset=6 | lzma.PRESET_EXTREME))


@contextmanager
def opened(path: Path) -> Iterator[Dataset]:
    """A data set's folder as it is; a packed one, unpacked into a temporary folder."""
    if not path.is_file():
        yield Dataset.open(path)
        return
    name = f"the packed data set {path}"
    with TemporaryDirectory(prefix="codegen-ll-") as scratch:
        with reading(name), zipfile.ZipFile(path) as archive:
            manifest = Manifest.parse(archive.read(MANIFEST), name)
            for shard in manifest.shard_names:
                arrays = np.load(io.BytesIO(lzma.decompress(archive.read(shard))))
                _unpacked(dict(arrays)).save(Path(scratch, shard))
        yield Dataset(Path(scratch), manifest)
