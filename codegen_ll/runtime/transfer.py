"""Copies between the host and a GPU that do not make the host wait for the GPU."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from codegen_ll.data.arrays import Array

_ALIGNMENT = 64  # bytes; compiled kernels assume aligned inputs


def map_leaves(tree: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """Applies `change` to each value of type `kind` in nested tuples, named or plain."""
    if isinstance(tree, kind):
        return change(tree)
    if not isinstance(tree, tuple):
        return tree
    parts = [map_leaves(part, kind, change) for part in tree]
    return type(tree)(*parts) if hasattr(tree, "_fields") else tuple(parts)


@cache
def _torch_type(dtype: np.dtype[Any]) -> torch.dtype:
    return getattr(torch, dtype.name)


@dataclass(slots=True)
class _Slot:
    start: int
    end: int
    dtype: torch.dtype
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Bundle:
    """The numpy arrays of nested tuples, laid in one buffer so that one copy uploads them all."""

    buffer: Tensor
    layout: Any

    @classmethod
    def of(cls, tree: Any, pinned: bool = False) -> "Bundle":
        placed: list[tuple[_Slot, Array]] = []

        def place(array: Array) -> _Slot:
            start = -(-placed[-1][0].end // _ALIGNMENT) * _ALIGNMENT if placed else 0
            dtype = _torch_type(array.dtype)
            placed.append((_Slot(start, start + array.nbytes, dtype, array.shape), array))
            return placed[-1][0]

        layout = map_leaves(tree, np.ndarray, place)
        size = placed[-1][0].end if placed else 0
        buffer = torch.empty(size, dtype=torch.uint8, pin_memory=pinned)
        room = buffer.numpy()
        for slot, array in placed:
            np.ndarray(array.shape, array.dtype, room, slot.start)[...] = array
        return cls(buffer, layout)

    def pin_memory(self) -> "Bundle":
        """torch's DataLoader calls this, on a thread of its own."""
        return Bundle(self.buffer.pin_memory(), self.layout)

    def to(self, device: torch.device) -> Any:
        """Rebuilds the tuples on `device`. From pinned memory, the copy is asynchronous."""
        buffer = self.buffer.to(device, non_blocking=True)
        return map_leaves(
            self.layout,
            _Slot,
            lambda slot: buffer[slot.start : slot.end].view(slot.dtype).view(slot.shape),
        )


def upload(tree: Any, device: torch.device) -> Any:
    return Bundle.of(tree, pinned=device.type == "cuda").to(device)


class Download:
    """Queues a copy to the host. Reading it waits for that copy, but not for work queued later."""

    def __init__(self, tensor: Tensor) -> None:
        self._copy = tensor.to("cpu", non_blocking=True)  # torch pins the destination
        self._done = torch.cuda.current_stream().record_event() if tensor.is_cuda else None

    def read(self) -> Array:
        if self._done:
            self._done.synchronize()
        return self._copy.numpy()
