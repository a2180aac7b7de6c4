"""Fine-tunes a model on a user's own code, and tells whether that helped."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from codegen_ll.data.shards import Dataset
from codegen_ll.models.folder import load_fingerprints
from codegen_ll.preprocessing.corpus import build_dataset
from codegen_ll.preprocessing.extraction import Recipe
from codegen_ll.system.workers import Executor
from codegen_ll.training import folder as run_folder
from codegen_ll.training.planning import Run

_HOLD_OUT_EVERY = 10


def _was_scored_first(folder: Path) -> bool:
    return any(record["step"] == 0 for record in run_folder.records(folder))


def build_data(
    sources: Sequence[Path],
    folder: Path,
    recipe: Recipe,
    executor: Executor,
    *,
    flags: Sequence[str] = (),
    held_out: Collection[str] | None = None,
) -> Dataset:
    """Builds the data set of the run in `folder`.

    Unless `held_out` names projects, a tenth of every project's functions is held out: the user
    wants to know how the model will do on more code of the same kind.
    """
    saved = [run for run in run_folder.runs_in(folder) if (run / run_folder.CHECKPOINT).exists()]
    # A run of version 1 held out whole projects, and keeps that split when it is resumed.
    by_project = held_out is not None or not all(map(_was_scored_first, saved))
    with run_folder.locked(folder):
        return build_dataset(
            sources,
            folder / run_folder.DATA,
            recipe if by_project else replace(recipe, hold_out_every=_HOLD_OUT_EVERY),
            executor,
            flags=flags,
            held_out=held_out if by_project else (),
        )


class Comparison(NamedTuple):
    """A run's first and last validation, as records of its log."""

    before: dict[str, Any]
    after: dict[str, Any]
    seen_before: int
    """How many of the held-out functions the starting model was trained on."""


def compare(run: Run) -> Comparison | None:
    """Compares a run's first and last validation, if it has `validates_first`.

    Returns None if nothing was held out.
    """
    scored = [record for record in run_folder.records(run.folder) if "valid_loss" in record]
    if not scored or scored[0]["step"]:
        return None
    before = [record for record in scored if not record["step"]][-1]
    # The run's fingerprints cover its own training split and the starting model's. So a held-out
    # function among them was seen by the starting model.
    seen = np.isin(Dataset.open(run.data).fingerprints("valid"), load_fingerprints(run.folder))
    return Comparison(before, scored[-1], int(seen.sum()))
