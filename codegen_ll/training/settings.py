"""The settings of a training run, and the presets."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from codegen_ll.nn.shape import Design, Shape
from codegen_ll.system.errors import InputError

_ROUTES = {
    "mlm": ("c", "llvm"),
    "ae": ("c", "llvm"),
    "mt": ("c-llvm", "llvm-c"),
    "bt": ("c-llvm-c", "llvm-c-llvm"),
}


@dataclass(frozen=True)
class Objectives:
    """The objectives of a text model, under the names of TransCoder's flags."""

    mlm_steps: str = "c,llvm"
    ae_steps: str = "c,llvm"
    mt_steps: str = "c-llvm,llvm-c"
    bt_steps: str = ""
    lambda_mlm: str = "1"
    lambda_ae: str = "0:1,100000:0.1,300000:0"
    """A number, or `step:weight` points that are joined by straight lines."""
    lambda_mt: str = "1"
    lambda_bt: str = "1"
    mlm_share: float = 0.2
    """The share of the budget that pretraining takes."""

    def __post_init__(self) -> None:
        if not 0 <= self.mlm_share <= 1:
            raise InputError("mlm_share must lie between 0 and 1")
        for kind, routes in _ROUTES.items():
            self.weight(kind, 0)
            if not set(self.named(kind)) <= {f"{kind} {route}" for route in routes}:
                raise InputError(f"{kind}_steps takes {' and '.join(routes)}, or nothing")

    def named(self, kind: str) -> list[str]:
        routes = getattr(self, f"{kind}_steps").split(",")
        return [f"{kind} {route.strip()}" for route in routes if route.strip()]

    def weight(self, kind: str, step: int) -> float:
        schedule = getattr(self, f"lambda_{kind}")
        try:
            points = [point.rpartition(":") for point in schedule.split(",")]
            steps, weights = (
                [int(at or 0) for at, _, _ in points],
                [float(one) for _, _, one in points],
            )
            if steps != sorted(set(steps)) or not all(0 <= one < np.inf for one in weights):
                raise ValueError
        except ValueError:
            raise InputError(
                f"lambda_{kind} is a number or reads like 0:1,1000:0.1, not {schedule!r}"
            ) from None
        return float(np.interp(step, steps, weights))


@dataclass(frozen=True)
class Settings:
    """The hyperparameters. A resumed run must have the same."""

    shape: Shape = field(default_factory=Shape)
    tokens_per_batch: int = 4096
    """Counts source tokens for compact, the longer side for text, and instructions for graphs."""
    batches_per_step: int = 2
    """Shared among the ranks, so a run goes on with any number of ranks that divides it."""
    longest_function: int = 2048
    vocabulary_words: int = 900
    """How many words become single pieces. For text, the number of BPE merges."""
    objectives: Objectives = field(default_factory=Objectives)
    design: Design = field(default_factory=Design)
    contrast: bool = True
    recovery: bool = True
    recovered_share: float = 1.0
    """For EECS: the share of a labelled batch whose source is recovered, as an auxiliary task."""
    optimizer: str = "muon"
    """`muon`, or `adam`, whose learning rate decays as the inverse square root of the step."""
    learning_rate: float = 0.01
    """With Muon, the rates of embeddings and heads are multiples of it."""
    weight_decay: float = 0.02
    warmup_steps: int = 60
    decay_share: float = 0.7
    easy_share: float = 0.2
    """The least chance that a function, however easy, has of being in the next pass."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.shape.width % self.shape.head_width or self.shape.head_width % 2:
            raise InputError(
                f"the width must be a multiple of {self.shape.head_width}, "
                "the width of a head, which must be even"
            )
        if self.design.buckets < 2:
            raise InputError("there must be at least two buckets")
        if self.seed < 0:
            raise InputError("the seed must not be negative")

    def rate_share(self, step: int, budget_used: float) -> float:
        warmup = step / self.warmup_steps
        if self.optimizer == "adam":
            return min(warmup, 1 / math.sqrt(warmup))
        return min(1.0, warmup) * min(1.0, (1 - budget_used) / self.decay_share)

    def check_ranks(self, count: int) -> None:
        if self.batches_per_step % count:
            raise InputError(
                f"{count} ranks cannot share the {self.batches_per_step} batches of a step; "
                f"set --batches-per-step to a multiple of {count}"
            )


@dataclass(frozen=True)
class Budget:
    """A run ends at the first limit that it meets, counted from its very first step."""

    max_steps: int | None = None
    minutes: float | None = None
    patience: int | None = None
    """The number of validations in a row without a new best loss that ends the run."""

    def used(self, steps: int, seconds: float) -> float:
        by_steps = steps / self.max_steps if self.max_steps else 0.0
        by_time = seconds / (60 * self.minutes) if self.minutes else 0.0
        return max(by_steps, by_time)


@dataclass(frozen=True)
class RunPlan:
    """A `planning.Run`, with its preset and its starting model resolved."""

    folder: Path
    settings: Settings
    budget: Budget
    start_from: Path | None = None
    """A model whose weights and vocabulary the run begins with."""
    codes: Path | None = None
    """fastBPE's codes, to take in place of learning some."""
    precision: str | None = None
    compiled: bool = False
    save_every: float = 300.0
    validates_first: bool = False
    loaders: int | None = None
    """Processes that build this rank's batches ahead. By default only a GPU has any."""
    more: Path | None = None
    """A folder of further data sets. Each joins the run at the first save after it is finished."""


