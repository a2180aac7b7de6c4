"""Sends the `ir` of every pair back to `evaluate` in each form that models answer in.

python benchmarks/answer_forms.py SOURCE... [-O1] [--jobs N]

Every answer must be exact. The exit status is 1 if one is not.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from codegen_ll.evaluation import Evaluator, score

_POINTER = re.compile(r'("[^"]*")|(?<![-\w$.%@!])ptr\b(?![-$.:])( addrspace\(\d+\))?')
_MOST_SHOWN = 10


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


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("-O", dest="level", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args(arguments)
    with TemporaryDirectory() as folder:
        pairs_file, answers_file = Path(folder, "pairs.jsonl"), Path(folder, "answers.jsonl")
        command = [sys.executable, "-m", "codegen_ll", "pairs", *options.sources, "--keep-repeats"]
        command += [f"-O{options.level}", "--jobs", str(options.jobs), "-o", str(pairs_file)]
        subprocess.run(command, check=True)
        pairs = {pair["id"]: pair for pair in map(json.loads, pairs_file.read_bytes().splitlines())}
        with answers_file.open("w") as answers:
            for key, pair in pairs.items():
                for answer in forms(pair).values():
                    print(json.dumps({"id": key, "answer": answer}), file=answers)
        evaluator = Evaluator(candidates=answers_file, level=options.level, executes=False)
        evaluation = evaluator.evaluate(options.sources, jobs=options.jobs, for_page=False)
    missed = [
        one for one in evaluation.scores if not one.samples or one.samples.exact < one.samples.given
    ]
    for one in missed[:_MOST_SHOWN]:
        print(f"{one.file}:{one.line}: {one.name}" + ": it has no pair" * (one.id not in pairs))
        pair = pairs.get(one.id)
        for form, answer in forms(pair).items() if pair else ():
            result = score(pair["c"], answer, options.level, name=one.name, flags=pair["flags"])
            if not result.exact:
                print(f"  {form}: {result.problem}")
                break
    print(*evaluation.notes, sep="\n")
    total = len(evaluation.scores)
    print(f"{total - len(missed)} of {total} functions are exact in every form")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
