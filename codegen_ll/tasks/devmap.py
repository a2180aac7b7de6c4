"""DevMap (Cummins et al., 2017): is an OpenCL kernel faster on the CPU or on the GPU?"""

import csv
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GroupKFold, StratifiedKFold

from codegen_ll.data.arrays import Array
from codegen_ll.data.graphs import UNREADABLE
from codegen_ll.embedding import Embedder
from codegen_ll.embedding.reading import Reader
from codegen_ll.preprocessing.fragments import mended_kernel
from codegen_ll.preprocessing.graph_extraction import program_graph
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.system.files import reading

GPUS = ("amd", "nvidia")
_FOLDS, _SEED = 10, 204  # These are DeepTune's values, which later papers also use.
_COMPONENTS = 32


@dataclass
class Measurements:
    kernels: list[str]
    dynamic: Array
    """The bytes transferred, and the size of a work group."""
    on_gpu: Array

    @classmethod
    def read(cls, path: Path) -> "Measurements":
        if not path.is_file():
            raise InputError(f"{path.parent} has no {path.name}")
        csv.field_size_limit(1 << 26)
        with reading(str(path)), path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
            dynamic = np.array([[float(row["transfer"]), float(row["wgsize"])] for row in rows])
            on_gpu = [{"CPU": False, "GPU": True}[row["oracle"].strip()] for row in rows]
            return cls([row["src"] for row in rows], dynamic, np.array(on_gpu))


def kernel_vectors(embedder: Embedder, kernels: Sequence[str]) -> Array:
    """Embeds the kernels. Those that Clang refuses share a placeholder, so they still count."""
    graphs = []
    with TemporaryDirectory(prefix="codegen-ll-") as scratch:
        read = partial(Reader(Path(scratch), embedder.raw_registers).read, level=embedder.level)
        for text in kernels:
            try:
                graphs.append(program_graph(mended_kernel(text, read)))
            except CompileError as error:
                print(error.first_line, file=sys.stderr)
                graphs.append(UNREADABLE)
    return embedder.vectors(graphs)


def _accuracy(vectors: Array, measured: Measurements, folds: Any) -> float:
    right = 0
    for train, test in folds:
        # There are too few kernels to learn from every dimension without overfitting.
        narrowed = (
            PCA(min(_COMPONENTS, len(train)), svd_solver="full")
            .fit(vectors[train])
            .transform(vectors)
        )
        inputs = np.hstack([narrowed, measured.dynamic])
        trees = HistGradientBoostingClassifier(min_samples_leaf=5).fit(
            inputs[train], measured.on_gpu[train]
        )
        right += int((trees.predict(inputs[test]) == measured.on_gpu[test]).sum())
    return round(100 * right / len(vectors), 2)


def score(folder: Path, embed: Callable[[Sequence[str]], Array]) -> dict[str, Any]:
    """Boosted trees learn from a kernel's vector and the two dynamic inputs."""
    figures = {}
    for gpu in GPUS:
        measured = Measurements.read(folder / f"cgo17-{gpu}.csv")
        distinct = {text: number for number, text in enumerate(dict.fromkeys(measured.kernels))}
        groups = np.array([distinct[text] for text in measured.kernels])
        if len(distinct) < _FOLDS or np.bincount(measured.on_gpu, minlength=2).min() < _FOLDS:
            raise InputError(
                f"{_FOLDS}-fold cross-validation needs at least {_FOLDS} distinct kernels, "
                f"and at least {_FOLDS} rows for each of CPU and GPU"
            )
        vectors = embed([*distinct])[groups]
        usual = StratifiedKFold(_FOLDS, shuffle=True, random_state=_SEED).split(
            vectors, measured.on_gpu
        )
        grouped = GroupKFold(_FOLDS, shuffle=True, random_state=_SEED).split(vectors, groups=groups)
        figures[f"{gpu}_accuracy"] = _accuracy(vectors, measured, usual)
        figures[f"{gpu}_accuracy_by_kernel"] = _accuracy(vectors, measured, grouped)
    return figures
