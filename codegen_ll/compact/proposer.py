"""Asks the pointer Transformer for bodies."""

from collections.abc import Sequence
from pathlib import Path

from codegen_ll import native
from codegen_ll.compact.decoder import STAGES, PointingModel
from codegen_ll.compact.forced import right_steps
from codegen_ll.compact.search import search_pointing
from codegen_ll.compact.targets import SpelledShard
from codegen_ll.compact.vocabulary import Vocabulary
from codegen_ll.data.shards import Example, Shard
from codegen_ll.models.folder import Description, damage_in
from codegen_ll.representations import COMPACT
from codegen_ll.runtime import load_runtime
from codegen_ll.system.errors import InputError

_ROWS_PER_BATCH = {"cpu": 192, "cuda": 2048}


class PointingProposer:
    representation = COMPACT

    def __init__(self, folder: Path, stored: Description, device: str) -> None:
        with damage_in(folder):
            vocabulary = Vocabulary.from_json(stored.vocabulary)
        if unknown := native.SCHEMA.lacks(vocabulary.schema):
            raise InputError(
                f"the model in {folder} needs a newer codegen_ll: it uses {', '.join(unknown)}"
            )
        vocabulary = vocabulary.matched_to(native.SCHEMA)
        self.level = stored.level
        self.model = PointingModel(
            load_runtime(folder, STAGES, device),
            stored.shape,
            vocabulary,
            _ROWS_PER_BATCH[device],
        )
        self._pieces = [(piece.codes, piece.ends_word) for piece in vocabulary.pieces]

    def propose(
        self, functions: Sequence[native.Function], beam: int
    ) -> Sequence[Sequence[native.Body]]:
        def constrain(batch: list[int]) -> native.Machines:
            return native.Machines([functions[number] for number in batch], self._pieces)

        return search_pointing(self.model, [one.tokens() for one in functions], constrain, beam)

    def right_and_all(self, examples: Sequence[Example]) -> list[tuple[int, int]]:
        spelled = SpelledShard(Shard.of(examples), self.model.vocabulary)
        targets = [spelled.target(number) for number in range(len(examples))]
        right = right_steps(self.model, [one.tokens for one in examples], targets)
        return list(zip(right.tolist(), spelled.steps().tolist(), strict=True))
