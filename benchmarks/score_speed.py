"""Times `score`, with execution, on the short functions of a file that `pairs` wrote.

python benchmarks/score_speed.py PAIRS.jsonl [-O1] [--count N]

The time is CPU time, of this process and of the one that judges the answers.
"""

import argparse
import ctypes
import json
import random
import statistics
import time
from itertools import islice
from pathlib import Path

from codegen_ll import native
from codegen_ll.evaluation import score
from codegen_ll.evaluation.metrics import SHORT
from codegen_ll.evaluation.sandbox import alone_file
from codegen_ll.levels import Level, level_named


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
    """Four kinds of answer. The second costs most: it is run on every input, and compiled."""

    def before_ret(instruction: str) -> str:
        return ir.replace("\n  ret ", f"\n  {instruction}\n  ret ", 1)

    return {
        "exact": ir,
        "not exact, but behaves": before_ret("%extra = add i8 0, 0"),
        "compiles, but does not behave": before_ret("call void @extra()") + "declare void @extra()",
        "does not parse": before_ret("nonsense"),
    }


def is_short(pair: dict, level: Level) -> bool:
    unit = native.compile_c(alone_file(pair["c"], pair["flags"].split()), level)
    return native.length_of(unit.functions[-1]) <= SHORT and "\n  ret " in pair["ir"]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("-O", dest="level", type=level_named, default=0)
    parser.add_argument("--count", type=int, default=300)
    options = parser.parse_args(arguments)
    lines = options.pairs.read_bytes().splitlines()
    random.Random(0).shuffle(lines)
    short = (pair for pair in map(json.loads, lines) if is_short(pair, options.level))
    pairs = [*islice(short, options.count)]
    score("void f(void) {}", "")  # This starts the process.
    watched = clocks()

    def milliseconds(pair: dict, kind: str) -> float:
        answer = answers(pair["ir"])[kind]
        before = sum(map(time.clock_gettime, watched))
        result = score(pair["c"], answer, options.level, name=pair["name"], flags=pair["flags"])
        taken = sum(map(time.clock_gettime, watched)) - before
        assert result.exact == (kind == "exact"), result
        return 1000 * taken

    print("| answer | functions | median ms, a new C | the same C again |\n" + "| --- " * 4 + "|")
    for kind in answers(""):
        times = [(milliseconds(pair, kind), milliseconds(pair, kind)) for pair in pairs]
        first, again = map(statistics.median, zip(*times, strict=True))
        print(f"| {kind} | {len(pairs)} | {first:.1f} | {again:.1f} |")


if __name__ == "__main__":
    main()
