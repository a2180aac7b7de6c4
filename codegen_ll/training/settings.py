"""What a training run is told, and the presets."""

from dataclasses import dataclass, field
from pathlib import Path

from codegen_ll.errors import InputError
from codegen_ll.models.layers import HEAD_WIDTH
from codegen_ll.models.transformer import Shape


@dataclass(frozen=True)
class Settings:
    """What a run learns by. A resumed run must have the same."""

    shape: Shape = field(default_factory=Shape)
    tokens_per_batch: int = 4096
    """Source tokens."""
    batches_per_step: int = 2
    """Shared among the ranks, so a run goes on with any number of ranks that divides it."""
    longest_function: int = 2048
    vocabulary_words: int = 900
    learning_rate: float = 0.01
    """Muon's. The rates of embeddings and heads are multiples of it."""
    weight_decay: float = 0.02
    warmup_steps: int = 60
    decay_share: float = 0.7
    easy_share: float = 0.2
    """The least chance that a function, however easy, has of being in the next pass."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.shape.width % HEAD_WIDTH:
            raise InputError(f"the width must be a multiple of {HEAD_WIDTH}")
        if self.tokens_per_batch % self.shape.window:
            raise InputError(f"the tokens of a batch must be a multiple of {self.shape.window}")
        if self.seed < 0:
            raise InputError("the seed must not be negative")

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
    """Validations in a row without a new best."""

    def used(self, steps: int, seconds: float) -> float:
        by_steps = steps / self.max_steps if self.max_steps else 0.0
        by_time = seconds / (60 * self.minutes) if self.minutes else 0.0
        return max(by_steps, by_time)


@dataclass(frozen=True)
class Plan:
    """All that `train` is asked for."""

    folder: Path
    settings: Settings
    budget: Budget
    start_from: Path | None = None
    """A model whose weights and vocabulary the run begins with."""
    precision: str | None = None
    compiled: bool = False
    save_every: float = 300.0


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
}
