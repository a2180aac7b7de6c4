"""Starts a deeper or wider network from the weights of a smaller one."""

from dataclasses import replace

import torch
from torch import Tensor

from codegen_ll.nn.layers import ShapedNetwork
from codegen_ll.nn.shape import Shape

_GROWING = ("width", "encoder_layers", "decoder_layers", "window")


def can_grow(small: Shape, large: Shape) -> bool:
    sizes = {name: max(getattr(small, name), getattr(large, name)) for name in _GROWING}
    return replace(small, dropout=large.dropout, **sizes) == large


def _widened(
    weights: Tensor, axis: int, size: int, widths: tuple[int, int], writes: bool
) -> Tensor:
    """Widens one axis.

    It consists of blocks of the model's width, perhaps followed by entries of a fixed size. New
    channels copy old ones on an output axis (`writes`), and are zero on an input axis.
    """
    old, new = widths
    blocks = (size - weights.shape[axis]) // (new - old)
    channels = torch.arange(new)
    sources = [block * old + channels % old for block in range(blocks)]
    sources.append(torch.arange(blocks * old, weights.shape[axis]))
    widened = weights.index_select(axis, torch.cat(sources))
    for block in range(0 if writes else blocks):
        widened.narrow(axis, block * new + old, new - old).zero_()
    return widened


def grow(small: ShapedNetwork, large: ShapedNetwork) -> None:
    """Gives `large`, which is untrained, weights with which it computes what `small` does.

    A new layer adds nothing at first, as its output matrices start at zero. A new channel is
    written as a copy of an old one, and read with a weight of zero. The copies leave each RMS norm
    as it was: exactly if the width is a multiple of the old one, and otherwise nearly. A wider
    window needs no new weights, but does change what the network computes.
    """
    widths, wanted = (small.shape.width, large.shape.width), large.state_dict()
    for name, weights in small.state_dict().items():
        output_axis = 1 if "_embedding." in name else 0
        for axis, size in enumerate(wanted[name].shape):
            if size != weights.shape[axis]:
                weights = _widened(weights, axis, size, widths, writes=axis == output_axis)
        wanted[name] = weights
    large.load_state_dict(wanted)
