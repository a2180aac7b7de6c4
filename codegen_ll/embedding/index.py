"""The embeddings of a project in one file, and the search for functions that are alike."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from codegen_ll.data.arrays import Array
from codegen_ll.embedding.embedder import Embeddings
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import check_format, reading, replacing

FORMAT_VERSION = 1
_CELLS_AT_ONCE = 1 << 24
_LONGEST_NAME = 256  # numpy pads every string of an array to the longest.


def _without_dots(file: str) -> str:
    """`a/../inc/h.h` becomes `inc/h.h`, unless a link makes that another file."""
    short, real = os.path.normpath(file), os.path.realpath(file)
    return short if os.path.realpath(short) == real else real


def _spellings(name: str) -> Iterator[str]:
    """`a.B.f(int)` is also `a.B.f`, `B.f(int)`, `B.f`, `f(int)` and `f`."""
    bare, bracket, types = name.partition("(")
    parts = bare.split(".") if bracket else [bare]
    for start in range(len(parts)):
        ending = ".".join(parts[start:])
        yield from (ending + bracket + types, ending)


@dataclass(frozen=True)
class Index:
    names: list[str]
    files: list[str]
    modules: list[str]
    lines: Array
    sizes: Array
    vectors: Array

    @classmethod
    def of(
        cls, parts: Iterable[Embeddings], width: int, shown: Callable[[str], str] = str
    ) -> "Index":
        """A function in a header has one row, however many files include it and by whatever path.

        `shown` gives the name under which a file is listed.
        """
        real, listed = cache(os.path.realpath), cache(lambda file: shown(_without_dots(file)))
        first: dict[tuple[str, str, int, int], tuple[Embeddings, int]] = {}
        for part in parts:
            keys = zip(part.names, map(real, part.files), part.lines, part.digests, strict=True)
            for row, key in enumerate(keys):
                first.setdefault(key, (part, row))
        rows = first.values()
        return cls(
            [part.names[row] for part, row in rows],
            [listed(part.files[row]) for part, row in rows],
            [listed(part.module) for part, _ in rows],
            np.array([part.lines[row] for part, row in rows], int),
            np.array([part.sizes[row] for part, row in rows], int),
            np.array([part.vectors[row] for part, row in rows], np.float32).reshape(-1, width),
        )

    def save(self, path: Path) -> None:
        long_names = {row: name for row, name in enumerate(self.names) if len(name) > _LONGEST_NAME}
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez_compressed(
                file,
                format_version=FORMAT_VERSION,
                names=np.array([name[:_LONGEST_NAME] for name in self.names], str),
                long_names=json.dumps(long_names),
                files=np.array(self.files, str),
                modules=np.array(self.modules, str),
                lines=self.lines,
                sizes=self.sizes,
                vectors=self.vectors,
            )

    @classmethod
    def load(cls, path: Path) -> "Index":
        with reading(str(path)), np.load(path) as arrays:
            check_format(
                {"format_version": arrays["format_version"].item()}, FORMAT_VERSION, str(path)
            )
            # An index from release 1 has neither `long_names` nor `modules`.
            names, files = arrays["names"].tolist(), arrays["files"].tolist()
            for row, name in json.loads(str(arrays.get("long_names", {}))).items():
                names[int(row)] = name
            modules = arrays["modules"].tolist() if "modules" in arrays else files
            index = cls(names, files, modules, arrays["lines"], arrays["sizes"], arrays["vectors"])
            if len({len(column) for column in vars(index).values()}) > 1 or index.vectors.ndim != 2:
                raise ValueError("its arrays do not fit each other")
        return index

    def _place(self, row: int) -> str:
        return f"{self.files[row]}:{self.lines[row]}: {self.names[row]}"

    @cached_property
    def _rows_at(self) -> Counter[str]:
        return Counter(map(self._place, range(len(self.names))))

    def describe(self, row: int) -> str:
        """Functions that share a place are told apart by the files that they were read from."""
        place = self._place(row)
        return place if self._rows_at[place] == 1 else f"{place} (in {self.modules[row]})"

    def find(self, wanted: str) -> int:
        """By NAME, FILE:NAME or FILE:LINE. FILE is a path's end.

        A C++ or Java NAME needs no types, and a Java NAME needs no package or class.
        """

        def fits(name: str, file: str, line: int) -> bool:
            for own in (*_spellings(name), str(line)):
                place = wanted.removesuffix(f":{own}")
                if wanted == own or (
                    place != wanted and f"/{file}".endswith(f"/{place.lstrip('/')}")
                ):
                    return True
            return False

        def fitting(files: list[str]) -> list[int]:
            keys = zip(self.names, files, self.lines.tolist(), strict=True)
            return [row for row, key in enumerate(keys) if fits(*key)]

        rows = fitting(self.files) or fitting(self.modules)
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
