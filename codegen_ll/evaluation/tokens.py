"""Token accuracy: how often the model's next piece is right, given all the right ones before it."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from codegen_ll.models.stored import Model, Pointing, Textual
from codegen_ll.models.text import LLVM, C
from codegen_ll.shards import Array, Example, Shard
from codegen_ll.training.batches import GROUP, Examples
from codegen_ll.training.lessons import sums_by_function
from codegen_ll.training.objective import Translation
from codegen_ll.training.text import Pairs, TextObjective, text_batch

_TOKENS_PER_BATCH = 2048


def _pointing(form: Pointing, shard: Shard) -> Array:
    examples, objective = Examples([shard], form.vocabulary), Translation(form.network)
    unit = math.lcm(GROUP, 2 * form.network.shape.window)
    batches = np.cumsum(examples.tokens) // _TOKENS_PER_BATCH
    wrong = []
    for number in np.unique(batches):
        chosen = np.flatnonzero(batches == number)
        sizes = (
            unit * math.ceil(side[chosen].sum() / unit)
            for side in (examples.tokens, examples.steps)
        )
        batch = examples.batch(chosen, *sizes)
        wrong.append(sums_by_function(batch, objective(batch)[1])[0])
    return np.column_stack([examples.steps - np.concatenate(wrong), examples.steps])


def _text(form: Textual, shard: Shard) -> Array:
    """Every piece of a function that is too long for the model is a miss."""
    pairs, objective = Pairs([shard], form.vocabulary), TextObjective(form.network)
    counts = np.column_stack([np.zeros(len(shard)), pairs.lengths[LLVM]])
    for example in np.flatnonzero(pairs.lengths.max(0) <= form.vocabulary.longest).tolist():
        batch = text_batch([pairs.pieces(example, C)], [pairs.pieces(example, LLVM)], C, LLVM)
        counts[example, 0] = int((~objective(batch)[1]).sum())
    return counts


@torch.inference_mode()
def right_and_all(model: Model, examples: Sequence[Example]) -> list[tuple[int, int]]:
    if not examples:
        return []
    form, shard = model.form, Shard.of(examples)
    counts = _pointing(form, shard) if isinstance(form, Pointing) else _text(form, shard)
    return [(int(right), int(total)) for right, total in counts]
