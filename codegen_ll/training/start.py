"""Checks that a run can begin or go on, and writes the model that it begins with."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from codegen_ll.data.shards import MANIFEST, Dataset
from codegen_ll.models.architecture import architecture_of
from codegen_ll.models.folder import load_fingerprints
from codegen_ll.models.stored import Model
from codegen_ll.nn.growth import can_grow, grow
from codegen_ll.system.errors import InputError
from codegen_ll.training.folder import CHECKPOINT, refuse_if_foreign
from codegen_ll.training.regime import regime_of
from codegen_ll.training.settings import RunPlan


def _refuse_changes(before: dict[str, Any], now: dict[str, Any], folder: Path) -> None:
    for key, value in now.items():
        if key in ("settings", "shape", "objectives", "design"):
            _refuse_changes(before[key], value, folder)
        elif before.get(key, type(value)()) != value:  # What an earlier release lacked was off.
            raise InputError(
                f"the run in {folder} has {key} = {before.get(key)}, not {value}; "
                "give the same, or choose a new folder"
            )


def _description(dataset: Dataset, plan: RunPlan) -> dict[str, Any]:
    return {
        "data": dataset.digest(),
        "settings": asdict(plan.settings),
        "projects": dataset.manifest.projects["train"],
    }


def check(dataset: Dataset, plan: RunPlan, ranks: int) -> None:
    manifest = dataset.manifest
    regime = regime_of(manifest.representation)
    regime.check(plan)
    plan.settings.check_ranks(ranks)
    refuse_if_foreign(plan.folder)
    if plan.more and not plan.more.is_dir():
        raise InputError(f"--more takes a folder of data sets, and {plan.more} is not a folder")
    if plan.more and (plan.more / MANIFEST).exists():
        raise InputError(f"--more takes a folder of data sets, and {plan.more} is itself one")
    if not manifest.complete:
        raise InputError(f"{dataset.folder} is unfinished; run `preprocess` again to finish it")
    if not manifest.shards["train"]:
        raise InputError(f"{dataset.folder} has no functions to train on")
    if plan.budget.patience and not manifest.shards["valid"]:
        raise InputError(f"early stopping needs validation projects, and {dataset.folder} has none")
    if (plan.folder / CHECKPOINT).exists():
        earlier: Model[Any, Any] = Model.load(plan.folder)
        _refuse_changes(earlier.training, _description(dataset, plan), plan.folder)
    elif plan.start_from:
        earlier = Model.load(plan.start_from)
        if not can_grow(earlier.network.shape, plan.settings.shape):
            raise InputError(
                f"the model in {plan.start_from} has another shape, and can only be made deeper "
                f"or wider: {earlier.network.shape}"
            )
    else:
        return
    resumes = (plan.folder / CHECKPOINT).exists()
    other_level = earlier.level != manifest.level and (resumes or not regime.can_change_level)
    if other_level or earlier.representation != manifest.representation:
        raise InputError(
            f"the model is for {earlier.representation} at -O{earlier.level}, "
            f"and {dataset.folder} is not"
        )


def write_first_model(dataset: Dataset, plan: RunPlan) -> None:
    manifest, fingerprints = dataset.manifest, dataset.recognisable()
    regime, training = regime_of(manifest.representation), _description(dataset, plan)
    architecture = architecture_of(manifest.representation)
    if plan.start_from:
        earlier: Model[Any, Any] = Model.load(plan.start_from)
        torch.manual_seed(plan.settings.seed)
        trained, vocabulary = regime.carried_over(earlier, dataset, plan)
        network = architecture.new_network(plan.settings.shape, vocabulary)
        grow(trained, network)
        fingerprints = np.union1d(fingerprints, load_fingerprints(plan.start_from))
        training["started_from"] = earlier.training
    else:
        torch.manual_seed(plan.settings.seed)
        vocabulary = regime.learn_vocabulary(dataset, plan)
        network = architecture.new_network(plan.settings.shape, vocabulary)
    described = (manifest.representation, manifest.level, manifest.llvm_version, training)
    Model(network, vocabulary, *described).save(plan.folder, fingerprints)
