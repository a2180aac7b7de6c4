"""Writes torch modules as ONNX graphs without their weights."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx_ir as ir
import onnxscript.optimizer
import torch
from torch import Tensor, nn

from codegen_ll.errors import InputError
from codegen_ll.files import replacing
from codegen_ll.graphs import Graph
from codegen_ll.models.eecs import Eecs
from codegen_ll.models.eecs_inputs import instruction_encoder, pack_graphs
from codegen_ll.models.folder import Description, load_fingerprints
from codegen_ll.models.inputs import SOURCE_SIZES, STATE_SIZES
from codegen_ll.models.stored import Model
from codegen_ll.runtime import graph_file
from codegen_ll.runtime.eager import Eager

_OPSET = 23  # the first with RMSNormalization
_ROWS, _STEPS, _NEAR = 5, 7, 11  # sizes of the examples that are traced


def _write_graph(
    module: nn.Module,
    inputs: Sequence[Tensor],
    free: Sequence[Sequence[int]],
    path: Path,
    digest: str,
) -> None:
    """`module.network` has the weights. `free` has, for each input, the axes whose size varies."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    shapes = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in free)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs),
            dynamic_shapes=(shapes,),
            opset_version=_OPSET,
            optimize=False,
            verbose=False,
        )
    assert program
    graph = program.model.graph
    for number, value in enumerate(graph.inputs):
        value.name = str(number)
    # As inputs, the weights are safe from being folded into constants.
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
            value.const_value = ir.ExternalTensor(
                "absent", 0, 0, tensor.dtype, shape=ir.Shape(tensor.shape.numpy()), name=value.name
            )
            graph.register_initializer(value)
    for holder in (
        graph,
        *graph,
        *graph.inputs,
        *weights,
        *(one for node in graph for one in node.outputs),
    ):
        holder.metadata_props.clear()  # stack traces, with the paths of this machine
    graph.doc_string = digest
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as partial:
        partial.write_bytes(ir.to_proto(program.model).SerializeToString())


def _whole(*sizes: int) -> Tensor:
    return torch.zeros(sizes, dtype=torch.int64)


def _pointing_inputs(runtime: Eager) -> dict[str, list[Tensor]]:
    shape = runtime.network.shape
    tokens, heads = 4 * shape.window, shape.width // shape.head_width
    source = [
        _whole(tokens, len(SOURCE_SIZES) + 1),
        _whole(tokens, 3),
        _whole(tokens),
        _whole(tokens),
    ]
    memory = [part.clone() for part in (*runtime.run("encode", *source), _whole(tokens))]
    history = [
        _whole(_ROWS),
        _whole(_ROWS, len(STATE_SIZES)),
        _whole(_ROWS, 3),
        _whole(_ROWS),
        _whole(_ROWS),
    ]
    caches = [
        torch.zeros(_ROWS, heads, _STEPS, shape.head_width) for _ in range(2 * shape.decoder_layers)
    ]
    x = torch.zeros(_ROWS, shape.width)
    candidates = [_whole(_ROWS, _NEAR), _whole(_ROWS, _NEAR).bool(), _whole(_ROWS, _NEAR).bool()]
    return {
        "encode": source,
        "decode": [*memory, *history, torch.zeros(_STEPS), *caches],
        "point": [*memory, x, _whole(_ROWS), _whole(_ROWS), *candidates],
        "choose": [*memory, x, _whole(_NEAR), _whole(_NEAR)],
    }


def _embedding_inputs(network: Eecs) -> dict[str, list[Tensor]]:
    window = network.shape.window
    graph = Graph([b"ret", b"br"] * window, [window] * 2, [(0, 1)])
    packed = pack_graphs([graph] * _ROWS, instruction_encoder(network.design), window)
    return {"embed": [*map(torch.from_numpy, packed)]}


def copy_in_half(folder: Path, copy: Path) -> None:
    if copy.exists() and (not copy.is_dir() or any(copy.iterdir())):
        raise InputError(f"{copy} is in use; choose a new folder")
    model = Model.load(folder)
    model.network.half()
    model.save(copy, load_fingerprints(folder))


@torch.no_grad()
def export(folder: Path) -> None:
    runtime = Eager.load(folder)
    network = runtime.network
    examples = (
        _embedding_inputs(network) if isinstance(network, Eecs) else _pointing_inputs(runtime)
    )
    for name, inputs in examples.items():
        free = [
            [0, 2] if one.dim() == 4 else [0, 1] if one.shape == (_ROWS, _NEAR) else [0]
            for one in inputs
        ]
        _write_graph(
            runtime.stages[name],
            inputs,
            free,
            graph_file(folder, name),
            Description.load(folder).digest,
        )
