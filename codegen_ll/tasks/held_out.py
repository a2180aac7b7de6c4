"""A trained EECS model, with the test split of a data set."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from codegen_ll.data.graphs import GraphExample, GraphShard
from codegen_ll.data.shards import Dataset
from codegen_ll.eecs.curriculum import GraphBatch, GraphCurriculum
from codegen_ll.eecs.network import Eecs, EecsVocabulary
from codegen_ll.models.stored import Model
from codegen_ll.system.errors import InputError
from codegen_ll.training.settings import PRESETS


class HeldOut:
    def __init__(self, model: Path, data: Path) -> None:
        self.model = Model[Eecs, EecsVocabulary].load(model)
        shards = Dataset.open(data).shards_of(GraphShard, "test")
        if not shards:
            raise InputError("the test split is empty; it gets about a tenth of the programs")
        longest = self.model.training["settings"]["longest_function"]
        settings = replace(
            PRESETS["eecs"],
            shape=self.model.network.shape,
            longest_function=longest,
            contrast=False,
            recovery=False,
        )
        self.curriculum = GraphCurriculum(
            self.model.network, self.model.vocabulary, shards, settings
        )

    def batches(self) -> Iterator[tuple[list[GraphExample], GraphBatch]]:
        for numbers in self.curriculum.batches:
            yield (
                self.curriculum.examples(numbers),
                self.curriculum.batch(numbers, hides_names=False),
            )
