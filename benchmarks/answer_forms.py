"""Sends the `ir` of every pair back to be scored, in each form that models answer in.

codegen-ll pairs SOURCE... --keep-repeats -o pairs.jsonl [-O1]
python benchmarks/answer_forms.py pairs.jsonl [-O1]

Every answer must be exact. The exit status is 1 if one is not.
"""

import argparse
import json
import re
import sys
from pathlib import Path

from codegen_ll.evaluation import score
from codegen_ll.levels import Level, level_named

_POINTER = re.compile(r'("[^"]*")|(?<![-\w$.%@!])ptr\b(?![-$.:])( addrspace\(\d+\))?')


def lone(ir: str, name: str) -> str:
    """The function alone, still naming attribute groups and metadata that are now gone."""
    definitions = re.findall(r"^define .*?^}$", ir, re.MULTILINE | re.DOTALL)
    return next((one for one in definitions if f"@{name}(" in one.split("\n")[0]), definitions[-1])


def typed(ir: str) -> str:
    return _POINTER.sub(lambda found: found[1] or f"i8{found[2] or ''}*", ir)


def forms(pair: dict) -> dict[str, str]:
    module, function = pair["ir"], lone(pair["ir"], pair["name"])
    return {
        "module": module,
        "lone function": function,
        "module with typed pointers, in a fence": f"```llvm\n{typed(module)}```",
        "lone function with typed pointers, among prose": (
            f"To define @{pair['name']}(), I declare what it calls.\n\n{typed(function)}\n\n"
            "Here, `define` begins the function, and { ... } is its body."
        ),
        "lone function, in a fence after the C": (
            f"The C is:\n```c\n{pair['c']}\n```\nIn IR:\n```\n{function}\n```\nI hope this helps!"
        ),
    }


def failure(pair: dict, level: Level) -> str:
    for form, answer in forms(pair).items():
        options = {"name": pair["name"], "flags": pair["flags"], "executes": False}
        if not (result := score(pair["c"], answer, level, **options)).exact:
            return f"{pair['id']}: {form}: {result.problem}"
    return ""


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("-O", dest="level", type=level_named, default=0)
    options = parser.parse_args(arguments)
    total = failed = 0
    with options.pairs.open() as lines:
        for pair in map(json.loads, lines):
            total += 1
            if problem := failure(pair, options.level):
                failed += 1
                print(problem, flush=True)
    print(f"{total - failed} of {total} functions are exact in every form")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
