"""The embeddings of a project in one file, and the search for functions that are alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from codegen_ll.data.arrays import Array
from codegen_ll.embedding.embedder import Embeddings
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import check_format, reading, replacing

FORMAT_VERSION = 1
_CELLS_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class Index:
    names: Array
    files: Array
    lines: Array
    sizes: Array
    vectors: Array

    @classmethod
    def of(cls, parts: Iterable[Embeddings], width: int) -> "Index":
        """A function in a header has one row, however many files include it."""
        rows: dict[tuple[str, str, int], tuple[int, Array]] = {}
        for part in parts:
            for name, file, line, size, vector in zip(
                part.names, part.files, part.lines, part.sizes, part.vectors, strict=True
            ):
                rows.setdefault((name, file, line), (size, vector))
        return cls(
            np.array([name for name, _, _ in rows], str),
            np.array([file for _, file, _ in rows], str),
            np.array([line for _, _, line in rows], int),
            np.array([size for size, _ in rows.values()], int),
            np.array([vector for _, vector in rows.values()], np.float32).reshape(-1, width),
        )

    def save(self, path: Path) -> None:
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, format_version=FORMAT_VERSION, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "Index":
        with reading(str(path)), np.load(path) as arrays:
            check_format(
                {"format_version": arrays["format_version"].item()}, FORMAT_VERSION, str(path)
            )
            index = cls(*(arrays[column.name] for column in fields(cls)))
            if len({len(column) for column in vars(index).values()}) > 1 or index.vectors.ndim != 2:
                raise ValueError("its arrays do not fit each other")
        return index

    def describe(self, row: int) -> str:
        return f"{self.files[row]}:{self.lines[row]}: {self.names[row]}"

    def find(self, wanted: str) -> int:
        """By NAME, FILE:NAME or FILE:LINE. FILE is a path's end; a C++ NAME needs no types."""

        def fits(name: str, file: str, line: int) -> bool:
            for own in (name, name.partition("(")[0], str(line)):
                place = wanted.removesuffix(f":{own}")
                if wanted == own or (
                    place != wanted and f"/{file}".endswith(f"/{place.lstrip('/')}")
                ):
                    return True
            return False

        columns = (self.names.tolist(), self.files.tolist(), self.lines.tolist())
        rows = [row for row, key in enumerate(zip(*columns, strict=True)) if fits(*key)]
        if len(rows) == 1:
            return rows[0]
        if not rows:
            raise InputError(f"no function is called {wanted}")
        listed = "".join(f"\n  {self.describe(row)}" for row in rows[:10])
        raise InputError(f"{len(rows)} functions fit {wanted}; give FILE:NAME or FILE:LINE{listed}")

    def nearest(self, row: int, count: int) -> list[tuple[float, int]]:
        """Cosines and rows, nearest first."""
        likeness = self.vectors @ self.vectors[row]
        order = np.argsort(-likeness, kind="stable")
        return [(float(likeness[other]), other) for other in order[order != row][:count].tolist()]

    def clones(self, threshold: float, smallest: int) -> Iterator[tuple[float, int, int]]:
        """Each function of `smallest` instructions or more, with the nearest one before it."""
        rows = np.flatnonzero(self.sizes >= smallest)
        vectors, step = self.vectors[rows], max(1, _CELLS_AT_ONCE // max(len(rows), 1))
        for start in range(1, len(rows), step):
            own = np.arange(start, min(start + step, len(rows)))
            likeness = vectors[own] @ vectors[: own[-1]].T
            likeness[own[:, None] <= np.arange(own[-1])] = -np.inf
            best = likeness.max(1)
            for at in np.flatnonzero(best >= threshold):
                yield float(best[at]), int(rows[likeness[at].argmax()]), int(rows[own[at]])
