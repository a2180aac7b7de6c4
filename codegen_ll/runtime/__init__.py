"""Runs a model's stages: on ONNX Runtime, or on torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from codegen_ll.data.arrays import Array

DeviceArray = Any
"""An array on the runtime's device: a numpy array or a torch tensor."""
# Raise the number when a stage's inputs or outputs change. An older export is then ignored.
EXPORT = "onnx-1"


class Device(Protocol):
    """Where a runtime's arrays live."""

    is_gpu: bool

    def zeros(self, shape: Sequence[int]) -> DeviceArray: ...

    def put(self, *arrays: DeviceArray) -> Sequence[DeviceArray]:
        """Uploads the numpy arrays among these in one copy, and does not wait for it."""

    def fetch(self, array: DeviceArray) -> Array:
        """Copies an array to the host. This waits for all the work queued on the device."""


class Runtime(Device, Protocol):
    def run(self, stage: str, *inputs: DeviceArray) -> Sequence[DeviceArray]:
        """Runs one stage. The family's `Architecture.stages` defines its inputs and outputs."""


def graph_file(folder: Path, stage: str) -> Path:
    return folder / EXPORT / f"{stage}.onnx"


def load_runtime(folder: Path, stages: Sequence[str], device: str = "cpu") -> Runtime:
    """Uses ONNX Runtime for an exported model on a CPU, and torch otherwise."""
    if device == "cpu" and all(graph_file(folder, stage).is_file() for stage in stages):
        from codegen_ll.runtime.exported import Exported

        return Exported(folder, stages)
    from codegen_ll.runtime.eager import Eager

    return Eager.load(folder, device)
