"""Counts who wrote the functions of a build. Each call of `cc` appends a line of JSON."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from codegen_ll.levels import counts_by_level
from codegen_ll.system.files import reading


@dataclass
class Tally:
    files: list[str] = field(default_factory=list)
    model: int = 0
    clang: int = 0
    levels: Counter[str] = field(default_factory=Counter)
    """The model's functions at each level."""
    clangs: list[str] = field(default_factory=list)
    """The names of the functions that Clang wrote."""

    def append_to(self, path: Path) -> None:
        with path.open("a") as lines:
            lines.write(json.dumps(vars(self)) + "\n")


def total(path: Path) -> str:
    lines = path.read_bytes().splitlines()
    with reading(str(path)):
        records = [*map(json.loads, lines)]
        model, clang = (sum(record[author] for record in records) for author in ("model", "clang"))
        levels = sum((Counter(record.get("levels")) for record in records), Counter[str]())
    by_level = f": {counts_by_level(levels)}" * bool(levels.keys() - {"-O0"})
    share = 100 * model / max(model + clang, 1)
    return (
        f"the model wrote {model} of {model + clang} functions ({share:.1f}%){by_level}; "
        f"Clang wrote {clang}"
    )
