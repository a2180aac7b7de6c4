"""The int8 form of a weight matrix, made from the stored weights when a model is loaded."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from codegen_ll.data.arrays import Array

# Without VNNI, x86 adds the products of two adjacent weights with activations of up to 255 in 16
# bits, and saturates. So this bounds each such pair's sum as well as each weight. Rounding can
# bring the sum to 128, which still fits.
_LARGEST = 127
_VALUES_NAME = re.compile(rb"<([\w.]+)\[(\d+):(\d+)\]\.values>")


class Quantized(NamedTuple):
    values: Array
    """(input, output), in int8."""
    scales: Array
    """One for each output."""


def initializer_name(weight: str, rows: slice, field: str) -> str:
    """What a graph calls one field of `Quantized`, for these rows of a stored matrix."""
    return f"<{weight}[{rows.start}:{rows.stop}].{field}>"


def quantize(matrix: Array) -> Quantized:
    """`matrix` is (output, input), as `nn.Linear` has it."""
    columns = np.ascontiguousarray(matrix.T)
    pairs = columns[:-1:2] + columns[1::2]
    largest = np.maximum(np.abs(columns).max(0), np.abs(pairs).max(0))
    scales = np.where(largest > 0, largest / _LARGEST, 1).astype(np.float32)
    return Quantized(np.rint(columns / scales).astype(np.int8), scales)


def quantized_initializers(graph: bytes, weights: Mapping[str, Array]) -> dict[str, Array]:
    """The int8 values and the scales that a serialized graph asks for, by their names in it."""
    initializers = {}
    for weight, start, stop in set(_VALUES_NAME.findall(graph)):
        name, rows = weight.decode(), slice(int(start), int(stop))
        for field, array in quantize(weights[name][rows])._asdict().items():
            initializers[initializer_name(name, rows, field)] = array
    return initializers
