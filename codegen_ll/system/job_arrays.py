"""Spreads the work of `preprocess` or `evaluate` over a SLURM job array."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import rmtree
from uuid import uuid4

from codegen_ll.system.slurm import Cluster, Needs, Resources
from codegen_ll.system.workers import JobArray

_GIGABYTES_PER_PROCESS = 2


def cluster_for(name: str, resources: Resources) -> Cluster:
    """A cluster whose logs go in a new subfolder of the working folder, which nodes must share."""
    folder = Path(f"codegen-ll-{name}-{uuid4().hex[:8]}")
    processes = 1 + (resources.cpus_per_task or 1)  # the workers, and their parent
    needs = Needs(1, 1, _GIGABYTES_PER_PROCESS * processes)
    return Cluster(folder, f"codegen-ll-{name}", resources, needs)


@contextmanager
def job_array(name: str, resources: Resources, parts: int) -> Iterator[JobArray]:
    """An executor whose work runs in `parts` jobs. Their logs are kept only after a failure."""
    cluster = cluster_for(name, resources)
    cluster.check(parts)
    cluster.folder.mkdir()
    try:
        yield JobArray(resources.cpus_per_task or 1, cluster.folder, cluster=cluster, parts=parts)
    finally:
        if not any(cluster.folder.iterdir()):
            cluster.folder.rmdir()
    rmtree(cluster.folder, ignore_errors=True)
