"""Helpers for ragged data that is laid end to end in one array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def offsets_of(lengths: Sequence[int] | Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)


def padded(array: Array, length: int, fill: int = 0) -> Array:
    result = np.full((length, *array.shape[1:]), fill, np.int64)
    result[: len(array)] = array
    return result
