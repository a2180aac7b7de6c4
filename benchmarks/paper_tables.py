"""Tables I and II of Guo & Moses, and what their pretraining objectives add.

    python benchmarks/paper_tables.py WORK --angha DIR [--csmith FILE] [--codenet DIR]

Each model is trained on one part of a set and tested on another. A second run goes on where the
first stopped.
"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from zlib import crc32

from codegen_ll.preprocessing import sources

PARTS = 32  # One is for the test, one for validation, and the rest are for training.
LONGEST = 768  # IR tokens. Longer functions seldom fit the paper's 512 once they are cleaned.
TRANSLATION_ONLY = {"--mlm_steps": "", "--ae_steps": "", "--mt_steps": "c-llvm"}
# The representation, the level and the objectives of each column.
COLUMNS = {
    "original": ("original", 0, TRANSLATION_ONLY),
    "cleaned": ("cleaned", 0, TRANSLATION_ONLY),
    "prefix": ("prefix", 0, TRANSLATION_ONLY),
    "prefix-global": ("prefix-global", 0, TRANSLATION_ONLY),
    "prefix-O1": ("prefix", 1, TRANSLATION_ONLY),
    "compact": ("compact", 0, {}),
    "prefix+MLM": ("prefix", 0, TRANSLATION_ONLY | {"--mlm_steps": "c,llvm"}),
    "prefix+DAE": ("prefix", 0, TRANSLATION_ONLY | {"--ae_steps": "c,llvm"}),
}


def command(*arguments: object) -> None:
    words = [sys.executable, "-m", "codegen_ll", *map(str, arguments)]
    subprocess.run(words, check=True, stdout=sys.stderr)


def split(source: Path, folder: Path) -> dict[str, Path]:
    """Writes a compile_commands.json for each part. A file's part depends on its name alone."""
    entries = defaultdict(list)
    with sources.listed([source]) as files:
        for one in files:
            part = {0: "test", 1: "valid"}.get(crc32(one.file.path.name.encode()) % PARTS, "train")
            path = str(one.file.path.resolve())
            arguments = ["cc", *one.file.flags, path]
            entries[part].append({"directory": ".", "file": path, "arguments": arguments})
    if len(entries) < 3:
        sys.exit(f"{source} has too few files to split in {PARTS} parts")
    databases = {part: folder / part / "compile_commands.json" for part in entries}
    for part, database in databases.items():
        database.parent.mkdir(parents=True, exist_ok=True)
        database.write_text(json.dumps(entries[part]))
    return databases


def scores(column: str, parts: dict[str, Path], work: Path, options: argparse.Namespace) -> dict:
    representation, level, objectives = COLUMNS[column]
    data, run, path = (
        work / f"{representation}-O{level}",
        work / f"run-{column}",
        work / f"{column}.json",
    )
    if not path.exists():
        recipe = ["--representation", representation, f"-O{level}", "--longest", LONGEST]
        command(
            "preprocess", parts["train"], parts["valid"], "--valid", "valid", "-o", data, *recipe
        )
        flags = [word for pair in objectives.items() for word in pair]
        command(
            "train",
            data,
            "-o",
            run,
            "--preset",
            options.preset,
            "--max-steps",
            options.steps,
            *flags,
        )
        measures = ["--no-execution", "--token-accuracy", "--json", path]
        command("evaluate", parts["test"], "--model", run, "--beam", options.beam, *measures)
    return json.loads(path.read_text())


def print_table(title: str, reports: dict[str, dict]) -> None:
    print(
        f"\n| {title} | functions | exact | 95% interval | short, without training duplicates",
        end="",
    )
    print(f" | compiles | BLEU | token accuracy |\n|{' --- |' * 8}")
    for column, report in reports.items():
        row, unseen = report["paper_filter"], report["without_duplicates"]["short"]
        interval = " to ".join(map(str, row["exact_interval"] or ()))
        cells = [column, row["count"], row["exact"], interval, unseen["exact"]]
        cells += [row["compiles"], row["bleu"], row["token_accuracy"]]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    for name in ("angha", "csmith", "codenet"):
        parser.add_argument(f"--{name}", type=Path, required=name == "angha")
    parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=[*COLUMNS])
    parser.add_argument("--preset", default="small")
    parser.add_argument("--steps", type=int, default=14_000)
    parser.add_argument("--beam", type=int, default=4)
    options = parser.parse_args()
    for name in ("angha", "csmith", "codenet"):
        if source := getattr(options, name):
            work = options.work / name
            parts, columns = split(source, work), options.columns if name == "angha" else ["prefix"]
            print_table(name, {column: scores(column, parts, work, options) for column in columns})
