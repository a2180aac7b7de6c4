"""Runs a model's stages on ONNX Runtime, which starts and steps several times as fast as torch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime as ort

from codegen_ll.data.arrays import Array
from codegen_ll.models.folder import Description, damage_in, load_weights
from codegen_ll.runtime import graph_file


class Graph:
    """One exported stage. Its file holds no weights, so it stays valid as training goes on."""

    def __init__(self, path: Path, weights: dict[str, Array], digest: str) -> None:
        graph = path.read_bytes()
        options = ort.SessionOptions()
        # The matrices are too small to gain from threads. Files run in parallel processes instead.
        options.intra_op_num_threads, options.enable_mem_pattern = 1, False
        options.log_severity_level = 4
        names = [name for name in weights if f"<{name}>".encode() in graph]
        self._weights = [ort.OrtValue.ortvalue_from_numpy(weights[name]) for name in names]
        options.add_external_initializers([f"<{name}>" for name in names], self._weights)
        self._session = ort.InferenceSession(graph, options, ["CPUExecutionProvider"])
        if self._session.get_modelmeta().graph_description != digest:
            raise ValueError(f"{path.name} is the export of another model")
        self._inputs = [(one.name, int(one.name)) for one in self._session.get_inputs()]
        self._outputs = [one.name for one in self._session.get_outputs()]

    def __call__(self, *inputs: Array) -> Sequence[Array]:
        return self._session.run(self._outputs, {name: inputs[at] for name, at in self._inputs})


class Exported:
    is_gpu = False

    def __init__(self, folder: Path, stages: Sequence[str]) -> None:
        self.folder, weights = folder.resolve(), load_weights(folder)
        digest = Description.load(folder).digest
        with damage_in(folder):
            self.graphs = {
                stage: Graph(graph_file(folder, stage), weights, digest) for stage in stages
            }

    def __reduce__(self) -> tuple[type["Exported"], tuple[Path, list[str]]]:
        # Sessions cannot be pickled, so a job on another node opens its own.
        return Exported, (self.folder, [*self.graphs])

    def run(self, stage: str, *inputs: Array) -> Sequence[Array]:
        return self.graphs[stage](*inputs)

    def zeros(self, shape: Sequence[int]) -> Array:
        return np.zeros(shape, np.float32)

    def put(self, *arrays: Array) -> Sequence[Array]:
        return arrays

    def fetch(self, array: Array) -> Array:
        return array
