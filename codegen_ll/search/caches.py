"""What a search keeps for each hypothesis from step to step."""

from collections.abc import Callable, Sequence

import numpy as np

from codegen_ll.data.arrays import Array
from codegen_ll.nn.shape import Shape
from codegen_ll.runtime import DeviceArray

Zeros = Callable[[Sequence[int]], DeviceArray]
_FIRST_STEPS, _UNSEEN = 16, -1e4


class Rows:
    """An array with a row for each hypothesis. Most steps copy few rows, or none."""

    def __init__(self, array: DeviceArray) -> None:
        self.now = self._room = array

    def follow(self, parents: Array, moved: Array) -> None:
        """`moved` has the rows that are not their parents'."""
        if len(parents) > len(self._room):
            self._room = self.now[np.resize(parents, len(parents) * 3 // 2)]
        elif len(moved):
            self._room[moved] = self.now[parents[moved]]
        self.now = self._room[: len(parents)]


class KeysAndValues:
    """Room for the steps doubles as they come, up to `window`; then each replaces the oldest."""

    def __init__(self, zeros: Zeros, shape: Shape, rows: int, window: int) -> None:
        self._zeros, self._window, self._steps = zeros, window, 0
        self._room = min(_FIRST_STEPS, window)
        size = (rows, shape.width // shape.head_width, self._room, shape.head_width)
        self.parts = [Rows(zeros(size)) for _ in range(2 * shape.decoder_layers)]

    def read(self) -> tuple[Array, list[DeviceArray]]:
        """The bias that hides the places which hold no step in the window, and the caches."""
        bias = np.zeros(self._room, np.float32)
        bias[self._steps :] = bias[self._steps % self._room] = _UNSEEN
        return bias, [part.now for part in self.parts]

    def add(self, step: Sequence[DeviceArray]) -> None:
        for part, new in zip(self.parts, step, strict=True):
            part.now[:, :, self._steps % self._room] = new
        self._steps += 1
        if self._steps == self._room < self._window:
            self._room = min(2 * self._room, self._window)
            for number, part in enumerate(self.parts):
                rows, heads, _, width = part.now.shape
                self.parts[number] = Rows(self._zeros((rows, heads, self._room, width)))
                self.parts[number].now[:, :, : self._steps] = part.now
