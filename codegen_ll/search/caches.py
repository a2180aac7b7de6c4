"""The state that a search keeps for each hypothesis, such as its key-value cache."""

from collections.abc import Sequence

import numpy as np

from codegen_ll.data.arrays import Array
from codegen_ll.nn.shape import Shape
from codegen_ll.runtime import Device, DeviceArray

_FIRST_CAPACITY, _MASKED = 16, -1e4


class Rows:
    """Arrays with a row for each hypothesis, on `device` or else in numpy.

    A hypothesis stays in its parent's row where it can, so most steps copy few rows, or none.
    """

    def __init__(self, arrays: Sequence[DeviceArray], device: Device | None = None) -> None:
        self.now = self._storage = list(arrays)
        self._device = device

    def _indices(self, *indices: Array) -> Sequence[DeviceArray]:
        return self._device.put(*indices) if self._device else indices

    def follow(self, parents: Array, moved: Array) -> None:
        """Copies row `parents[n]` to row `n`. `moved` lists each `n` where the two differ."""
        if len(parents) == len(self.now[0]) and not len(moved):
            return
        if len(parents) > len(self._storage[0]):
            (sources,) = self._indices(np.resize(parents, len(parents) * 3 // 2))
            self._storage = [array[sources] for array in self.now]
        elif len(moved):
            targets, sources = self._indices(moved, parents[moved])
            for array in self._storage:
                array[targets] = array[sources]
        self.now = [array[: len(parents)] for array in self._storage]


class KeysAndValues:
    """A key-value cache. It doubles in size up to `window` steps, and is then a ring buffer."""

    def __init__(self, device: Device, shape: Shape, rows: int, window: int) -> None:
        self._device, self._shape, self._window, self._steps = device, shape, window, 0
        self._allocate(rows, min(_FIRST_CAPACITY, window))

    def _allocate(self, rows: int, capacity: int) -> None:
        shape, self._capacity = self._shape, capacity
        size = (rows, shape.width // shape.head_width, capacity, shape.head_width)
        arrays = [self._device.zeros(size) for _ in range(2 * shape.decoder_layers)]
        self.rows = Rows(arrays, self._device)

    def read(self) -> tuple[Array, list[DeviceArray]]:
        """Returns an attention bias and the caches.

        The bias masks empty slots, and the one that is about to be overwritten.
        """
        bias = np.zeros(self._capacity, np.float32)
        bias[self._steps :] = bias[self._steps % self._capacity] = _MASKED
        return bias, self.rows.now

    def add(self, step: Sequence[DeviceArray]) -> None:
        caches = self.rows.now
        for cache, new in zip(caches, step, strict=True):
            cache[:, :, self._steps % self._capacity] = new
        self._steps += 1
        if self._steps == self._capacity < self._window:
            self._allocate(len(caches[0]), min(2 * self._capacity, self._window))
            for larger, cache in zip(self.rows.now, caches, strict=True):
                larger[:, :, : self._steps] = cache
