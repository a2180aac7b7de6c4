"""A trained EECS model, and the test part of a data set."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

from codegen_ll.errors import InputError
from codegen_ll.graphs import GraphExample, GraphShard
from codegen_ll.models.stored import Embedding, Model
from codegen_ll.shards import Dataset
from codegen_ll.training.eecs import GraphBatch, GraphCurriculum
from codegen_ll.training.settings import PRESETS


class HeldOut:
    def __init__(self, model: Path, data: Path) -> None:
        loaded = Model.load(model)
        self.form = cast(Embedding, loaded.form)
        shards = Dataset.open(data).shards_of(GraphShard, "test")
        if not shards:
            raise InputError("no program is left to test on; a tenth of them go there")
        longest = loaded.training["settings"]["longest_function"]
        settings = replace(
            PRESETS["eecs"],
            shape=loaded.network.shape,
            longest_function=longest,
            contrast=False,
            recovery=False,
        )
        self.curriculum = GraphCurriculum(self.form.network, self.form.vocabulary, shards, settings)

    def batches(self) -> Iterator[tuple[list[GraphExample], GraphBatch]]:
        for numbers in self.curriculum.batches:
            yield (
                self.curriculum.examples(numbers),
                self.curriculum.batch(numbers, hides_names=False),
            )
