"""A run folder, and the loop that trains in it. The same call goes on where the last one stopped."""

import fcntl
import hashlib
import json
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch
from safetensors.torch import load
from tqdm import tqdm

from codegen_ll.errors import InputError
from codegen_ll.files import reading
from codegen_ll.models import stored
from codegen_ll.models.stored import Model
from codegen_ll.models.transformer import Transformer
from codegen_ll.models.vocabulary import Vocabulary
from codegen_ll.shards import Dataset
from codegen_ll.training.batches import Examples
from codegen_ll.training.curriculum import Curriculum
from codegen_ll.training.launch import STOP_SIGNALS
from codegen_ll.training.ranks import Ranks
from codegen_ll.training.settings import Budget, Settings
from codegen_ll.training.trainer import Trainer

CHECKPOINT, LOG = "checkpoint.safetensors", "log.jsonl"
_LOCK = ".lock"


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if (
        folder.exists()
        and not (folder / _LOCK).exists()
        and (not folder.is_dir() or any(folder.iterdir()))
    ):
        if not (folder / CHECKPOINT).exists():
            raise InputError(f"{folder} is in use and is not a run; choose a new folder")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / _LOCK).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another process is training in {folder}") from None
        for leftover in folder.glob(".*.partial"):
            leftover.unlink()
        yield


@contextmanager
def _stop_requests() -> Iterator[Event]:
    asked = Event()
    before = [signal.signal(number, lambda *_: asked.set()) for number in STOP_SIGNALS]
    try:
        yield asked
    finally:
        for number, handler in zip(STOP_SIGNALS, before, strict=True):
            signal.signal(number, handler)


def _refuse_changes(before: dict[str, Any], now: dict[str, Any], folder: Path) -> None:
    for key, value in now.items():
        if isinstance(value, dict) and key in ("settings", "shape"):
            _refuse_changes(before[key], value, folder)
        elif before.get(key) != value:
            raise InputError(
                f"the run in {folder} has {key} = {before.get(key)}, not {value}; use the same, or a new folder"
            )


def _prepare(dataset: Dataset, folder: Path, settings: Settings) -> None:
    """Puts an untrained model in a new folder. Checks that an old one is for the same run."""
    manifest, shards = dataset.manifest, dataset.shards("train")
    if not manifest.complete:
        raise InputError(
            f"the data set {dataset.folder} is unfinished; run `preprocess` again to finish it"
        )
    if not shards:
        raise InputError(f"the data set {dataset.folder} has no functions to train on")
    fingerprints = np.concatenate([shard.fingerprints for shard in shards])
    training = {
        "data": hashlib.sha256(fingerprints.tobytes()).hexdigest()[:16],
        "settings": asdict(settings),
        "projects": manifest.projects["train"],
    }
    if (folder / CHECKPOINT).exists():
        _refuse_changes(Model.load(folder).training, training, folder)
        return
    torch.manual_seed(settings.seed)
    vocabulary = Vocabulary.learn(shards, manifest.operations, settings.vocabulary_words)
    network = Transformer(settings.shape, vocabulary)
    model = Model(
        network,
        vocabulary,
        manifest.representation,
        manifest.level,
        manifest.llvm_version,
        training,
    )
    stored.save_fingerprints(folder, fingerprints)
    model.save_description(folder)
    model.save_weights(folder)


class _Run:
    def __init__(
        self, dataset: Dataset, folder: Path, settings: Settings, ranks: Ranks, compiled: bool
    ) -> None:
        self.folder, self.ranks = folder, ranks
        self.model = Model.load(folder)
        examples = Examples(dataset.shards("train"), self.model.vocabulary)
        self.trainer = Trainer(self.model.network, examples, settings, ranks, compiled)
        self.held_out = None
        if valid := dataset.shards("valid"):
            steps = self.trainer.curriculum.steps_per_batch
            self.held_out = Curriculum(Examples(valid, self.model.vocabulary), settings, steps)
        if (folder / CHECKPOINT).exists():
            with reading(f"the checkpoint in {folder}"):
                self.trainer.restore(load((folder / CHECKPOINT).read_bytes()))
            if ranks.leads:
                print(f"resuming at step {self.trainer.steps}", file=sys.stderr)
        self.losses: list[float] = []
        self.tokens, self.saved_at = 0, self.trainer.seconds

    def _save(self) -> None:
        with self.ranks.together():
            if self.ranks.leads:
                # Weights first: a run that has no steps left then has its last weights.
                self.model.save_weights(self.folder)
                stored.write_tensors(self.folder / CHECKPOINT, self.trainer.state())

    def _report(self) -> None:
        trainer = self.trainer
        record = {
            "step": trainer.steps,
            "minutes": trainer.seconds / 60,
            "pass": trainer.curriculum.epoch + 1,
            "loss": float(np.mean(self.losses)),
            "tokens_per_second": self.tokens / (trainer.seconds - self.saved_at),
            **(trainer.validate(self.held_out) if self.held_out else {}),
        }
        self.losses, self.tokens, self.saved_at = [], 0, trainer.seconds
        if self.ranks.leads:
            tqdm.write("  ".join(f"{key} {value:.6g}" for key, value in record.items()), sys.stderr)
            with (self.folder / LOG).open("a") as log:
                print(json.dumps(record), file=log)

    def loop(self, budget: Budget, save_every: float, stop: Event) -> bool:
        trainer = self.trainer
        used, stopping = budget.used(trainer.steps, trainer.seconds), False
        layout = "{percentage:3.0f}%|{bar}| {remaining} left{postfix}"
        with tqdm(
            total=1.0,
            initial=min(used, 1.0),
            bar_format=layout,
            disable=None if self.ranks.leads else True,
        ) as bar:
            while used < 1 and not stopping:
                started = time.monotonic()
                loss, tokens = trainer.step(used)
                # All ranks must see one clock, and stop at one step.
                seconds, stopping = self.ranks.summed(
                    np.array([time.monotonic() - started, stop.is_set()])
                )
                trainer.seconds += float(seconds) / self.ranks.count
                self.losses.append(loss)
                self.tokens += tokens
                used = budget.used(trainer.steps, trainer.seconds)
                bar.set_postfix(step=trainer.steps, loss=f"{loss:.4f}", refresh=False)
                bar.update(min(used, 1.0) - bar.n)
                if used >= 1 or stopping or trainer.seconds - self.saved_at > save_every:
                    self._save()
                    self._report()
        return used >= 1


def train(
    dataset: Dataset,
    folder: Path,
    settings: Settings,
    budget: Budget,
    ranks: Ranks,
    *,
    compiled: bool = False,
    save_every: float = 300.0,
) -> bool:
    """Returns whether the budget was used up, as against the run being asked to stop."""
    with _stop_requests() as stop, ExitStack() as lock:
        with ranks.together():
            if ranks.leads:
                lock.enter_context(_locked(folder))
                _prepare(dataset, folder, settings)
        return _Run(dataset, folder, settings, ranks, compiled).loop(budget, save_every, stop)
