"""How many cores this process may keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _quotas() -> Iterator[int]:
    """The CPU quota, in cores, of this process's cgroup and of each ancestor (see cgroups(7))."""
    for line in _MEMBERSHIP.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers:
            root, files = _CGROUPS, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            root, files = _CGROUPS / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = Path(name.lstrip("/"))
        for folder in (group, *group.parents):
            with suppress(OSError):
                quota, period = " ".join((root / folder / one).read_text() for one in files).split()
                if quota not in ("max", "-1"):
                    yield math.ceil(int(quota) / int(period))


@cache
def usable_cores() -> int:
    """The least of the affinity mask and any cgroup quota, which is how containers are limited."""
    limits = [len(os.sched_getaffinity(0))]
    with suppress(OSError):
        limits += _quotas()
    return min(limits)
