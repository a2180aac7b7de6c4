"""The training loop of one rank, with its validations, saves and resumption."""

import math
import sys
from contextlib import ExitStack, closing
from threading import Event
from typing import Any, cast

import numpy as np
import torch
from safetensors.torch import load

from codegen_ll.data.shards import Dataset
from codegen_ll.models import stored
from codegen_ll.models.folder import checked_bytes, load_fingerprints
from codegen_ll.models.stored import Model
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import check_format, reading
from codegen_ll.system.shared import refresh
from codegen_ll.training import start
from codegen_ll.training.additions import Additions
from codegen_ll.training.curriculum import GrowingCurriculum
from codegen_ll.training.folder import BEST, CHECKPOINT, locked
from codegen_ll.training.launch import listen_for_stop
from codegen_ll.training.monitor import Monitor
from codegen_ll.training.ranks import Ranks
from codegen_ll.training.regime import regime_of
from codegen_ll.training.settings import RunPlan
from codegen_ll.training.trainer import Trainer

FORMAT_VERSION = 1
_VALIDATION_BATCHES, _VALIDATION_TOKENS = 48, 1 << 20


class _Loop:
    def __init__(self, dataset: Dataset, plan: RunPlan, ranks: Ranks) -> None:
        self.plan, self.folder, self.ranks = plan, plan.folder, ranks
        refresh(self.folder)
        self.model: Model[Any, Any] = Model.load(self.folder)
        curriculum, self.held_out = regime_of(self.model.representation).curricula(
            self.model, dataset, plan
        )
        self.trainer = Trainer(self.model.network, curriculum, plan, ranks)
        batches = min(_VALIDATION_BATCHES, -(-_VALIDATION_TOKENS // plan.settings.tokens_per_batch))
        self.valid_plans = self.held_out.validation(batches) if self.held_out else []
        self.best_loss, self.since_best = math.inf, 0
        self.dataset, self.additions = dataset, Additions(plan.more, dataset)
        self._restore()

    def _add_data(self, listing: bytes) -> None:
        if not (datasets := self.additions.join(listing)):
            return
        self.trainer.loader.close()  # Its processes have copies of the curriculum.
        held_out = self.dataset.fingerprints("valid", "test")
        cast(GrowingCurriculum, self.trainer.curriculum).add(datasets, held_out)

        def note_fingerprints() -> None:
            new = np.concatenate([one.recognisable() for one in datasets])
            kept = new[~np.isin(new, held_out)]
            self.model.save(self.folder, np.union1d(load_fingerprints(self.folder), kept))

        self.ranks.on_leader(note_fingerprints)

    def _restore(self) -> None:
        path, name = self.folder / CHECKPOINT, f"the checkpoint in {self.folder}"

        def read() -> bytes | None:
            with reading(name):
                if not path.exists():
                    return None
                if not (content := checked_bytes(path)):
                    raise ValueError("it is empty")
                return content

        # The leader's copy is sent to all, as another node's view of the folder may be stale.
        if content := self.ranks.on_leader(read):
            with reading(name):
                state = load(content)
                version = state["format_version"].item()
                check_format({"format_version": version}, FORMAT_VERSION, name)
                if "additions" in state:
                    self._add_data(state["additions"].numpy().tobytes())
                self.trainer.restore(state)
                self.best_loss, self.since_best = state["best"].tolist()

    def _save(self) -> None:
        if not all(weights.isfinite().all() for weights in self.model.network.parameters()):
            raise InputError("the weights are no longer finite; the last checkpoint is kept")
        # The model is saved before the checkpoint. Otherwise a kill between the two could leave a
        # finished run, which never saves again, with stale weights.
        self.model.save_weights(self.folder)
        state = {
            "format_version": torch.tensor(FORMAT_VERSION),
            "best": torch.tensor([self.best_loss, self.since_best], dtype=torch.float64),
            "additions": torch.tensor([*self.additions.listing()], dtype=torch.uint8),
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
            self.ranks.on_leader(
                lambda: self.model.save(self.folder / BEST, load_fingerprints(self.folder))
            )
        return figures

    @property
    def used(self) -> float:
        """The share of the budget that is spent."""
        budget = self.plan.budget
        out_of_patience = budget.patience and self.since_best >= budget.patience
        return 1.0 if out_of_patience else budget.used(self.trainer.steps, self.trainer.seconds)

    def _train_until_save(self, monitor: Monitor | None) -> None:
        trainer = self.trainer
        trainer.losses, trainer.tokens, began = [], 0, trainer.seconds
        while (
            self.used < 1
            and not trainer.stopping
            and trainer.seconds - began < self.plan.save_every
        ):
            trainer.step(self.used)
            if monitor and trainer.losses:
                speed = trainer.tokens / (trainer.seconds - began)
                monitor.stepped(self.used, trainer.losses[-1], speed)
        trainer.finish_steps()
        figures = {} if trainer.stopping else self._validate()  # a pre-empted job has only seconds
        self.ranks.on_leader(self._save)
        if monitor:
            progress = {
                "step": trainer.steps,
                "minutes": trainer.seconds / 60,
                **trainer.curriculum.progress(),
                "loss": float(np.mean(trainer.losses)),
                "tokens_per_second": trainer.tokens / (trainer.seconds - began),
            }
            monitor.log(progress | figures, finished=self.used >= 1)

    def _hardware(self) -> str:
        device, count = self.ranks.device, self.ranks.count
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else "the CPU"
        return f"{name} in {self.trainer.precision_name}" + f", with {count} ranks" * (count > 1)

    def run(self, stop: Event) -> bool:
        self.trainer.stop_request = stop
        with ExitStack() as stack:
            stack.enter_context(closing(self.trainer.loader))
            monitor = None
            if self.ranks.leads:
                print(f"training on {self._hardware()}", file=sys.stderr)
                monitor = stack.enter_context(Monitor(self.folder, self.used, self.trainer.steps))
            if self.plan.validates_first and not self.trainer.steps:
                figures = self._validate()
                if monitor and figures:
                    monitor.log({"step": 0, **figures}, finished=False)
            while self.used < 1 and not self.trainer.stopping:
                self._add_data(self.ranks.on_leader(self.additions.newly_finished))
                self._train_until_save(monitor)
        return self.used >= 1


def train_rank(dataset: Dataset, plan: RunPlan, ranks: Ranks) -> bool:
    """Returns whether the run came to its end, and was not stopped by a signal."""
    with listen_for_stop() as stop, ExitStack() as lock:

        def prepare() -> None:
            start.check(dataset, plan, ranks.count)
            lock.enter_context(locked(plan.folder))
            if not (plan.folder / CHECKPOINT).exists():
                start.write_first_model(dataset, plan)

        ranks.on_leader(prepare)
        return _Loop(dataset, plan, ranks).run(stop)
