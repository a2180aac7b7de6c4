"""A curriculum chooses the examples of each batch and builds it. Each family has its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor, nn

from codegen_ll.data.arrays import Array
from codegen_ll.data.shards import Dataset


@dataclass
class BatchPlan:
    """The examples and the objective of one batch, before its tensors are built."""

    examples: Array
    steps: int
    """The number of predictions that the batch's loss sums over."""
    tokens: int
    """Source and target tokens together, to report speed by."""
    objective: str = "mt"
    weight: float = 1.0
    seed: int = 0
    """Seeds noise and dropout, so that a resumed run draws the same."""
    needs_model: bool = False
    """Building the batch runs a network, so a loader process cannot do it."""


class Tensors(Protocol):
    """A batch: a named tuple of tensors, of plain values, and of other such tuples."""

    @property
    def functions(self) -> Tensor:
        """Which example each prediction belongs to; -1 for padding."""


class Curriculum(Protocol):
    objective: nn.Module
    """Maps a batch to each prediction's loss, and to whether the model's first choice is wrong."""

    @property
    def awaits_losses(self) -> bool:
        """Whether the next `take` depends on losses, so that all must be recorded before it."""

    def take(self, step: int, budget_used: float) -> BatchPlan: ...

    def forecast(self, step: int, budget_used: float) -> Iterator[BatchPlan]:
        """The plans that `take` is expected to give next, for loaders to build ahead.

        It changes no state, and may end early. A wrong guess costs only time.
        """

    def validation(self, batches: int) -> list[BatchPlan]:
        """Plans for at most `batches` batches. A new curriculum always gives the same ones."""

    def tensors(self, plan: BatchPlan, parts: int) -> Iterator[tuple[Array, Tensors]]:
        """Builds the batch in about `parts` pieces, each with its indices into `plan.examples`."""

    def record(self, plan: BatchPlan, losses: Array) -> None: ...

    def progress(self) -> dict[str, float]: ...

    def state(self) -> dict[str, Array]: ...

    def restore(self, state: dict[str, Array]) -> None: ...


class GrowingCurriculum(Curriculum, Protocol):
    """The curriculum of a family that takes `--more`."""

    def add(self, datasets: Sequence[Dataset], held_out: Array) -> None:
        """Mixes in the training functions, but for those whose fingerprints are in `held_out`."""
