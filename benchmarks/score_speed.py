"""Times `score`, with execution, on the short functions of a file that `pairs` wrote.

python benchmarks/score_speed.py PAIRS.jsonl [-O1] [--count N]

The time is CPU time, of this process and of the one that judges the answers.
"""

import argparse
import ctypes
import json
import random
import re
import statistics
import time
from collections import defaultdict
from pathlib import Path

from codegen_ll import native
from codegen_ll.evaluation import score
from codegen_ll.evaluation.metrics import SHORT
from codegen_ll.evaluation.sandbox import alone_file


def clocks() -> list[int]:
    """The CPU clocks of this process and of its children, which count ended threads too."""
    found = [time.CLOCK_PROCESS_CPUTIME_ID]
    for children in Path("/proc/self/task").glob("*/children"):
        for child in children.read_text().split():
            clock = ctypes.c_int()
            ctypes.CDLL(None).clock_getcpuclockid(int(child), ctypes.byref(clock))
            found.append(clock.value)
    return found


def answers(ir: str) -> dict[str, str]:
    """The second is the most work: it runs on every input, and goes through the code generator."""
    return {
        "exact": ir,
        "not exact, but behaves": re.sub(
            r"(?m)^(  ret )", r"  %extra = add i8 0, 0\n\1", ir, count=1
        ),
        "does not parse": ir.replace("  ret ", "  return "),
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("-O", dest="level", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    options = parser.parse_args(arguments)
    pairs = [*map(json.loads, options.pairs.read_bytes().splitlines())]
    random.Random(0).shuffle(pairs)
    score("void f(void) {}", "")  # This starts the process.
    watched, times = clocks(), defaultdict(list)
    for pair in pairs:
        unit = native.compile_c(alone_file(pair["c"], pair["flags"].split()), options.level)
        if native.length_of(unit.functions[-1]) > SHORT or "  ret " not in pair["ir"]:
            continue
        for kind, answer in answers(pair["ir"]).items():
            before = sum(map(time.clock_gettime, watched))
            result = score(pair["c"], answer, options.level, name=pair["name"], flags=pair["flags"])
            times[kind].append(1000 * (sum(map(time.clock_gettime, watched)) - before))
            assert result.exact == (kind == "exact"), result
        if len(times["exact"]) == options.count:
            break
    print("| answer | functions | median, ms | 90th percentile, ms |\n| --- | --- | --- | --- |")
    for kind, taken in times.items():
        slow = sorted(taken)[len(taken) * 9 // 10]
        print(f"| {kind} | {len(taken)} | {statistics.median(taken):.1f} | {slow:.1f} |")


if __name__ == "__main__":
    main()
