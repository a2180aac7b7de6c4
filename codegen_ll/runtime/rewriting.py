"""Rewrites an ONNX graph so that it multiplies by its weight matrices in int8.

Each row of activations is scaled by its own largest magnitude. So nothing needs calibration, and a
row's result does not depend on the other rows of its batch.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
import onnx_ir as ir
from onnx_ir.passes.common import NameFixPass, RemoveUnusedNodesPass
from onnx_ir.tape import Tape

from codegen_ll.runtime.quantized import initializer_name

_CONTRIB = "com.microsoft"


def absent_tensor(name: str, dtype: ir.DataType, shape: Sequence[int]) -> ir.ExternalTensor:
    """A weight that is not in the graph's file. The runtime supplies it, by its name."""
    return ir.ExternalTensor("absent", 0, 0, dtype, shape=ir.Shape(shape), name=name)


def _shape(value: ir.Value) -> Sequence[int]:
    return cast(ir.Shape, value.shape).numpy()


def _stored_rows(matrix: ir.Value) -> tuple[str, slice] | None:
    """The name and the rows of the weight that `matrix` is, or is an equal part of."""
    whole, part, split = matrix, 0, matrix.producer()
    if split and split.op_type == "Split":
        whole, part = cast(ir.Value, split.inputs[0]), split.outputs.index(matrix)
    if not isinstance(whole.const_value, ir.ExternalTensor):
        return None
    rows = _shape(matrix)[0]
    return str(whole.name).strip("<>"), slice(part * rows, (part + 1) * rows)


def _is_square(value: ir.Value) -> bool:
    node = value.producer()
    return bool(node and node.op_type == "Mul" and node.inputs[0] is node.inputs[1])


class _Activations(NamedTuple):
    values: ir.Value
    """In uint8. A row stands for `(values - zero) * step * largest`."""
    step: ir.Value
    zero: ir.Value
    largest: ir.Value


class _Rewriter:
    def __init__(self, graph: ir.Graph, spared: Sequence[str]) -> None:
        self._graph, self._spared = graph, spared
        self._quantized: dict[ir.Value, _Activations] = {}

    def _initializer(self, name: str, tensor: ir.TensorProtocol) -> ir.Value:
        if name not in self._graph.initializers:
            self._graph.register_initializer(ir.Value(name=name, const_value=tensor))
        return self._graph.initializers[name]

    def _constant(self, value: float | list[int], dtype: type[np.generic]) -> ir.Value:
        return self._initializer(f"{dtype.__name__} {value}", ir.tensor(np.array(value, dtype)))

    def _quantize(self, tape: Tape, x: ir.Value) -> _Activations:
        # A squared ReLU is never negative, so it can use all 255 steps.
        steps, zero = (255, 0) if _is_square(x) else (127, 128)
        magnitudes = tape.op("Abs", [x]) if zero else x
        largest = tape.op("ReduceMax", [magnitudes, self._constant([-1], np.int64)])
        # A row of zeros gets arbitrary values here, but its product is then multiplied by zero.
        scaled = tape.op("Mul", [x, tape.op("Reciprocal", [largest])])
        grid = self._constant(1 / steps, np.float32), self._constant(zero, np.uint8)
        return _Activations(tape.op("QuantizeLinear", [scaled, *grid]), *grid, largest)

    def replace(self, product: ir.Node) -> None:
        x, matrix = cast(Sequence[ir.Value], product.inputs)
        if not (stored := _stored_rows(matrix)) or stored[0] in self._spared:
            return
        tape, (outputs, inputs) = Tape(), _shape(matrix)
        if x not in self._quantized:
            self._quantized[x] = self._quantize(tape, x)
        rows = self._quantized[x]
        values, scales = (
            self._initializer(name, absent_tensor(name, dtype, shape))
            for name, dtype, shape in [
                (initializer_name(*stored, "values"), ir.DataType.INT8, (inputs, outputs)),
                (initializer_name(*stored, "scales"), ir.DataType.FLOAT, (outputs,)),
            ]
        )
        operands = [rows.values, values, rows.step, scales, rows.zero]
        unscaled = tape.op("MatMulIntegerToFloat", operands, domain=_CONTRIB)
        result = tape.op("Mul", [unscaled, rows.largest])
        ir.convenience.replace_nodes_and_values(
            self._graph, product, [product], tape.nodes, product.outputs, [result]
        )


def use_int8(model: ir.Model, spared: Sequence[str]) -> None:
    """Rewrites the product of each `nn.Linear` that has no bias, and whose weight is not spared."""
    rewriter = _Rewriter(model.graph, spared)
    for node in list(model.graph):
        if node.op_type == "Gemm" and len(node.inputs) == 2 and node.attributes.get_int("transB"):
            rewriter.replace(node)
    model.opset_imports[_CONTRIB] = 1
    RemoveUnusedNodesPass()(model)
    NameFixPass()(model)
