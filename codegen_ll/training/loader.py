"""Builds a rank's batches, ahead of the trainer and in other processes.

The loader only guesses what the curriculum will ask for, and checks each guess. So the order of
the data, and the state in a checkpoint, are the same with any number of loader processes.
"""

import gc
import signal
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from codegen_ll.runtime.transfer import Bundle, map_leaves
from codegen_ll.system.cores import usable_cores
from codegen_ll.training.curriculum import BatchPlan, Curriculum
from codegen_ll.training.launch import STOP_SIGNALS
from codegen_ll.training.ranks import Ranks

_MOST_PROCESSES = 3
_Order = tuple[BatchPlan, int]
"""A plan, and the number of pieces to cut its batch into."""


def build(
    curriculum: Curriculum, plan: BatchPlan, parts: int, pinned: bool = False
) -> Iterator[Bundle]:
    """A bundle for each piece. It holds the batch, and each prediction's index in the plan.

    Padding has the index `len(plan.examples)`.
    """
    for places, batch in curriculum.tensors(plan, parts):
        owners = np.append(places, len(plan.examples))[batch.functions.flatten().numpy()]
        yield Bundle.of((map_leaves(batch, Tensor, Tensor.numpy), owners), pinned)


def _identity(plan: BatchPlan, parts: int) -> tuple[object, ...]:
    return plan.examples.tobytes(), plan.objective, plan.seed, parts


class _Batches(Dataset[Any]):
    def __init__(self, curriculum: Curriculum) -> None:
        self.curriculum = curriculum

    def __getitem__(self, order: _Order) -> tuple[tuple[object, ...], list[Bundle]]:
        bundles = [] if order[0].needs_model else list(build(self.curriculum, *order))
        return _identity(*order), bundles


class _Orders:
    """A sampler whose contents can be replaced, since a DataLoader cannot change its sampler."""

    upcoming: Iterator[_Order]

    def __iter__(self) -> Iterator[_Order]:
        return self.upcoming


def _ignore_stop_signals(_: int) -> None:
    """SLURM and Ctrl-C signal every process, and the trainer needs batches until it has saved."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


class Loader:
    def __init__(self, curriculum: Curriculum, ranks: Ranks, processes: int | None) -> None:
        self.curriculum, self.ranks = curriculum, ranks
        self.pinned = ranks.device.type == "cuda"
        if processes is None:  # on a CPU they would only take cores from the model
            processes = min(_MOST_PROCESSES, max(1, usable_cores() - 1)) if self.pinned else 0
        self.processes, self._orders = processes, _Orders()
        self._workers: DataLoader[Any] | None = None
        self._built: Any = None
        self._is_ahead = False

    def _start_workers(self) -> "DataLoader[Any]":
        gc.collect()  # A forked process would crash if it collected garbage that belongs to CUDA.
        return DataLoader(
            _Batches(self.curriculum),
            batch_size=None,
            sampler=self._orders,
            num_workers=self.processes,
            collate_fn=lambda built: built,
            pin_memory=self.pinned,
            worker_init_fn=_ignore_stop_signals,
            multiprocessing_context="fork",
            generator=torch.Generator(),  # so as not to consume dropout's random numbers
            persistent_workers=True,
        )

    def look_ahead(self, step: int, budget_used: float, parts: int) -> None:
        """Call it before a step's plans are taken. It makes a forecast if the last has run out."""
        if self.processes and not self._is_ahead:
            plans = self.curriculum.forecast(step, budget_used)
            own = islice(plans, self.ranks.own, None, self.ranks.count)
            self._orders.upcoming = ((plan, parts) for plan in own)
            if self._workers is None:
                self._workers = self._start_workers()
            self._built, self._is_ahead = iter(self._workers), True

    def bundles(self, plan: BatchPlan, parts: int) -> Iterable[Bundle]:
        if self._is_ahead:
            identity, bundles = next(self._built, ((), []))
            self._is_ahead = tuple(identity) == _identity(plan, parts)
            if self._is_ahead and bundles:
                return bundles
        return build(self.curriculum, plan, parts, self.pinned)

    def close(self) -> None:
        """Ends the processes. The next `look_ahead` forks new ones, with today's curriculum."""
        if self._built is not None:
            self._built._shutdown_workers()  # torch's only other way is garbage collection
        self._workers, self._built, self._is_ahead = None, None, False
