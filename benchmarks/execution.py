"""Measures the execution check itself: what it can run, its false alarms, and what it catches.

python benchmarks/execution.py SOURCE [--files N]
"""

import argparse
import random
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from sets import sample

from codegen_ll import native
from codegen_ll.evaluation.judging import INPUTS
from codegen_ll.preprocessing.sources import SourceFile
from codegen_ll.representations.text import Text
from codegen_ll.system.workers import Failure, in_order

# Equivalence is undecidable, so a fault counts as changing behaviour if this many inputs show it.
LONG_CAMPAIGN = 20 * INPUTS
FAULTY_SHARE = 0.2
# Without these, glibc's headers give -O1 other macros, and so another program.
SAME_HEADERS = ["-U__OPTIMIZE__", "-D__NO_INLINE__"]
SWAPS = [
    ("add", "sub"), ("mul", "add"), ("and", "or"), ("xor", "or"), ("shl", "lshr"), ("ashr", "lshr"),
    ("sdiv", "udiv"), ("srem", "urem"), ("sext", "zext"), ("eq", "ne"), ("slt", "sle"),
    ("slt", "ult"), ("sgt", "sge"), ("ugt", "uge"), ("ult", "ule"), ("fadd", "fsub"),
    ("fmul", "fdiv"),
]  # fmt: skip


def faults(line: str) -> list[str]:
    """Another operator, another constant or field, swapped targets, or a lost store or call."""
    pairs = SWAPS + [pair[::-1] for pair in SWAPS]
    changed = [line.replace(f" {old} ", f" {new} ", 1) for old, new in pairs]
    if " = alloca" not in line:
        changed.append(
            re.sub(
                r" (-?\d+)(?=(, align \d+|\)|, ptr .*)?$)(?<!align \d)(?<!align \d\d)",
                lambda at: f" {int(at[1]) + 1}",
                line,
                count=1,
            )
        )
    changed.append(re.sub(r"(label %\d+), (label %\d+)", r"\2, \1", line))
    if line.startswith(("  store", "  call")):
        changed.append("")
    return [one for one in changed if one != line]


def plant(function: native.Function, chance: random.Random) -> native.Body | None:
    lines = function.reference().splitlines()
    options = [
        (at, fault)
        for at, line in enumerate(lines)
        if line.startswith("  ")
        for fault in faults(line)
    ]
    for at, fault in chance.sample(options, min(len(options), 5)):
        tokens = native.lex_ir("\n".join([*lines[:at], fault, *lines[at + 1 :]]))
        body = Text("original").decode(function, [(0, text.encode()) for _, text in tokens])
        if not function.build_and_verify(body)[1]:
            return body
    return None


def module_of(file: native.CFile, level: int) -> str:
    unit = native.compile_c(file, level)
    for function in unit.functions:
        function.mark_as_clangs()
    return unit.finish()[0]


def measure(source: SourceFile) -> tuple[Counter[str], list[str]]:
    counts, alarms, chance = Counter[str](), [], random.Random(source.name)
    file = replace(source.file, flags=[*source.file.flags, *SAME_HEADERS])
    units = [native.compile_c(file, level) for level in (0, 1)]
    modules = [module_of(file, level) for level in (0, 1)]
    for body_level, level in ((0, 0), (1, 0), (1, 1)):
        bodies = native.ForeignModule(units[level], modules[body_level])
        pairing = f"-O{body_level} bodies judged at -O{level}"
        for function in units[level].functions:
            if not function.in_main_file:
                continue
            compared, difference = function.try_out(bodies, INPUTS)
            counts["functions"] += body_level == level == 0
            counts[f"{pairing}: run"] += compared > 0
            counts[f"{pairing}: rejected"] += bool(compared and difference)
            if compared and difference:
                alarms.append(f"{source.name}: {function.name}: {pairing}: {difference}")
    for function in units[0].functions:
        if not function.in_main_file or chance.random() >= FAULTY_SHARE:
            continue
        faulty = plant(function, chance)
        compared, difference = function.try_out(faulty, INPUTS) if faulty else (0, "")
        if faulty and compared:
            counts["faults planted"] += 1
            counts["faults caught"] += bool(difference)
            counts["faults that change behaviour"] += bool(
                difference or function.try_out(faulty, LONG_CAMPAIGN)[1]
            )
    return counts, alarms


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--files", type=int, help="a random sample of this many")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    totals = Counter[str]()
    files = sample(arguments.source, arguments.files)
    for source, outcome in zip(files, in_order(measure, files, arguments.jobs, 600), strict=True):
        if isinstance(outcome, Failure):
            print(source.name, outcome)
            totals["files that failed"] += 1
            continue
        totals.update(outcome[0])
        print(*outcome[1], sep="\n", end="\n" if outcome[1] else "")
    for name, count in totals.items():
        print(f"{name}: {count}")
