"""Embeds the functions of files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import tee
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from codegen_ll.data.arrays import Array
from codegen_ll.data.graphs import FunctionGraph, Graph
from codegen_ll.eecs.inputs import STAGES, instruction_encoder, pack_graphs
from codegen_ll.embedding.reading import Reader
from codegen_ll.models.folder import SHIPPED_EMBEDDER, Description, damage_in
from codegen_ll.native import CFile
from codegen_ll.nn.shape import Design
from codegen_ll.representations import GRAPHS
from codegen_ll.runtime import load_runtime
from codegen_ll.system.errors import CompileError, InputError
from codegen_ll.system.workers import Failure, batches_of, in_batches

_INSTRUCTIONS_AT_ONCE, _GRAPHS_AT_ONCE = 1024, 64
_BYTES_PER_BATCH, _FILES_PER_BATCH = 200_000, 64
_SECONDS_PER_BATCH = 900


@dataclass(frozen=True)
class Embeddings:
    """A row for each function. Vectors have length 1, so a dot product is a cosine."""

    names: list[str]
    files: list[str]
    lines: list[int]
    """0 for IR without debug information."""
    sizes: list[int]
    """In instructions."""
    vectors: Array
    module: str
    """The file that was read. `files` may name its headers, or the sources of its IR."""
    digests: list[int]
    """Functions of one name, file and line are the same if their digests are equal too."""


class Embedder:
    """Loads a model once: the shipped one, or the one in the folder `model`."""

    def __init__(
        self,
        model: str | PathLike[str] | None = None,
        *,
        level: str | None = None,
        hide_names: bool = False,
    ) -> None:
        self.folder = SHIPPED_EMBEDDER if model is None else Path(model)
        stored = Description.load(self.folder)
        if stored.representation != GRAPHS:
            raise InputError(f"the model in {self.folder} translates; it does not embed")
        with damage_in(self.folder):
            design = Design(**stored.vocabulary["design"])
            self.level: str = level or stored.vocabulary["level"]
            self.raw_registers: bool = stored.vocabulary["raw_registers"]
        self.shape, self.hide_names = stored.shape, hide_names
        self._encode, self._guards = instruction_encoder(design), design.guards
        self._runtime = load_runtime(self.folder, STAGES)

    def vectors(self, graphs: Sequence[Graph]) -> Array:
        found = [np.zeros((0, self.shape.width), np.float32)]
        for batch in batches_of(
            graphs, lambda one: len(one.instructions), _INSTRUCTIONS_AT_ONCE, _GRAPHS_AT_ONCE
        ):
            packed = pack_graphs(
                batch, self._encode, self.shape.window, self.hide_names, self._guards
            )
            found.append(self._runtime.fetch(self._runtime.run("embed", *packed)[0]))
        return np.concatenate(found)

    def _embed_batch(
        self, files: Sequence[CFile], reader: Reader
    ) -> list[Embeddings | CompileError]:
        read: list[list[FunctionGraph] | CompileError] = []
        for file in files:
            try:
                read.append(reader.read(file, self.level))
            except CompileError as error:
                read.append(error)
        graphs = [
            one.graph for functions in read if isinstance(functions, list) for one in functions
        ]
        vectors, outcomes = self.vectors(graphs), list[Embeddings | CompileError]()
        for file, functions in zip(files, read, strict=True):
            if isinstance(functions, CompileError):
                outcomes.append(functions)
                continue
            own, vectors = np.split(vectors, [len(functions)])
            outcomes.append(
                Embeddings(
                    [one.name for one in functions],
                    [one.file for one in functions],
                    [one.line for one in functions],
                    [len(one.graph.instructions) for one in functions],
                    own,
                    str(file.path),
                    [one.digest for one in functions],
                )
            )
        return outcomes

    def embed_all(
        self, files: Iterable[CFile], jobs: int = 1
    ) -> Iterator[Embeddings | CompileError]:
        """An outcome for each file, in order. Worker processes read them, as LLVM may abort."""
        given, sent = tee(files)
        batches = batches_of(sent, lambda file: file.size, _BYTES_PER_BATCH, _FILES_PER_BATCH)
        with TemporaryDirectory(prefix="codegen-ll-") as scratch:
            reader = Reader(Path(scratch), self.raw_registers, inlines=False)
            work = partial(self._embed_batch, reader=reader)
            for outcome, file in zip(
                in_batches(work, batches, jobs, _SECONDS_PER_BATCH), given, strict=True
            ):
                yield outcome.in_file(file.path) if isinstance(outcome, Failure) else outcome

    def embed(self, file: str | PathLike[str] | CFile) -> Embeddings:
        """Raises CompileError where the file cannot be read."""
        (outcome,) = self.embed_all([file if isinstance(file, CFile) else CFile(Path(file))])
        if isinstance(outcome, CompileError):
            raise outcome
        return outcome
