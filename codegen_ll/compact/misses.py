"""Finds where a model goes wrong, by teacher forcing in batches as training's validation does."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.utils._pytree import tree_map

from codegen_ll.compact.batches import Examples
from codegen_ll.compact.curriculum import PointingCurriculum
from codegen_ll.compact.regime import PointingModel
from codegen_ll.compact.transfer import with_vocabulary
from codegen_ll.data.arrays import Array, offsets_of
from codegen_ll.data.schema import Schema
from codegen_ll.data.shards import Shard
from codegen_ll.runtime.devices import device_named
from codegen_ll.training.settings import Settings
from codegen_ll.training.trainer import fastest_precision


class MissFinder:
    """`schema` is that of the shards that it will be given."""

    def __init__(self, folder: Path, schema: Schema, device: str | None = None) -> None:
        model = PointingModel.load(folder)
        self._device = device_named(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self._vocabulary = model.vocabulary.matched_to(schema).extended([], [])
        network = with_vocabulary(model.network, model.vocabulary, self._vocabulary)
        self._network = network.eval().to(self._device)
        settings = Settings(shape=network.shape)
        self._settings = replace(settings, longest_function=settings.tokens_per_batch)

    @torch.no_grad()
    def __call__(self, shard: Shard) -> list[Array]:
        """For each function, the tokens at which the model's first choice is wrong, step by step.

        A function that is too long to train on has none.
        """
        examples, device = Examples([shard], self._vocabulary), self._device
        curriculum = PointingCurriculum(self._network, examples, self._settings)
        misses = [np.zeros(0, int)] * len(examples)
        uses_bf16 = fastest_precision(device) == "bf16"
        for plan in curriculum.forecast():
            ((_, batch),) = curriculum.tensors(plan, 1)
            with torch.autocast(device.type, torch.bfloat16, uses_bf16):
                _, is_wrong = curriculum.objective(tree_map(lambda one: one.to(device), batch))
            wrong = is_wrong.cpu().numpy()
            functions, positions = batch.functions.numpy()[wrong], batch.positions.numpy()[wrong]
            starts = offsets_of(examples.tokens[plan.examples])
            for function in np.unique(functions).tolist():
                misses[plan.examples[function]] = (
                    positions[functions == function] - starts[function]
                )
        return misses
