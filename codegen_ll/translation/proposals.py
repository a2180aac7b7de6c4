"""Asks a model for bodies. It is shown the source, and nothing of Clang's IR."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from codegen_ll import native
from codegen_ll.errors import InputError
from codegen_ll.models.folder import Description, damage_in
from codegen_ll.models.targets import SpelledShard
from codegen_ll.models.vocabulary import Vocabulary
from codegen_ll.representations import COMPACT, GRAPHS
from codegen_ll.runtime import POINTING_STAGES, load_runtime
from codegen_ll.search.decoder import PointingModel
from codegen_ll.search.forced import right_steps
from codegen_ll.search.pointing import search_pointing
from codegen_ll.shards import Example, Shard

_ROWS_PER_BATCH = {"cpu": 192, "cuda": 2048}


class Writer(Protocol):
    representation: str
    level: int

    def propose(
        self, functions: Sequence[native.Function], beam: int
    ) -> Sequence[Sequence[native.Body]]:
        """For each function, up to `beam` candidates, the model's first choice first."""

    def right_and_all(self, examples: Sequence[Example]) -> list[tuple[int, int]]:
        """How many pieces of each the model gets right, given all the right ones before them."""


class PointingWriter:
    representation = COMPACT

    def __init__(self, folder: Path, stored: Description, device: str) -> None:
        with damage_in(folder):
            vocabulary = Vocabulary.from_json(stored.vocabulary)
        if vocabulary.operations != native.OPERATIONS:
            raise InputError(f"the model in {folder} was made for another representation")
        self.level = stored.level
        self.model = PointingModel(
            load_runtime(folder, POINTING_STAGES, device),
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


def load_writer(folder: Path, device: str = "cpu") -> Writer:
    if device not in _ROWS_PER_BATCH:
        raise InputError(f"the device is cpu or cuda, not {device!r}")
    stored = Description.load(folder)
    if stored.representation == GRAPHS:
        raise InputError(f"the model in {folder} embeds; it does not translate")
    if stored.representation == COMPACT:
        return PointingWriter(folder, stored, device)
    from codegen_ll.translation.text_proposals import TextWriter  # it needs torch

    return TextWriter(folder, device)
