"""Scores a classifier of programs on the test split of its data set."""

from typing import Any

import numpy as np
import torch

from codegen_ll.data.graphs import UNREADABLE
from codegen_ll.tasks.held_out import HeldOut


@torch.no_grad()
def score(test: HeldOut) -> dict[str, Any]:
    """A program that Clang refused counts as an error."""
    wrong, refused = [], []
    for examples, batch in test.batches():
        refused += [one.forms[0].instructions == UNREADABLE.instructions for one in examples]
        wrong += test.curriculum.objective(batch)[1].tolist()
    errors, compiled = np.logical_or(wrong, refused), ~np.array(refused)
    return {
        "programs": len(errors),
        "refused_by_clang": sum(refused),
        "error": round(100 * float(errors.mean()), 2),
        "error_on_the_rest": round(100 * float(errors[compiled].sum() / (compiled.sum() or 1)), 2),
    }
