"""Trains in legs. Each leg has new functions, selected by the model of the leg before it."""

from collections.abc import Iterator
from dataclasses import replace

from codegen_ll.data.shards import Dataset
from codegen_ll.models.folder import Description
from codegen_ll.preprocessing.drills import Drills, Mix
from codegen_ll.representations import COMPACT
from codegen_ll.system.errors import InputError
from codegen_ll.system.guard import check_folder
from codegen_ll.training import folder as run_folder
from codegen_ll.training.planning import Run


def write_data(drills: Drills, run: Run, mix: Mix, leg: int = 1) -> Dataset:
    """Writes the run's data set. Its starting model selects the functions, if it has the level."""
    manifest = drills.base.manifest
    plan = run.plan(manifest)
    model = None
    if plan.start_from:
        stored = Description.load(plan.start_from)
        if stored.representation != COMPACT:
            raise InputError(f"the model in {plan.start_from} is for {stored.representation}")
        if stored.level == manifest.level:
            model = plan.start_from
    return drills.write(run.data, mix, f"{plan.settings.seed} {leg}", model, run.device)


def unfinished_legs(drills: Drills, run: Run, mix: Mix, legs: int) -> Iterator[tuple[Run, Dataset]]:
    """Yields each leg once its data set is written. The caller trains it before the next is made.

    Leg N is a run in `run.folder/legN`, with `run`'s settings and budget.
    """
    check_folder(run.folder, "a run of `drill`", run_folder.is_run(run.folder / "leg1"))
    start_from = run.start_from
    for number in range(1, legs + 1):
        folder = run.folder / f"leg{number}"
        leg = replace(run, folder=folder, data=folder / run_folder.DATA, start_from=start_from)
        if run_folder.state_of(folder) != "finished":
            with run_folder.locked(folder):
                dataset = write_data(drills, leg, mix, number)
            yield leg, dataset
        start_from = folder
