"""Runs a model's stages: on ONNX Runtime, or on torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from codegen_ll.data.arrays import Array

DeviceArray = Any
"""An array where the runtime computes: numpy's, or torch's on its device."""
# Raise the number when a stage's inputs or outputs change. An older export is then ignored.
EXPORT = "onnx-1"


class Device(Protocol):
    """Where a runtime's arrays live."""

    is_gpu: bool

    def zeros(self, shape: Sequence[int]) -> DeviceArray: ...

    def put(self, *arrays: DeviceArray) -> Sequence[DeviceArray]:
        """Uploads the numpy arrays among these in one copy, and does not wait for it."""

    def fetch(self, array: DeviceArray) -> Array:
        """Waits for all the work that the device has been given."""


class Runtime(Device, Protocol):
    def run(self, stage: str, *inputs: DeviceArray) -> Sequence[DeviceArray]:
        """The family's `Architecture.stages` says what goes in and comes out."""


def graph_file(folder: Path, stage: str) -> Path:
    return folder / EXPORT / f"{stage}.onnx"


def load_runtime(folder: Path, stages: Sequence[str], device: str = "cpu") -> Runtime:
    """torch serves a GPU, and a model that has not been exported."""
    if device == "cpu" and all(graph_file(folder, stage).is_file() for stage in stages):
        from codegen_ll.runtime.exported import Exported

        return Exported(folder, stages)
    from codegen_ll.runtime.eager import Eager

    return Eager.load(folder, device)
