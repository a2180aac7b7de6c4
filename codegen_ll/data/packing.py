"""A data set as one small file, for machines that have neither LLVM nor a network.

It is a zip of the manifest and of xz-compressed arrays. A step's word and state mostly follow from
its source token, so the steps are sorted by that token first. That gives xz long runs of one value.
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

from codegen_ll.data.arrays import Array, offsets_of
from codegen_ll.data.fingerprint import fingerprint
from codegen_ll.data.graphs import shard_kind
from codegen_ll.data.schema import Schema
from codegen_ll.data.shards import MANIFEST, Arrays, Dataset, Manifest, Shard
from codegen_ll.system.files import reading, replacing

_ONE_BYTE = 255
# State columns that a step seldom changes. The set is part of the format of a pack.
_LASTING = (
    "second", "awaited_argument", "newest_label", "second_label", "open_exits", "phi_edges",
    "value_facts",
)  # fmt: skip
# Token columns that number things in order of first mention. They are stored apart from the others.
_NUMBERINGS = ("identity", "referent", "record")


class _Columns:
    """The indices of the columns that get a special encoding."""

    def __init__(self, schema: Schema) -> None:
        self.kind, self.identity = (schema.token_column[name] for name in ("kind", "identity"))
        self.numberings = [at for name, at in schema.token_column.items() if name in _NUMBERINGS]
        self.counts = [at for at, column in enumerate(schema.state_columns) if column.is_count]
        self.lasting = [schema.state_column[name] for name in _LASTING]


def _numbered(name: str, rows: Array) -> dict[str, Array]:
    """Dictionary-codes the rows.

    The 255 commonest take one byte, and the indices of the others go in a separate stream.
    """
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


def _contexts(
    tokens: Array, token_offsets: Array, word_offsets: Array, positions: Array, columns: _Columns
) -> list[Array]:
    """Sort keys that put similar steps together, the most significant last.

    They are the kinds of nearby tokens, and the columns of the step's own token.
    """
    at = positions + np.repeat(token_offsets[:-1], np.diff(word_offsets))
    kinds = np.pad(tokens[:, columns.kind], (0, 1))
    return [
        kinds[np.roll(at, -1)],
        kinds[np.roll(at, 1)],
        kinds[at + 1],
        *tokens[at, : columns.identity].T[::-1],
    ]


def _by_words(words: Array, contexts: list[Array], columns: _Columns) -> Array:
    return np.lexsort(
        [np.roll(words, -1), np.roll(words, 1), *contexts[-columns.identity :], words]
    )


def _changes(states: Array, columns: _Columns) -> Array:
    """Delta-codes the states.

    A count becomes its difference from the previous step. A column of `_LASTING` becomes 0 if it is
    unchanged, and else its new value plus 1.
    """
    before = np.vstack([np.zeros_like(states[:1]), states[:-1]])
    changes = states.copy()
    changes[:, columns.counts] -= before[:, columns.counts]
    changes[:, columns.lasting] = np.where(states == before, 0, states + 1)[:, columns.lasting]
    return changes


def _states(changes: Array, columns: _Columns) -> Array:
    states = changes.copy()
    states[:, columns.counts] = changes[:, columns.counts].cumsum(0, dtype=np.uint8)
    lasting = np.vstack([np.ones(len(columns.lasting), np.uint8), changes[:, columns.lasting]])
    last_change = np.maximum.accumulate((lasting > 0) * np.arange(len(lasting))[:, None])
    states[:, columns.lasting] = np.take_along_axis(lasting, last_change, 0)[1:] - 1
    return states


def _packed(shard: Arrays, schema: Schema) -> dict[str, Array]:
    if not isinstance(shard, Shard) or not len(shard.positions):  # graphs, or text
        return shard.arrays()
    moves = np.diff(shard.positions, prepend=np.int32(0))
    moves[shard.word_offsets[:-1]] = shard.positions[shard.word_offsets[:-1]]
    columns = _Columns(schema)
    identities, tokens = shard.tokens[:, columns.numberings].T, shard.tokens.copy()
    tokens[:, columns.numberings] = identities.T > 0
    contexts = _contexts(
        shard.tokens, shard.token_offsets, shard.word_offsets, shard.positions, columns
    )
    return {
        **_numbered("tokens", tokens),
        **_numbered("moves", moves[:, None]),
        **_numbered("words", shard.words[np.lexsort(contexts), None]),
        **_numbered(
            "states", _changes(shard.states, columns)[_by_words(shard.words, contexts, columns)]
        ),
        "identities": identities[identities > 0].astype(np.uint8),
        "token_counts": np.diff(shard.token_offsets).astype(np.int32),
        "word_counts": np.diff(shard.word_offsets).astype(np.int32),
        "lexicon_codes": shard.lexicon_codes,
        "lexicon_lengths": np.diff(shard.lexicon_offsets).astype(np.int32),
    }


def _unpacked(arrays: dict[str, Array], kind: type[Arrays], schema: Schema) -> Arrays:
    if "fingerprints" in arrays:
        return kind(**arrays)
    columns = _Columns(schema)
    tokens, moves = _rows("tokens", arrays), _rows("moves", arrays)[:, 0]
    identities = tokens[:, columns.numberings].T
    identities[identities > 0] = arrays["identities"]
    tokens[:, columns.numberings] = identities.T
    token_offsets, word_offsets = (
        offsets_of(arrays["token_counts"]),
        offsets_of(arrays["word_counts"]),
    )
    walked = np.cumsum(moves)
    positions = walked - np.repeat((walked - moves)[word_offsets[:-1]], arrays["word_counts"])
    contexts = _contexts(tokens, token_offsets, word_offsets, positions, columns)
    words = _rows("words", arrays)[np.argsort(np.lexsort(contexts)), 0]
    changes = _rows("states", arrays)[np.argsort(_by_words(words, contexts, columns))]
    return Shard(
        tokens=tokens,
        token_offsets=token_offsets,
        positions=positions.astype(np.int32),
        words=words,
        states=_states(changes, columns),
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
            np.savez(
                arrays,
                allow_pickle=False,
                **_packed(
                    shard_kind(dataset.manifest).open(dataset.folder / name),
                    dataset.manifest.schema,
                ),
            )
            archive.writestr(name, lzma.compress(arrays.getvalue()))


@contextmanager
def opened(path: Path) -> Iterator[Dataset]:
    """Opens a data set. A packed one is first unpacked into a temporary folder."""
    if not path.is_file():
        yield Dataset.open(path)
        return
    name = f"the packed data set {path}"
    with TemporaryDirectory(prefix="codegen-ll-") as scratch:
        with reading(name), zipfile.ZipFile(path) as archive:
            manifest = Manifest.parse(archive.read(MANIFEST), name)
            for shard in manifest.shard_names:
                arrays = np.load(io.BytesIO(lzma.decompress(archive.read(shard))))
                _unpacked(dict(arrays), shard_kind(manifest), manifest.schema).save(
                    Path(scratch, shard)
                )
        yield Dataset(Path(scratch), manifest)