FINE_TUNING_RATE = 0.001
PRESETS = {
    "tiny": Settings(Shape(64, 2, 1), tokens_per_batch=1024, warmup_steps=10),
    "cpu": Settings(),
    "gpu": Settings(
        Shape(256, 8, 3, 64),
        tokens_per_batch=16384,
        batches_per_step=4,
        longest_function=8192,
        vocabulary_words=2000,
    ),
    "small": Settings(
        Shape(128, 2, 2),
        tokens_per_batch=2048,
        batches_per_step=1,
        longest_function=512,
        vocabulary_words=1500,
        objectives=Objectives(lambda_ae="0:1,500:0.1,1500:0"),
    ),
    "medium": Settings(
        Shape(256, 3, 3, head_width=64),
        tokens_per_batch=16384,
        batches_per_step=1,
        longest_function=512,
        vocabulary_words=1000,
        objectives=Objectives(lambda_ae="0:1,500:0.1,1500:0"),
    ),
    "paper": Settings(
        Shape(1024, 6, 6, head_width=128, expansion=4, gelu=True, dropout=0.1),
        tokens_per_batch=3500,
        batches_per_step=1,
        longest_function=512,
        vocabulary_words=32000,
        optimizer="adam",
        learning_rate=1e-4,
        warmup_steps=4000,
    ),
    "eecs": Settings(
        Shape(128, 2, 1, window=16, expansion=2),
        tokens_per_batch=8192,
        longest_function=512,
        vocabulary_words=300,
        recovered_share=0.05,
        warmup_steps=20,
    ),
    "eecs-paper": Settings(
        Shape(384, 8, 8, window=512, head_width=48, expansion=4, gelu=True, dropout=0.1),
        batches_per_step=1,
        longest_function=512,
        vocabulary_words=8000,
        design=Design(
            "sentence-transformers/all-MiniLM-L6-v2", graph_layers=8, first_instruction=True
        ),
        optimizer="adam",
        learning_rate=5e-5,
        warmup_steps=4000,
    ),
}
# Small batches: each instruction brings many tokens of source, and such data sets are small.
PRESETS["eecs-recover"] = replace(PRESETS["eecs"], tokens_per_batch=512)
PRESETS["eecs-meaning"] = replace(
    PRESETS["eecs"], batches_per_step=1, design=Design(guards=True, detectors=192)
)
