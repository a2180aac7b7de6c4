"""The training loop. The same call goes on where the last one stopped."""

import math
import time
from contextlib import ExitStack
from threading import Event
from typing import Any

import numpy as np
import torch
from safetensors.torch import load

from codegen_ll.data.shards import Dataset
from codegen_ll.models import stored
from codegen_ll.models.folder import load_fingerprints
from codegen_ll.models.stored import Model
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import check_format, reading
from codegen_ll.training import start
from codegen_ll.training.folder import BEST, CHECKPOINT, locked
from codegen_ll.training.launch import listen_for_stop
from codegen_ll.training.monitor import Monitor
from codegen_ll.training.ranks import Ranks
from codegen_ll.training.regime import regime_of
from codegen_ll.training.settings import RunPlan
from codegen_ll.training.trainer import Trainer

FORMAT_VERSION = 1
_VALIDATION_BATCHES = 48


class _Run:
    def __init__(self, dataset: Dataset, plan: RunPlan, ranks: Ranks) -> None:
        self.plan, self.folder, self.ranks = plan, plan.folder, ranks
        self.model: Model[Any, Any] = Model.load(self.folder)
        curriculum, self.held_out = regime_of(self.model.representation).curricula(
            self.model, dataset, plan
        )
        self.trainer = Trainer(self.model.network, curriculum, plan, ranks)
        self.valid_plans = self.held_out.validation(_VALIDATION_BATCHES) if self.held_out else []
        self.best_loss, self.since_best = math.inf, 0
        if (self.folder / CHECKPOINT).exists():
            self._restore()

    def _restore(self) -> None:
        name = f"the checkpoint in {self.folder}"
        with reading(name):
            state = load((self.folder / CHECKPOINT).read_bytes())
            check_format({"format_version": state["format_version"].item()}, FORMAT_VERSION, name)
            self.trainer.restore(state)
            self.best_loss, self.since_best = state["best"].tolist()

    def _save(self) -> None:
        with self.ranks.together():
            if not all(weights.isfinite().all() for weights in self.model.network.parameters()):
                raise InputError("the weights are no longer finite; the last checkpoint is kept")
            if self.ranks.leads:
                # Weights first: a run that has no steps left then has its last weights.
                self.model.save_weights(self.folder)
                best = torch.tensor([self.best_loss, self.since_best], dtype=torch.float64)
                state = {
                    "format_version": torch.tensor(FORMAT_VERSION),
                    "best": best,
                    **self.trainer.state(),
                }
                stored.write_tensors(self.folder / CHECKPOINT, state)

    def _validate(self) -> dict[str, float]:
        if not self.held_out:
            return {}
        figures = self.trainer.validate(self.held_out, self.valid_plans)
        self.since_best += 1
        if figures["valid_loss"] < self.best_loss:
            self.best_loss, self.since_best = figures["valid_loss"], 0
            with self.ranks.together():
                if self.ranks.leads:
                    self.model.save(self.folder / BEST, load_fingerprints(self.folder))
        return figures

    @property
    def used(self) -> float:
        budget = self.plan.budget
        out_of_patience = budget.patience and self.since_best >= budget.patience
        return 1.0 if out_of_patience else budget.used(self.trainer.steps, self.trainer.seconds)

    def _train_a_while(self, stop: Event, monitor: Monitor | None) -> bool:
        """Up to the next save. Returns whether some rank was asked to stop."""
        trainer = self.trainer
        losses, tokens, began, stopping = [], 0, trainer.seconds, False
        while self.used < 1 and not stopping and trainer.seconds - began < self.plan.save_every:
            started = time.monotonic()
            loss, seen = trainer.step(self.used)
            # All ranks must see one clock, and stop at one step.
            seconds, stopping = self.ranks.summed(
                np.array([time.monotonic() - started, stop.is_set()])
            )
            trainer.seconds += float(seconds) / self.ranks.count
            losses.append(loss)
            tokens += seen
            if monitor:
                monitor.stepped(self.used, loss, tokens / (trainer.seconds - began))
        figures = {} if stopping else self._validate()  # a pre-empted job has only seconds left
        self._save()
        if monitor:
            progress = {
                "step": trainer.steps,
                "minutes": trainer.seconds / 60,
                **trainer.curriculum.progress(),
            }
            speed = tokens / (trainer.seconds - began)
            monitor.log(
                progress | {"loss": float(np.mean(losses)), "tokens_per_second": speed, **figures},
                self.used >= 1,
            )
        return bool(stopping)

    def loop(self, stop: Event) -> bool:
        with ExitStack() as stack:
            monitor = (
                stack.enter_context(Monitor(self.folder, self.used, self.trainer.steps))
                if self.ranks.leads
                else None
            )
            while self.used < 1 and not self._train_a_while(stop, monitor):
                pass
        return self.used >= 1


def train(dataset: Dataset, plan: RunPlan, ranks: Ranks) -> bool:
    """Returns whether the run came to its end, as against being asked to stop."""
    with listen_for_stop() as stop, ExitStack() as lock:
        with ranks.together():
            if ranks.leads:
                start.check(dataset, plan, ranks.count)
                lock.enter_context(locked(plan.folder))
                if not (plan.folder / CHECKPOINT).exists():
                    start.write_first_model(dataset, plan)
        return _Run(dataset, plan, ranks).loop(stop)
