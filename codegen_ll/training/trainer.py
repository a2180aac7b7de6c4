"""One step of training, validation, and the state that a checkpoint holds."""

import math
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
from codegen_ll.training.settings import Settings

_VALIDATION_BATCHES = 48
_LARGEST_GRADIENT = 1.0


def fastest_precision(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def _section(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {key.removeprefix(prefix): one for key, one in state.items() if key.startswith(prefix)}


class Trainer:
    def __init__(
        self,
        network: Transformer,
        examples: Examples,
        settings: Settings,
        ranks: Ranks,
        compiled: bool,
    ) -> None:
        if settings.batches_per_step % ranks.count:
            raise InputError(
                f"{ranks.count} ranks cannot share the {settings.batches_per_step} batches of a step"
            )
        self.network, self.settings, self.ranks = network.to(ranks.device), settings, ranks
        self.precision = fastest_precision(ranks.device)
        self.curriculum = Curriculum(examples, settings)
        self.optimizer = Optimizer(network, settings, self.precision)
        self.objective = Translation(network)
        if compiled:
            self.objective.compile(dynamic=False)
        self.shared = DistributedDataParallel(self.objective) if ranks.count > 1 else None
        self.steps = 0
        self.seconds = 0.0

    def _losses(
        self, objective: nn.Module, curriculum: Curriculum, chosen: Array
    ) -> tuple[Tensor, Array]:
        """The losses of the steps; and for each function, their sum and the worst of them."""
        device = self.ranks.device
        with torch.autocast(device.type, self.precision, enabled=self.precision != torch.float32):
            losses = objective(curriculum.batch_of(chosen).to(device))
        lengths = curriculum.examples.steps[chosen]
        starts, known = np.cumsum(lengths) - lengths, losses.detach().cpu().numpy()[: lengths.sum()]
        return losses, np.stack(
            [np.add.reduceat(known, starts), np.maximum.reduceat(known, starts)]
        )

    def _share_out(self, batches: Sequence[Array], work: Callable[[int], Array]) -> Array:
        """Each rank works on its own batches. All get the figures for all the functions."""
        figures = [np.zeros((2, len(chosen)), np.float32) for chosen in batches]
        for number in range(self.ranks.own, len(batches), self.ranks.count):
            figures[number] = work(number)
        return self.ranks.summed(np.hstack(figures))

    def step(self, budget_used: float) -> tuple[float, int]:
        """Returns the mean loss, and how many tokens of source and target were seen."""
        curriculum = self.curriculum
        batches = [curriculum.take() for _ in range(self.settings.batches_per_step)]
        chosen = np.concatenate(batches)
        steps = int(curriculum.examples.steps[chosen].sum())

        def add_gradients(number: int) -> Array:
            more_follow = number + self.ranks.count < len(batches)
            with self.shared.no_sync() if self.shared and more_follow else nullcontext():
                losses, figures = self._losses(
                    self.shared or self.objective, curriculum, batches[number]
                )
                # The ranks' gradients are averaged, and every step of every rank is to weigh the same.
                torch.autograd.backward(losses.sum() * (self.ranks.count / steps))
            return figures

        self.network.zero_grad()
        totals, _ = self._share_out(batches, add_gradients)
        size = nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT)
        self.steps += 1
        if size.isfinite():
            curriculum.losses[chosen] = totals
            warmth = min(1.0, self.steps / self.settings.warmup_steps)
            self.optimizer.step(warmth * min(1.0, (1 - budget_used) / self.settings.decay_share))
        return float(totals.sum()) / steps, steps + int(curriculum.examples.tokens[chosen].sum())

    def validate(self, held_out: Curriculum) -> dict[str, float]:
        """`sure` is the share of functions whose every step has more than half the probability.

        Greedy search gets those exactly right, so it is a floor for exact match, had without LLVM.
        """
        batches = held_out.plan[:_VALIDATION_BATCHES]
        # With gradients on, as in training: a compiled objective would otherwise be compiled again.
        totals, worst = self._share_out(
            batches, lambda number: self._losses(self.objective, held_out, batches[number])[1]
        )
        steps = held_out.examples.steps[np.concatenate(batches)].sum()
        return {
            "valid_loss": float(totals.sum() / steps),
            "valid_sure": 100 * float(np.mean(worst < math.log(2))),
        }

    def state(self) -> dict[str, Tensor]:
        return {
            "progress": torch.tensor([self.steps, self.seconds], dtype=torch.float64),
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
        self.network.load_state_dict(_section(state, "network/"))
        self.optimizer.restore(_section(state, "optimizer/"))
        self.curriculum.restore(
            {key: one.numpy() for key, one in _section(state, "curriculum/").items()}
        )
