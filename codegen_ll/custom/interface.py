"""The three methods that a torch model needs, for training and for the search alike.

In shapes, B counts functions or hypotheses, T source tokens and S steps.
"""

from typing import Any, NamedTuple, Protocol

from torch import Tensor


class Steps(NamedTuple):
    """The decoder's inputs at each step. At the first step, they hold start values."""

    pieces: Tensor
    """(B, S): the piece that it wrote last."""
    positions: Tensor
    """(B, S): the token at which it wrote that."""
    states: Tensor
    """(B, S, columns): the stack machine's state, as rows of one embedding table."""


class Network(Protocol):
    def encode(self, tokens: Tensor, mask: Tensor, /) -> Tensor:
        """Returns the memory, (B, T, D).

        `tokens` is (B, T, columns), as rows of one embedding table. `mask` is False for padding.
        """

    def decode(
        self, memory: Tensor, mask: Tensor, steps: Steps, cache: Any, /
    ) -> tuple[Tensor, Tensor, Any]:
        """Returns hidden states (B, S, H), the logits of the positions (B, S, T), and the cache.

        Training gives all steps at once, and a step must not see later ones. The search gives one
        at a time, with the cache of the step before. A cache is None at first; then it is a tensor,
        or tuples, lists and dicts of tensors, each with B as its first dimension.
        """

    def choose(self, hidden: Tensor, pointed: Tensor, /) -> Tensor:
        """The logits of the pieces, (..., pieces), given the memory (..., D) at a position."""
