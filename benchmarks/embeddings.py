"""The shipped embedding model across levels, and IR2Vec on the splits and folds of our tasks.

python benchmarks/embeddings.py retrieval trees/{redis,libuv1,zlib,lua5.4}/compile_commands.json
python benchmarks/embeddings.py poj poj-104
python benchmarks/embeddings.py devmap case-study-a
"""

import os
import random
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from peers import ir2vec_vector
from sets import for_older_llvm, poj_as_ir, sample
from sklearn.decomposition import PCA
from torch import nn

from codegen_ll import native
from codegen_ll.data.graphs import Graph
from codegen_ll.embedding import Embedder
from codegen_ll.embedding.reading import Reader
from codegen_ll.preprocessing.fragments import mended_kernel
from codegen_ll.preprocessing.graph_extraction import split_of
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.system.errors import CompileError
from codegen_ll.system.workers import Failure, batches_of, in_batches
from codegen_ll.tasks import devmap

CORES = len(os.sched_getaffinity(0))
POOL, DRAWS = 1000, 10
_PER_POOL = 2000  # IR2Vec keeps the memory of every module, so its workers are renewed


def retrieval(*projects: Path) -> None:
    """Each file is compiled whole, so -O2 has inlined what it would. A tie is a miss."""
    forms: dict[tuple[str, int, str], dict[str, Graph]] = {}
    with TemporaryDirectory() as scratch:
        for source in (source for project in projects for source in sample(project, None)):
            for level in "02":
                for one in Reader(Path(scratch)).read(source.file, level):
                    forms.setdefault((os.path.realpath(one.file), one.line, one.name), {})[
                        level
                    ] = one.graph
    pairs = [pair for pair in forms.values() if len(pair) == 2]
    for hides in (True, False):
        plain, optimised = (
            Embedder(hide_names=hides).vectors([pair[level] for pair in pairs]) for level in "02"
        )
        shares = []
        for seed in range(DRAWS):
            pool = random.Random(seed).sample(range(len(pairs)), min(POOL, len(pairs)))
            likeness = optimised[pool] @ plain[pool].T
            shares.append(np.mean((likeness >= likeness.diagonal()[:, None] - 1e-6).sum(1) == 1))
        names = "hidden" if hides else "shown"
        print(f"{len(pairs)} functions, names {names}: {np.mean(shares):.1%} first")


def _program_vectors(programs: Sequence[SourceFile], scratch: Path) -> list[list[float] | None]:
    vectors = []
    for path in poj_as_ir(programs, "0", scratch):
        vectors.append(path and ir2vec_vector(path))
        if path:
            path.unlink()
    return vectors


def classes_of(unknown: np.ndarray, known: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """By a perceptron with two hidden layers, the best of the classifiers tried in validation."""
    torch.manual_seed(0)
    # A few directions hold nearly all of these vectors' length, and would drown the others.
    whitening = PCA(100, whiten=True, random_state=0).fit(known)
    inputs, asked = (torch.tensor(whitening.transform(one)).float() for one in (known, unknown))
    names, labels = np.unique(classes, return_inverse=True)
    model = nn.Sequential()
    for before, after in ((100, 650), (650, 600)):
        model.extend([nn.Linear(before, after), nn.BatchNorm1d(after), nn.ReLU(), nn.Dropout(0.25)])
    model.append(nn.Linear(600, len(names)))
    batches = [one for _ in range(40) for one in torch.randperm(len(inputs)).split(256)]
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, len(batches))
    for batch in (one for one in batches if len(one) > 1):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs[batch]), torch.tensor(labels[batch])).backward()
        optimizer.step()
        schedule.step()
    return names[model.eval()(asked).argmax(1)]


def poj(folder: Path) -> None:
    """A test program without a vector counts as an error."""
    programs = sample(folder, None, (".cpp", ".txt"))
    distinct = {
        tuple(native.lex_c(one.file.read())): one
        for one in sorted(programs, key=lambda one: one.name, reverse=True)
    }
    programs = [one for one in distinct.values() if split_of(one) != "valid"]
    with TemporaryDirectory() as scratch:
        work = partial(_program_vectors, scratch=Path(scratch))
        vectors = []
        for start in range(0, len(programs), _PER_POOL):
            batches = batches_of(programs[start : start + _PER_POOL], lambda _: 1, 100, 100)
            vectors += in_batches(work, batches, CORES, 300)
    rows = {"train": [], "test": []}
    for program, vector in zip(programs, vectors, strict=True):
        if vector and not isinstance(vector, Failure):
            rows[split_of(program)].append((np.float64(vector), program.project))
    train, test = (
        [np.array(column) for column in zip(*rows[split], strict=True)] for split in rows
    )
    right = (classes_of(test[0], *train) == test[1]).sum()
    tested = sum(split_of(one) == "test" for one in programs)
    print(
        f"IR2Vec: {1 - right / tested:.2%} error on {tested} programs, "
        f"{tested - len(rows['test'])} without a vector"
    )


def ir2vec_kernels(kernels: Sequence[str]) -> np.ndarray:
    with TemporaryDirectory() as scratch:
        path, vectors = Path(scratch, "kernel.ll"), []
        reader = Reader(Path(scratch))
        for text in kernels:
            try:
                ir = mended_kernel(
                    text, lambda file: native.text_of_source(reader.for_clang(file, "2"))
                )
            except CompileError:
                ir = "define void @unreadable() { ret void }"
            path.write_text(for_older_llvm(ir))
            vectors.append(ir2vec_vector(path))
    return np.array(vectors)


if __name__ == "__main__":
    tasks = {
        "retrieval": retrieval,
        "poj": poj,
        "devmap": lambda folder: print("IR2Vec:", devmap.score(folder, ir2vec_kernels)),
    }
    tasks[sys.argv[1]](*map(Path, sys.argv[2:]))
