"""One step of training, validation, and the state that a checkpoint holds.

A step never waits for its own work on a GPU. Whatever the host needs of it (the losses, whether
they were finite, the other ranks' clocks and stop signals) is read during the next step.
"""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from threading import Event

import numpy as np
import torch
from torch import Tensor, nn

from codegen_ll.data.arrays import Array, offsets_of
from codegen_ll.runtime.transfer import Bundle, Download
from codegen_ll.system.errors import InputError
from codegen_ll.training.curriculum import BatchPlan, Curriculum
from codegen_ll.training.loader import Loader, build
from codegen_ll.training.optimizer import Optimizer
from codegen_ll.training.ranks import Ranks
from codegen_ll.training.settings import RunPlan

_LARGEST_GRADIENT = 1.0
_MOST_PARTS = 64
_MOST_SKIPPED_IN_A_ROW = 50
_STEPS_IN_FLIGHT = {"cpu": 0, "cuda": 1}
_DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}


def fastest_precision(device: torch.device) -> str:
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
        self.precision_name = plan.precision or fastest_precision(ranks.device)
        self.precision = _DTYPES[self.precision_name]
        self.scaler = torch.amp.GradScaler(
            ranks.device.type, enabled=self.precision == torch.float16
        )
        self.curriculum, self.loader = curriculum, Loader(curriculum, ranks, plan.loaders)
        self.objective = (
            torch.compile(curriculum.objective) if plan.compiled else curriculum.objective
        )
        self.optimizer = Optimizer(network, plan.settings, self.precision)
        self.steps = self.skipped_in_a_row = 0
        self.seconds = 0.0
        self.parts = 1
        """How many pieces this rank cuts a batch into, to fit in memory."""
        self.stop_request, self.stopping = Event(), False
        """Setting the event on any rank makes `stopping` true on all of them, at the same step."""
        self.losses: list[float] = []
        self.tokens = 0
        """This and `losses` cover the steps read back since the caller last reset them."""
        self._in_flight: deque[tuple[Sequence[BatchPlan], Download]] = deque()
        self._clock: float | None = None

    def _run_batch(
        self,
        objective: Callable[..., tuple[Tensor, Tensor]],
        plan: BatchPlan,
        bundles: Iterable[Bundle],
        weight: float | None,
    ) -> Tensor:
        """Each example's loss and count of wrong predictions. Backpropagates if given a weight."""
        device = self.ranks.device
        figures = torch.zeros(2, len(plan.examples) + 1, dtype=torch.float64, device=device)
        if self.settings.shape.dropout:
            self.network.train(weight is not None)
            torch.manual_seed(plan.seed)
        for bundle in bundles:
            batch, owners = bundle.to(device)
            with torch.autocast(device.type, self.precision, self.precision != torch.float32):
                losses, wrong = objective(batch)
            if weight:
                self.scaler.scale(losses.sum() * weight).backward()
            figures.index_add_(1, owners, torch.stack([losses.detach().double(), wrong.double()]))
        return figures[:, :-1]

    def _own_share(self, plans: Sequence[BatchPlan], work: Callable[[BatchPlan], Tensor]) -> Tensor:
        """The figures of all the plans' examples, with zeros for those of the other ranks.

        Nothing is exchanged in here, so a rank that runs out of memory can start again alone.
        """
        starts = offsets_of([len(plan.examples) for plan in plans]).tolist()
        figures = torch.zeros(2, starts[-1], dtype=torch.float64, device=self.ranks.device)
        while self.parts <= _MOST_PARTS:
            self.optimizer.gradients.zero_()
            try:
                for number in range(self.ranks.own, len(plans), self.ranks.count):
                    figures[:, starts[number] : starts[number + 1]] = work(plans[number])
                return figures
            except torch.OutOfMemoryError:
                self.parts *= 2
                print(f"out of memory: cutting each batch in {self.parts}", file=sys.stderr)
        raise InputError(
            f"the model does not fit in memory, even with batches cut in {_MOST_PARTS}"
        )

    def _take_plans(self, budget_used: float) -> list[BatchPlan]:
        self.loader.look_ahead(self.steps, budget_used, self.parts)
        plans = []
        for _ in range(self.settings.batches_per_step):
            if self.curriculum.awaits_losses:
                self._read_back(leaving=0)
            plans.append(self.curriculum.take(self.steps, budget_used))
        return plans

    def _with_clock_and_stop(self, figures: Tensor, began: float) -> Tensor:
        """Appends the elapsed time and the stop flag, so that one all-reduce carries everything."""
        self._clock = time.monotonic()
        own = (self._clock - began) / self.ranks.count, self.stop_request.is_set()
        return torch.cat([figures[0], *(figures.new_full((1,), one) for one in own)])

    def step(self, budget_used: float) -> None:
        began = self._clock or time.monotonic()
        plans = self._take_plans(budget_used)
        # Every prediction weighs the same, whichever batch or rank it is in.
        scale = 1 / sum(plan.steps for plan in plans)

        def work(plan: BatchPlan) -> Tensor:
            bundles = self.loader.bundles(plan, self.parts)
            return self._run_batch(self.objective, plan, bundles, scale * plan.weight)

        results = self._with_clock_and_stop(self._own_share(plans, work), began)
        self.ranks.sum_in_place(self.optimizer.gradients)
        self.ranks.sum_in_place(results)
        self.scaler.unscale_(self.optimizer)  # type: ignore[arg-type]
        norm = nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT)
        self.scaler.update()
        self.steps += 1
        finite = norm.isfinite() & results.isfinite().all()
        self.optimizer.step(self.settings.rate_share(self.steps, budget_used), finite)
        self._in_flight.append((plans, Download(torch.cat([results, finite.double()[None]]))))
        self._read_back(leaving=_STEPS_IN_FLIGHT[self.ranks.device.type])

    def _read_back(self, leaving: int) -> None:
        while len(self._in_flight) > leaving:
            plans, download = self._in_flight.popleft()
            losses, (seconds, stops, finite) = np.split(download.read(), [-3])
            self.seconds += float(seconds)
            self.stopping |= bool(stops)
            self.losses.append(float(losses.sum()) / sum(plan.steps for plan in plans))
            self.tokens += sum(plan.tokens for plan in plans)
            self._record(plans, losses if finite else None)

    def _record(self, plans: Sequence[BatchPlan], losses: Array | None) -> None:
        self.skipped_in_a_row = self.skipped_in_a_row + 1 if losses is None else 0
        if self.skipped_in_a_row == _MOST_SKIPPED_IN_A_ROW:
            raise InputError("the loss is no longer finite; the last checkpoint is kept")
        if losses is not None:
            ends = np.cumsum([len(plan.examples) for plan in plans])
            for plan, own in zip(plans, np.split(losses, ends[:-1]), strict=True):
                self.curriculum.record(plan, own)

    def finish_steps(self) -> None:
        """Waits for the steps that are in flight, and stops the clock until the next step."""
        self._read_back(leaving=0)
        self._clock = None

    @torch.no_grad()
    def validate(self, held_out: Curriculum, plans: Sequence[BatchPlan]) -> dict[str, float]:
        """`valid_exact` is the share of functions whose every word is the model's first choice."""

        def work(plan: BatchPlan) -> Tensor:
            # Use the uncompiled objective, since torch would recompile the other for no_grad.
            bundles = build(held_out, plan, self.parts, self.loader.pinned)
            return self._run_batch(held_out.objective, plan, bundles, None)

        figures = self._own_share(plans, work)
        self.ranks.sum_in_place(figures)
        losses, wrong = Download(figures).read()
        steps = sum(plan.steps for plan in plans)
        return {
            "valid_loss": float(losses.sum() / steps),
            "valid_token_accuracy": 100 * float(1 - wrong.sum() / steps),
            "valid_exact": 100 * float(np.mean(wrong == 0)),
            "valid_functions": len(wrong),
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
