"""Runs a model's stages: on ONNX Runtime, or on torch."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from codegen_ll.data.arrays import Array
from codegen_ll.system.errors import InputError

DeviceArray = Any
"""An array on the runtime's device: a numpy array or a torch tensor."""
# Raise the number when a stage's inputs or outputs change. An older export is then ignored.
EXPORT = "onnx-1"
INT8, FLOAT32 = "int8", "float32"
# Unless this is set before it is imported, ONNX Runtime sends Microsoft reports on its use.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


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


def graph_file(folder: Path, stage: str, precision: str = FLOAT32) -> Path:
    return folder / EXPORT / (f"{stage}.onnx" if precision == FLOAT32 else f"{stage}.int8.onnx")


def _chosen_precision() -> str:
    precision = os.environ.get("CODEGEN_LL_PRECISION") or INT8
    if precision not in (INT8, FLOAT32):
        raise InputError(f"CODEGEN_LL_PRECISION is {INT8} or {FLOAT32}, not {precision!r}")
    return precision


def load_runtime(folder: Path, stages: Sequence[str], device: str = "cpu") -> Runtime:
    """Uses ONNX Runtime for an exported model on a CPU, and torch otherwise."""
    if device == "cpu" and all(graph_file(folder, stage).is_file() for stage in stages):
        from codegen_ll.runtime.exported import Exported

        return Exported(folder, stages, _chosen_precision())
    from codegen_ll.runtime.eager import Eager

    return Eager.load(folder, device)
