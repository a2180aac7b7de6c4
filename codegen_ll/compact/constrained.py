"""Gets candidates from any pointing model, under the stack machine's constraints."""

import math
from collections.abc import Sequence
from functools import partial

from codegen_ll import native
from codegen_ll.compact.forced import right_steps
from codegen_ll.compact.search import search_pointing
from codegen_ll.compact.stepper import SteppedModel
from codegen_ll.compact.targets import SpelledShard
from codegen_ll.data.shards import Example, Shard
from codegen_ll.levels import Level
from codegen_ll.representations import COMPACT
from codegen_ll.search.beam import Searched, Steered


class ConstrainedProposer:
    representation = COMPACT

    def __init__(self, model: SteppedModel, level: Level) -> None:
        """The model's vocabulary must already be matched to the extension's schema."""
        self.model, self.level = model, level
        self._pieces = [(piece.codes, piece.ends_word) for piece in model.vocabulary.pieces]

    def propose(
        self, functions: Sequence[native.Function], beam: int
    ) -> Sequence[Sequence[native.Body]]:
        return self.propose_above(functions, beam, -math.inf)

    def propose_above(
        self, functions: Sequence[native.Function], beam: int, floor: float
    ) -> Sequence[Sequence[native.Body]]:
        """As `propose`, but gives up on a body once its log-probability falls to `floor`."""
        sources = [one.tokens() for one in functions]
        return search_pointing(self.model, sources, partial(self.machines, functions), beam, floor)

    def machines(self, functions: Sequence[native.Function], numbers: list[int]) -> native.Machines:
        """Makes a stack machine for each function in `numbers`, set up for this model's pieces."""
        return native.Machines([functions[number] for number in numbers], self._pieces)

    def is_sure_of(self, example: Example, body: Searched) -> bool:
        """Whether `body`, from this model's search, proves it right at every step of `example`.

        If a whole program is likelier than not, so is each of its steps.
        """
        if isinstance(body, Steered) or body.log_probability <= math.log(0.5):
            return False
        vocabulary = self.model.vocabulary
        return body == [
            (position, vocabulary.pieces[piece].codes)
            for position, word in example.program
            for piece in vocabulary.split(word)
        ]

    def right_and_all(self, examples: Sequence[Example]) -> list[tuple[int, int]]:
        spelled = SpelledShard(Shard.of(examples), self.model.vocabulary)
        targets = [spelled.target(number) for number in range(len(examples))]
        right = right_steps(self.model, [one.tokens for one in examples], targets)
        return list(zip(right.tolist(), spelled.steps().tolist(), strict=True))
