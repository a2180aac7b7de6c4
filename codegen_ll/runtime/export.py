"""Writes torch modules as ONNX graphs without their weights."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx_ir as ir
import onnxscript.optimizer
import torch
from torch import nn

from codegen_ll.models.architecture import TracedInput, architecture_of
from codegen_ll.models.folder import Description, load_fingerprints
from codegen_ll.models.stored import Model
from codegen_ll.runtime import INT8, graph_file
from codegen_ll.runtime.rewriting import absent_tensor, use_int8
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import replacing
from codegen_ll.system.guard import check_folder

_OPSET = 23  # the first with RMSNormalization


def _traced(module: nn.Module, inputs: Sequence[TracedInput]) -> ir.Model:
    """Traces one stage, whose weights must be in `module.network`."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    shapes = tuple(dict.fromkeys(one.free_axes, torch.export.Dim.DYNAMIC) for one in inputs)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(one.example for one in inputs),
            dynamic_shapes=(shapes,),
            opset_version=_OPSET,
            optimize=False,
            verbose=False,
        )
    assert program
    graph = program.model.graph
    for number, value in enumerate(graph.inputs):
        value.name = str(number)
    # The weights become inputs for now, so that the optimiser cannot fold them into constants.
    stored = [name for name in module.state_dict() if name in graph.initializers]
    weights = [graph.initializers.pop(name) for name in stored]
    tensors = [value.const_value for value in weights]
    for value in weights:
        value.const_value = None
    graph.inputs.extend(weights)
    onnxscript.optimizer.optimize(program.model)
    kept = [value for value in graph.inputs[: len(inputs)] if value.uses()]
    graph.inputs.clear()
    graph.inputs.extend(kept)
    for name, value, tensor in zip(stored, weights, tensors, strict=True):
        if tensor and value.uses():
            value.name = f"<{name.removeprefix('network.')}>"
            value.const_value = absent_tensor(value.name, tensor.dtype, tensor.shape.numpy())
            graph.register_initializer(value)
    for holder in (
        graph,
        *graph,
        *graph.inputs,
        *weights,
        *(one for node in graph for one in node.outputs),
    ):
        holder.metadata_props.clear()  # These hold stack traces with local paths.
    return program.model


def _write(traced: ir.Model, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as partial:
        partial.write_bytes(ir.to_proto(traced).SerializeToString())


def copy_in_half(folder: Path, copy: Path) -> None:
    check_folder(copy, "empty", is_ours=False)
    model: Model[Any, Any] = Model.load(folder)
    model.network.half()
    model.save(copy, load_fingerprints(folder))


@torch.no_grad()
def export(folder: Path) -> None:
    model: Model[Any, Any] = Model.load(folder)
    architecture = architecture_of(model.representation)
    stages, digest = architecture.stages(model.network), Description.load(folder).digest
    if not stages:
        raise InputError(f"the model in {folder} is a text model, which cannot be exported")
    for name, inputs in architecture.traced_inputs(model.network).items():
        traced = _traced(stages[name], inputs)
        traced.graph.doc_string = digest
        _write(traced, graph_file(folder, name))
        if name in architecture.int8_stages:
            use_int8(traced, architecture.float32_weights)
            _write(traced, graph_file(folder, name, INT8))
