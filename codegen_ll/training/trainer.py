"""One step of training, validation, and the state that a checkpoint holds."""

import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from codegen_ll.errors import InputError
from codegen_ll.models.transformer import Transformer
from codegen_ll.shards import Array
from codegen_ll.training.batches import Examples
from codegen_ll.training.curriculum import Curriculum
from codegen_ll.training.objective import Translation
from codegen_ll.training.optimizer import Optimizer
from codegen_ll.training.ranks import Ranks
from codegen_ll.training.settings import Plan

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
    def __init__(self, network: Transformer, examples: Examples, plan: Plan, ranks: Ranks) -> None:
        self.network, self.settings, self.ranks = network.to(ranks.device), plan.settings, ranks
        self.precision = _PRECISIONS[plan.precision or _fastest_precision(ranks.device)]
        self.scaler = torch.amp.GradScaler(
            ranks.device.type, enabled=self.precision == torch.float16
        )
        self.curriculum = Curriculum(examples, plan.settings)
        self.optimizer = Optimizer(network, plan.settings, self.precision)
        self.objective = Translation(network)
        if plan.compiled:
            self.objective.compile(dynamic=False)
        self.shared = DistributedDataParallel(self.objective) if ranks.count > 1 else None
        self.steps = self.skipped_in_a_row = 0
        self.seconds = 0.0
        self.rehearsed = False
        self.parts = 1
        """How many pieces a batch is cut into, to fit in memory."""

    def _run_batch(
        self, curriculum: Curriculum, chosen: Array, weight: float | None, synchronise: bool = False
    ) -> Array:
        """For each function, its loss and its wrong steps. Given a weight, adds to the gradients."""
        device, figures = self.ranks.device, np.zeros((2, len(chosen)), np.float32)
        places = {example: place for place, example in enumerate(chosen.tolist())}
        shared = self.shared if weight else None
        for piece, batch in curriculum.tensors(chosen, self.parts):
            columns = [places.pop(example) for example in piece.tolist()]
            with shared.no_sync() if shared and (places or not synchronise) else nullcontext():
                with torch.autocast(device.type, self.precision, self.precision != torch.float32):
                    losses, wrong = (shared or self.objective)(batch.to(device))
                if weight:
                    self.scaler.scale(losses.sum() * weight).backward()
            owners = batch.functions.flatten().numpy() + 1
            for row, values in zip(figures, (losses.detach(), wrong), strict=True):
                sums = np.bincount(owners, values.flatten().cpu().numpy(), len(piece) + 1)
                row[columns] = sums[1:]
        return figures

    def _share_out(self, batches: Sequence[Array], work: Callable[[int], Array]) -> Array:
        """Each rank works on its own batches. All get the figures for all the functions."""
        figures = [np.zeros((2, len(chosen)), np.float32) for chosen in batches]
        for number in range(self.ranks.own, len(batches), self.ranks.count):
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

    def _gradients(self, batches: Sequence[Array], weight: float) -> Array:
        def work(number: int) -> Array:
            is_last = number + self.ranks.count >= len(batches)
            return self._run_batch(self.curriculum, batches[number], weight, is_last)

        if not self.shared:
            return self._within_memory(lambda: self._share_out(batches, work))
        # A rank cannot start a step again while the others exchange gradients. So each finds the
        # size that fits beforehand, alone; all batches have one size.
        if not self.rehearsed:
            shared, self.shared, self.rehearsed = self.shared, None, True
            self._within_memory(lambda: work(self.ranks.own))
            self.shared = shared
        self.network.zero_grad()
        return self._share_out(batches, work)

    def step(self, budget_used: float) -> tuple[float, int]:
        """Returns the mean loss, and how many tokens of source and target were seen."""
        curriculum = self.curriculum
        batches = [curriculum.take() for _ in range(self.settings.batches_per_step)]
        chosen = np.concatenate(batches)
        steps = int(curriculum.examples.steps[chosen].sum())
        # The ranks' gradients are averaged, and every step of every rank is to weigh the same.
        totals, _ = self._gradients(batches, self.ranks.count / steps)
        self.scaler.unscale_(self.optimizer)  # type: ignore[arg-type]
        size = nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT)
        self.scaler.update()
        self.steps += 1
        if size.isfinite() and np.isfinite(totals).all():
            self.skipped_in_a_row = 0
            curriculum.losses[chosen] = totals
            warmth = min(1.0, self.steps / self.settings.warmup_steps)
            self.optimizer.step(warmth * min(1.0, (1 - budget_used) / self.settings.decay_share))
        else:
            self.skipped_in_a_row += 1
            if self.skipped_in_a_row == _MOST_SKIPPED_IN_A_ROW:
                raise InputError("the loss is no longer finite; the last checkpoint is kept")
        return float(totals.sum()) / steps, steps + int(curriculum.examples.tokens[chosen].sum())

    def validate(self, held_out: Curriculum, batches: Sequence[Array]) -> dict[str, float]:
        """`valid_exact`: the functions for which greedy search writes the very same words."""
        # With gradients on, as in training: a compiled objective would otherwise be compiled again.
        totals, wrong = self._share_out(
            batches, lambda number: self._run_batch(held_out, batches[number], None)
        )
        steps = held_out.examples.steps[np.concatenate(batches)].sum()
        return {
            "valid_loss": float(totals.sum() / steps),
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
