"""Checks that a run can begin or go on, and writes the model that it begins with."""

import hashlib
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from codegen_ll.errors import InputError
from codegen_ll.files import reading, write_text
from codegen_ll.graphs import GraphShard
from codegen_ll.models import stored
from codegen_ll.models.eecs import EecsVocabulary
from codegen_ll.models.folder import load_fingerprints
from codegen_ll.models.stored import AnyVocabulary, Embedding, Model, Pointing
from codegen_ll.models.text import TextVocabulary
from codegen_ll.models.vocabulary import Vocabulary
from codegen_ll.representations import COMPACT, GRAPHS
from codegen_ll.representations.subwords import Codes, escape
from codegen_ll.shards import Dataset
from codegen_ll.training.folder import CHECKPOINT, refuse_if_foreign
from codegen_ll.training.settings import Plan
from codegen_ll.training.text import word_counts
from codegen_ll.training.transfer import with_heads, with_vocabulary


def _refuse_changes(before: dict[str, Any], now: dict[str, Any], folder: Path) -> None:
    for key, value in now.items():
        if key in ("settings", "shape", "objectives", "design"):
            _refuse_changes(before[key], value, folder)
        elif before.get(key) != value:
            raise InputError(
                f"the run in {folder} has {key} = {before.get(key)}, not {value}; "
                "give the same, or choose a new folder"
            )


def _description(dataset: Dataset, plan: Plan) -> dict[str, Any]:
    digest = hashlib.sha256(dataset.fingerprints("train").tobytes()).hexdigest()[:16]
    return {
        "data": digest,
        "settings": asdict(plan.settings),
        "projects": dataset.manifest.projects["train"],
    }


def _read_codes(path: Path) -> Codes:
    with reading(str(path)):
        return Codes.parse(path.read_text(encoding="utf-8-sig"))


def _words(dataset: Dataset, plan: Plan) -> Vocabulary:
    most = plan.settings.vocabulary_words
    return Vocabulary.learn(dataset.shards("train"), dataset.manifest.operations, most)


def _heads(dataset: Dataset, plan: Plan) -> EecsVocabulary:
    settings, reading = plan.settings, dataset.manifest.reading
    classes, words = set(), Counter[str]()
    for shard in dataset.shards_of(GraphShard, "train"):
        classes |= {shard.lexicon[label].decode() for label in np.unique(shard.labels)}
        for word, uses in zip(*np.unique(shard.words, return_counts=True), strict=True):
            words[escape(shard.lexicon[word])] += int(uses)
    source = None
    if settings.recovery and words:
        source = TextVocabulary(
            Codes.learn(words, settings.vocabulary_words), settings.longest_function
        )
    if not (source or classes - {""} or (settings.contrast and len(reading["levels"]) > 1)):
        raise InputError(
            "there is nothing to learn: no labels, no source, and no two levels to contrast"
        )
    return EecsVocabulary(
        settings.design,
        reading["levels"][-1],
        reading["raw_registers"],
        sorted(classes - {""}),
        source,
    )


def _vocabulary(dataset: Dataset, plan: Plan) -> AnyVocabulary:
    if dataset.manifest.representation == GRAPHS:
        return _heads(dataset, plan)
    shards, settings = dataset.shards("train"), plan.settings
    if dataset.manifest.representation == COMPACT:
        return _words(dataset, plan)
    words = word_counts(shards)
    codes = _read_codes(plan.codes) if plan.codes else Codes.learn(words, settings.vocabulary_words)
    write_text(plan.folder / "codes", codes.format())
    write_text(plan.folder / "vocab", codes.vocabulary(words))
    return TextVocabulary(codes, settings.longest_function)


def check(dataset: Dataset, plan: Plan, ranks: int) -> None:
    manifest = dataset.manifest
    plan.settings.check(manifest.representation, ranks)
    refuse_if_foreign(plan.folder)
    if not manifest.complete:
        raise InputError(f"{dataset.folder} is unfinished; run `preprocess` again to finish it")
    if not manifest.shards["train"]:
        raise InputError(f"{dataset.folder} has no functions to train on")
    if plan.budget.patience and not manifest.shards["valid"]:
        raise InputError(f"early stopping needs validation projects, and {dataset.folder} has none")
    if plan.codes:
        _read_codes(plan.codes)
    if (plan.folder / CHECKPOINT).exists():
        earlier = Model.load(plan.folder)
        _refuse_changes(earlier.training, _description(dataset, plan), plan.folder)
    elif plan.start_from:
        earlier = Model.load(plan.start_from)
        if earlier.network.shape != plan.settings.shape:
            raise InputError(
                f"the model in {plan.start_from} has another shape: {earlier.network.shape}"
            )
    else:
        return
    other_operations = (
        isinstance(earlier.form, Pointing)
        and earlier.form.vocabulary.operations != manifest.operations
    )
    resumes = (plan.folder / CHECKPOINT).exists()
    other_level = earlier.level != manifest.level and (
        resumes or manifest.representation != COMPACT
    )
    if other_operations or other_level or earlier.representation != manifest.representation:
        raise InputError(
            f"the model is for {earlier.representation} at -O{earlier.level}, "
            f"and {dataset.folder} is not"
        )


def write_first_model(dataset: Dataset, plan: Plan) -> None:
    manifest, fingerprints = dataset.manifest, dataset.fingerprints("train")
    training = _description(dataset, plan)
    if plan.start_from:
        earlier = Model.load(plan.start_from)
        form = earlier.form
        if earlier.level != manifest.level and isinstance(form, Pointing):
            form = with_vocabulary(form, _words(dataset, plan))
        if isinstance(form, Embedding):
            torch.manual_seed(plan.settings.seed)
            form = with_heads(form, _heads(dataset, plan))
        fingerprints = np.union1d(fingerprints, load_fingerprints(plan.start_from))
        training["started_from"] = earlier.training
    else:
        torch.manual_seed(plan.settings.seed)
        form = stored.untrained(plan.settings.shape, _vocabulary(dataset, plan))
    model = Model(form, manifest.representation, manifest.level, manifest.llvm_version, training)
    model.save(plan.folder, fingerprints)
