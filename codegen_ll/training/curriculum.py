"""The order of the training data. Later passes dwell on what the model still gets wrong."""

import math

import numpy as np

from codegen_ll.errors import InputError
from codegen_ll.shards import Array
from codegen_ll.training.batches import GROUP, Batch, Examples
from codegen_ll.training.settings import Settings

# Past this, the steps spell text (assembly, mostly) that the source tokens do not show.
_MOST_STEPS_PER_TOKEN, _SPARE_STEPS = 2, 32
# The share of steps, in the functions with the most loss a step, that the next pass surely has.
_HARD_SHARE = 0.3


class Curriculum:
    def __init__(
        self, examples: Examples, settings: Settings, steps_per_batch: int | None = None
    ) -> None:
        self.examples, self.settings = examples, settings
        self.tokens_per_batch = settings.tokens_per_batch
        short = examples.tokens <= min(settings.longest_function, self.tokens_per_batch)
        usable = short & (examples.steps <= _MOST_STEPS_PER_TOKEN * examples.tokens + _SPARE_STEPS)
        ratio = examples.steps[usable].sum() / max(examples.tokens[usable].sum(), 1)
        unit = math.lcm(GROUP, 2 * settings.shape.window)
        self.steps_per_batch = steps_per_batch or unit * math.ceil(
            ratio * self.tokens_per_batch / unit
        )
        self.usable = np.flatnonzero(usable & (examples.steps <= self.steps_per_batch))
        if not len(self.usable):
            raise InputError("no function in the data set fits in a batch")
        self.losses = examples.steps.astype(np.float32)
        """Each function's loss when it was last seen. At first all are equally hard."""
        self.epoch = self.position = 0
        self._start(self._draw())

    def _draw(self) -> Array:
        random = np.random.default_rng([self.settings.seed, self.epoch])
        steps = self.examples.steps[self.usable]
        density = self.losses[self.usable] / steps
        hard = np.quantile(density, 1 - _HARD_SHARE, weights=steps, method="inverted_cdf")
        luck = random.random(len(steps))
        return random.permutation(
            self.usable[(density >= luck * hard) | (luck < self.settings.easy_share)]
        )

    def _start(self, order: Array) -> None:
        self.order = order
        self.plan = self.examples.plan(order, self.tokens_per_batch, self.steps_per_batch)

    def batch_of(self, chosen: Array) -> Batch:
        return self.examples.batch(chosen, self.tokens_per_batch, self.steps_per_batch)

    def take(self) -> Array:
        if self.position == len(self.plan):
            self.epoch, self.position = self.epoch + 1, 0
            self._start(self._draw())
        self.position += 1
        return self.plan[self.position - 1]

    def state(self) -> dict[str, Array]:
        return {
            "losses": self.losses,
            "order": self.order,
            "place": np.array([self.epoch, self.position]),
        }

    def restore(self, state: dict[str, Array]) -> None:
        self.losses[:] = state["losses"]
        self.epoch, self.position = state["place"].tolist()
        self._start(state["order"].copy())
