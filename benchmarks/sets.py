"""The public evaluation sets, as SOURCEs.

Run it to cut the functions of the small AnghaBench set out of Jotai's drivers:

    python benchmarks/sets.py jotai-benchmarks/benchmarks/anghaLeaves angha-small
"""

import random
import re
import sys
from pathlib import Path

from codegen_ll.preprocessing import sources


def sample(source: Path, count: int | None) -> list[sources.SourceFile]:
    """The same files each time; all of them if `count` is None."""
    with sources.listed([source]) as files:
        return random.Random(0).sample(files, min(count or len(files), len(files)))


if __name__ == "__main__":
    drivers, output = map(Path, sys.argv[1:])
    output.mkdir(parents=True, exist_ok=True)
    for driver in drivers.glob("*.c"):
        (output / driver.name).write_bytes(re.split(rb"// -+ //", driver.read_bytes())[1])
