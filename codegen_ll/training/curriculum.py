"""What the trainer asks of a curriculum, whatever the representation."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from codegen_ll.data.arrays import Array


@dataclass
class BatchPlan:
    """One batch of one objective."""

    examples: Array
    steps: int
    """How many predictions its loss is a sum of."""
    tokens: int
    """Read and written, to measure speed by."""
    objective: str = "mt"
    weight: float = 1.0
    seed: int = 0
    """For noise and dropout, so that a resumed run has the same."""


class Tensors(Protocol):
    @property
    def functions(self) -> Tensor:
        """Which example each prediction belongs to; -1 for padding."""

    def to(self, device: torch.device) -> Self: ...


def sums_by_function(batch: Tensors, *per_prediction: Tensor) -> Array:
    owners = batch.functions.flatten().numpy() + 1
    return np.stack(
        [np.bincount(owners, one.detach().flatten().cpu().numpy())[1:] for one in per_prediction]
    )


class Curriculum(Protocol):
    objective: nn.Module
    """Gives each prediction's loss, and whether the model would have chosen otherwise."""
    uses_all_weights: bool

    def take(self, step: int, budget_used: float) -> BatchPlan: ...

    def validation(self, batches: int) -> list[BatchPlan]:
        """Translation from C to IR; the same plans whenever it is asked of a new curriculum."""

    def tensors(self, plan: BatchPlan, parts: int) -> Iterator[tuple[Array, Tensors]]:
        """The plan in pieces of about a `parts`th, each with its examples' places in it."""

    def record(self, plan: BatchPlan, losses: Array) -> None: ...

    def progress(self) -> dict[str, float]: ...

    def state(self) -> dict[str, Array]: ...

    def restore(self, state: dict[str, Array]) -> None: ...
