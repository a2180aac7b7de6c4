"""Trains a run on this machine."""

from functools import partial

from codegen_ll.data import packing
from codegen_ll.training.launch import in_processes
from codegen_ll.training.planning import Run


def train_this_rank(run: Run) -> bool:
    """Trains in this process: alone, or as the rank that torchrun's variables make it."""
    from codegen_ll.training import ranks
    from codegen_ll.training.run import train_rank

    with packing.opened(run.data) as dataset, ranks.joined(run.device) as joined:
        return train_rank(dataset, run.plan(dataset.manifest), joined)


def train(run: Run) -> bool:
    """Trains, or resumes. Returns False if a signal stopped the run, which is then saved."""
    if run.processes > 1:
        return in_processes(partial(train_this_rank, run), run.processes)
    return train_this_rank(run)
