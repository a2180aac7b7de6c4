"""Runs a model's stages on ONNX Runtime, which starts and steps several times as fast as torch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime as ort

from codegen_ll.data.arrays import Array
from codegen_ll.models.folder import Description, damage_in, load_weights
from codegen_ll.runtime import graph_file
from codegen_ll.runtime.quantized import quantized_initializers


class Graph:
    """One exported stage. Its file holds no weights, so it stays valid as training goes on."""

    def __init__(self, path: Path, weights: dict[str, Array], digest: str) -> None:
        graph = path.read_bytes()
        options = ort.SessionOptions()
        # The matrices are too small to gain from threads. Files run in parallel processes instead.
        options.intra_op_num_threads, options.enable_mem_pattern = 1, False
        options.log_severity_level = 4
        named = {f"<{name}>": one for name, one in weights.items() if f"<{name}>".encode() in graph}
        named |= quantized_initializers(graph, weights)
        self._weights = [*map(ort.OrtValue.ortvalue_from_numpy, named.values())]
        options.add_external_initializers([*named], self._weights)
        self._session = ort.InferenceSession(graph, options, ["CPUExecutionProvider"])
        if self._session.get_modelmeta().graph_description != digest:
            raise ValueError(f"{path.name} is the export of another model")
        self._inputs = [(one.name, int(one.name)) for one in self._session.get_inputs()]
        self._outputs = [one.name for one in self._session.get_outputs()]

    def __call__(self, *inputs: Array) -> Sequence[Array]:
        return self._session.run(self._outputs, {name: inputs[at] for name, at in self._inputs})


class Exported:
    is_gpu = False

    def __init__(self, folder: Path, stages: Sequence[str], precision: str) -> None:
        """A stage that has no graph in `precision` runs in float32."""
        self.folder, self.precision, weights = folder.resolve(), precision, load_weights(folder)
        digest, self.graphs = Description.load(folder).digest, dict[str, Graph]()
        with damage_in(folder):
            for stage in stages:
                path = graph_file(folder, stage, precision)
                path = path if path.is_file() else graph_file(folder, stage)
                self.graphs[stage] = Graph(path, weights, digest)

    def __reduce__(self) -> tuple[type["Exported"], tuple[Path, list[str], str]]:
        # Sessions cannot be pickled, so a job on another node opens its own.
        return Exported, (self.folder, [*self.graphs], self.precision)

    def run(self, stage: str, *inputs: Array) -> Sequence[Array]:
        return self.graphs[stage](*inputs)

    def zeros(self, shape: Sequence[int]) -> Array:
        return np.zeros(shape, np.float32)

    def put(self, *arrays: Array) -> Sequence[Array]:
        return arrays

    def fetch(self, array: Array) -> Array:
        return array
