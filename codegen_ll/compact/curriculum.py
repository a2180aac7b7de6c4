"""The order of the compact data. Later passes favour the functions with the highest loss."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from torch import nn

from codegen_ll.compact.batches import GROUP, Batch, Examples
from codegen_ll.compact.network import PointingTransformer
from codegen_ll.compact.objective import Translation
from codegen_ll.data.arrays import Array
from codegen_ll.data.shards import Dataset
from codegen_ll.system.errors import InputError
from codegen_ll.training.curriculum import BatchPlan
from codegen_ll.training.settings import Settings

# Examples with more steps than this are skipped. They mostly spell out text, such as inline
# assembly, that the model cannot see in its input.
_MOST_STEPS_PER_TOKEN, _SPARE_STEPS = 2, 32
# Rank the functions by loss per step. The top ones, up to this share of all steps, are always in
# the next pass. The others' chance of being in it is in proportion to their loss per step.
_HARD_SHARE = 0.3
_LOOKAHEAD = 64


def _rounded_up(number: float, unit: int) -> int:
    return unit * math.ceil(number / unit)


class PointingCurriculum:
    def __init__(
        self,
        network: PointingTransformer,
        examples: Examples,
        settings: Settings,
        steps_per_batch: int | None = None,
    ) -> None:
        self.objective: nn.Module = Translation(network)
        self.examples, self.settings = examples, settings
        usable = self._are_learnable()
        ratio = examples.steps[usable].sum() / max(examples.tokens[usable].sum(), 1)
        self.step_unit = math.lcm(GROUP, 2 * settings.shape.window)
        self.steps_per_batch = steps_per_batch or _rounded_up(
            ratio * settings.tokens_per_batch, self.step_unit
        )
        self.usable = np.flatnonzero(usable & (examples.steps <= self.steps_per_batch))
        if not len(self.usable):
            raise InputError("no function in the data set fits in a batch")
        self.losses = examples.steps.astype(np.float32)
        """Each function's loss when it was last seen. At first all are equally hard."""
        self.epoch = 0
        self.upcoming = self._draw()

    def _are_learnable(self) -> Array:
        tokens, steps, settings = self.examples.tokens, self.examples.steps, self.settings
        short = tokens <= min(settings.longest_function, settings.tokens_per_batch)
        return short & (steps <= _MOST_STEPS_PER_TOKEN * tokens + _SPARE_STEPS)

    def add(self, datasets: Sequence[Dataset], held_out: Array) -> None:
        """The new functions are shuffled into what is left of the current pass."""
        if not (shards := [shard for one in datasets for shard in one.shards("train")]):
            return
        known = len(self.examples)
        self.examples.add(shards)
        steps = self.examples.steps[known:]
        is_held_out = np.isin(np.concatenate([one.fingerprints for one in shards]), held_out)
        fits = self._are_learnable()[known:] & (steps <= self.steps_per_batch)
        new = known + np.flatnonzero(fits & ~is_held_out)
        self.usable = np.concatenate([self.usable, new])
        self.losses = np.concatenate([self.losses, steps.astype(np.float32)])
        random = np.random.default_rng([self.settings.seed, self.epoch, known])
        self.upcoming = random.permutation(np.concatenate([self.upcoming, new]))

    def _draw(self) -> Array:
        random = np.random.default_rng([self.settings.seed, self.epoch])
        steps = self.examples.steps[self.usable]
        density = self.losses[self.usable] / steps
        hard = np.quantile(density, 1 - _HARD_SHARE, weights=steps, method="inverted_cdf")
        luck = random.random(len(steps))
        kept = (density >= luck * hard) | (luck < self.settings.easy_share)
        return random.permutation(self.usable[kept])

    def _with_sizes(self, queue: Array) -> Iterator[tuple[int, int, int]]:
        """Yields (example, tokens, steps) as Python integers, which compare faster than numpy's."""
        for start in range(0, len(queue), 2 * _LOOKAHEAD):
            some = queue[start : start + 2 * _LOOKAHEAD]
            columns = some, self.examples.tokens[some], self.examples.steps[some]
            yield from zip(*(one.tolist() for one in columns), strict=True)

    def _fill(self, queue: Array, tokens: int, steps: int) -> tuple[Array, Array]:
        """Takes a batch from the front of `queue`, looking a little ahead for what still fits.

        Returns it and the rest of the queue, which is rearranged in place.
        """
        chosen, passed = list[int](), list[int]()
        for example, its_tokens, its_steps in self._with_sizes(queue):
            if its_tokens <= tokens and its_steps <= steps:
                chosen.append(example)
                tokens, steps = tokens - its_tokens, steps - its_steps
            else:
                passed.append(example)
                if len(passed) == _LOOKAHEAD:
                    break
        rest = queue[len(chosen) :]
        rest[: len(passed)] = passed
        return np.array(chosen), rest

    def _plan_from(self, queue: Array, epoch: int) -> tuple[BatchPlan, Array]:
        chosen, rest = self._fill(queue, self.settings.tokens_per_batch, self.steps_per_batch)
        steps = int(self.examples.steps[chosen].sum())
        tokens = steps + int(self.examples.tokens[chosen].sum())
        seed = self.settings.seed + epoch * len(self.examples) + len(rest)
        return BatchPlan(chosen, steps, tokens, seed=seed), rest

    @property
    def awaits_losses(self) -> bool:
        return not len(self.upcoming)

    def take(self, step: int = 0, budget_used: float = 0) -> BatchPlan:
        if self.awaits_losses:
            self.epoch += 1
            self.upcoming = self._draw()
        plan, self.upcoming = self._plan_from(self.upcoming, self.epoch)
        return plan

    def forecast(self, step: int = 0, budget_used: float = 0) -> Iterator[BatchPlan]:
        """The plans for the rest of this epoch. The next depends on losses not yet known."""

        def plans(queue: Array, epoch: int) -> Iterator[BatchPlan]:
            while len(queue):
                plan, queue = self._plan_from(queue, epoch)
                yield plan

        return plans(self.upcoming.copy(), self.epoch)

    def validation(self, batches: int) -> list[BatchPlan]:
        return list(islice(self.forecast(), batches))

    def record(self, plan: BatchPlan, losses: Array) -> None:
        self.losses[plan.examples] = losses

    def progress(self) -> dict[str, float]:
        return {"pass": self.epoch + 1, "functions": len(self.usable)}

    def tensors(self, plan: BatchPlan, parts: int) -> Iterator[tuple[Array, Batch]]:
        chosen = plan.examples
        if parts == 1:
            size = self.settings.tokens_per_batch, self.steps_per_batch
            yield np.arange(len(chosen)), self.examples.batch(chosen, *size)
            return
        tokens = max(self.settings.tokens_per_batch / parts, self.examples.tokens[chosen].max())
        steps = max(self.steps_per_batch / parts, self.examples.steps[chosen].max())
        size = _rounded_up(tokens, self.settings.shape.window), _rounded_up(steps, self.step_unit)
        rest, order = chosen.copy(), np.argsort(chosen)
        while len(rest):
            piece, rest = self._fill(rest, *size)
            yield (
                order[np.searchsorted(chosen, piece, sorter=order)],
                self.examples.batch(piece, *size),
            )

    def state(self) -> dict[str, Array]:
        return {"losses": self.losses, "upcoming": self.upcoming, "epoch": np.array([self.epoch])}

    def restore(self, state: dict[str, Array]) -> None:
        self.losses[:] = state["losses"]
        self.upcoming, self.epoch = state["upcoming"].copy(), int(state["epoch"][0])
