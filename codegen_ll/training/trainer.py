"""One step of training, validation, and the state that a checkpoint holds."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from codegen_ll.data.arrays import Array
from codegen_ll.system.errors import InputError
from codegen_ll.training.curriculum import BatchPlan, Curriculum, sums_by_function
from codegen_ll.training.optimizer import Optimizer
from codegen_ll.training.ranks import Ranks
from codegen_ll.training.settings import RunPlan

_LARGEST_GRADIENT = 1.0
_MOST_PARTS = 64
_MOST_SKIPPED_IN_A_ROW = 50
_PRECISIONS = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


def _fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    return "bf16" if torch.cpu._is_avx512_bf16_supported() else "fp32"


def _section(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): one for key, one in state.items() if key.startswith(prefix)}


class Trainer:
    def __init__(
        self, network: nn.Module, curriculum: Curriculum, plan: RunPlan, ranks: Ranks
    ) -> None:
        self.network, self.settings, self.ranks = network.to(ranks.device), plan.settings, ranks
        self.precision = _PRECISIONS[plan.precision or _fastest_precision(ranks.device)]
        self.scaler = torch.amp.GradScaler(
            ranks.device.type, enabled=self.precision == torch.float16
        )
        self.curriculum, self.objective = curriculum, curriculum.objective
        self.optimizer = Optimizer(network, plan.settings, self.precision)
        if plan.compiled:
            self.objective.compile()
        self.shared = None
        if ranks.count > 1:
            self.shared = DistributedDataParallel(
                self.objective, find_unused_parameters=not curriculum.uses_all_weights
            )
        self.steps = self.skipped_in_a_row = 0
        self.seconds = 0.0
        self.rehearsed = False
        self.parts = 1
        """How many pieces a batch is cut into, to fit in memory."""

    def _run_batch(
        self,
        curriculum: Curriculum,
        plan: BatchPlan,
        weight: float | None,
        synchronise: bool = False,
    ) -> Array:
        """Each function's loss and wrong steps. Given a weight, it adds to the gradients."""
        device, left = self.ranks.device, len(plan.examples)
        figures = np.zeros((2, left), np.float32)
        shared = self.shared if weight else None
        if self.settings.shape.dropout:
            self.network.train(weight is not None)
            torch.manual_seed(plan.seed)
        for places, batch in curriculum.tensors(plan, self.parts):
            left -= len(places)
            with shared.no_sync() if shared and (left or not synchronise) else nullcontext():
                with torch.autocast(device.type, self.precision, self.precision != torch.float32):
                    losses, wrong = (shared or self.objective)(batch.to(device))
                if weight:
                    self.scaler.scale(losses.sum() * weight).backward()
            figures[:, places] = sums_by_function(batch, losses, wrong)
        return figures

    def _share_out(self, plans: Sequence[BatchPlan], work: Callable[[int], Array]) -> Array:
        """Each rank works on its own plans. All get the figures for all the functions."""
        figures = [np.zeros((2, len(plan.examples)), np.float32) for plan in plans]
        for number in range(self.ranks.own, len(plans), self.ranks.count):
            figures[number] = work(number)
        return self.ranks.summed(np.hstack(figures))

    def _within_memory(self, work: Callable[[], Array]) -> Array:
        while self.parts <= _MOST_PARTS:
            self.network.zero_grad()
            try:
                return work()
            except torch.OutOfMemoryError:
                self.parts *= 2
                print(f"out of memory: cutting each batch in {self.parts}", file=sys.stderr)
        raise InputError("the model does not fit in memory, even a function at a time")

    def _gradients(self, plans: Sequence[BatchPlan], scale: float) -> Array:
        def work(number: int) -> Array:
            plan, is_last = plans[number], number + self.ranks.count >= len(plans)
            return self._run_batch(self.curriculum, plan, scale * plan.weight, is_last)

        if not self.shared:
            return self._within_memory(lambda: self._share_out(plans, work))
        # A rank cannot start a step again while the others exchange gradients. So each finds the
        # size that fits beforehand, alone.
        if not self.rehearsed:
            shared, self.shared, self.rehearsed = self.shared, None, True
            self._within_memory(lambda: work(self.ranks.own))
            self.shared = shared
        self.network.zero_grad()
        return self._share_out(plans, work)

    def step(self, budget_used: float) -> tuple[float, int]:
        """Returns the mean loss, and how many tokens of source and target were seen."""
        plans = [
            self.curriculum.take(self.steps, budget_used)
            for _ in range(self.settings.batches_per_step)
        ]
        steps = sum(plan.steps for plan in plans)
        # The ranks' gradients are averaged, and every step of every rank is to weigh the same.
        totals, _ = self._gradients(plans, self.ranks.count / steps)
        self.scaler.unscale_(self.optimizer)  # type: ignore[arg-type]
        size = nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT)
        self.scaler.update()
        self.steps += 1
        if size.isfinite() and np.isfinite(totals).all():
            self.skipped_in_a_row = 0
            ends = np.cumsum([len(plan.examples) for plan in plans])
            for plan, losses in zip(plans, np.split(totals, ends[:-1]), strict=True):
                self.curriculum.record(plan, losses)
            self.optimizer.step(self.settings.rate_share(self.steps, budget_used))
        else:
            self.skipped_in_a_row += 1
            if self.skipped_in_a_row == _MOST_SKIPPED_IN_A_ROW:
                raise InputError("the loss is no longer finite; the last checkpoint is kept")
        return float(totals.sum()) / steps, sum(plan.tokens for plan in plans)

    def validate(self, held_out: Curriculum, plans: Sequence[BatchPlan]) -> dict[str, float]:
        """`valid_exact`: the functions for which greedy search writes the very same words."""
        # With gradients on, as in training: a compiled objective would otherwise be compiled again.
        totals, wrong = self._share_out(
            plans, lambda number: self._run_batch(held_out, plans[number], None)
        )
        steps = sum(plan.steps for plan in plans)
        return {
            "valid_loss": float(totals.sum() / steps),
            "valid_token_accuracy": 100 * float(1 - wrong.sum() / steps),
            "valid_exact": 100 * float(np.mean(wrong == 0)),
        }

    def state(self) -> dict[str, Tensor]:
        scaler = self.scaler.state_dict()
        return {
            "progress": torch.tensor([self.steps, self.seconds], dtype=torch.float64),
            **{f"scaler/{key}": torch.tensor(one) for key, one in scaler.items()},
            **{f"network/{key}": one for key, one in self.network.state_dict().items()},
            **{f"optimizer/{key}": one for key, one in self.optimizer.state().items()},
            **{
                f"curriculum/{key}": torch.from_numpy(one)
                for key, one in self.curriculum.state().items()
            },
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        steps, self.seconds = state["progress"].tolist()
        self.steps = int(steps)
        if scaler := _section(state, "scaler/"):
            self.scaler.load_state_dict({key: one.item() for key, one in scaler.items()})
        self.network.load_state_dict(_section(state, "network/"))
        self.optimizer.restore(_section(state, "optimizer/"))
        self.curriculum.restore(
            {key: one.numpy() for key, one in _section(state, "curriculum/").items()}
        )
