"""Tables I and II of Guo & Moses at a small budget, and what MLM and DAE add at equal compute.

    python benchmarks/paper_tables.py WORK --trees TREES --angha DIR --codenet DIR --csmith FILE

Each step is a `codegen-ll` command, and a second run goes on where the first stopped.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from sets import sample

PROJECTS = ("git", "libgit2", "freetype", "mbedtls")
LONGEST = 256
TRANSLATION_ONLY = {"--mlm_steps": "", "--ae_steps": "", "--mt_steps": "c-llvm"}
COLUMNS = {
    "original": ("original", 0, TRANSLATION_ONLY),
    "cleaned": ("cleaned", 0, TRANSLATION_ONLY),
    "prefix": ("prefix", 0, TRANSLATION_ONLY),
    "prefix-global": ("prefix-global", 0, TRANSLATION_ONLY),
    "prefix, -O1": ("prefix", 1, TRANSLATION_ONLY),
    "compact": ("compact", 0, {}),
}
ABLATIONS = {
    "prefix": COLUMNS["prefix"],
    "with MLM": ("prefix", 0, TRANSLATION_ONLY | {"--mlm_steps": "c,llvm"}),
    "with DAE": ("prefix", 0, TRANSLATION_ONLY | {"--ae_steps": "c,llvm"}),
    "all stages": ("prefix", 0, {}),
}
ROWS = {
    "token_accuracy": "token accuracy",
    "exact": "exact",
    "bleu": "BLEU",
    "compiles": "compiles",
}


def command(*arguments: object) -> None:
    subprocess.run(
        [sys.executable, "-m", "codegen_ll", *map(str, arguments)], check=True, stdout=sys.stderr
    )


def trained(name: str, options: argparse.Namespace) -> Path:
    representation, level, objectives = (COLUMNS | ABLATIONS)[name]
    data, run = options.work / f"data-{representation}-O{level}", options.work / name
    sources = [options.trees / project / "compile_commands.json" for project in PROJECTS]
    recipe = ["--representation", representation, f"-O{level}", "--longest", LONGEST]
    command("preprocess", *sources, "-o", data, *recipe, "--jobs", options.jobs)
    flags = [word for pair in objectives.items() for word in pair]
    command("train", data, "-o", run, "--preset", "small", "--max-steps", options.steps, *flags)
    return run


def scores(name: str, source: Path, options: argparse.Namespace) -> dict:
    path = options.work / f"{name} on {source.stem}.json"
    if not path.exists():
        run = trained(name, options)
        command(
            "evaluate",
            source,
            "--model",
            run,
            "--beam",
            1,
            "--no-execution",
            "--token-accuracy",
            "--jobs",
            options.jobs,
            "--json",
            path,
        )
    return json.loads(path.read_text())


def sampled(source: Path, folder: Path, count: int) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for one in sample(source, count):
        shutil.copy(one.file.path, folder)
    return folder


def print_table(title: str, columns: dict[str, dict]) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n|{' --- |' * (len(columns) + 1)}")
    for key, name in ({"count": "functions"} | ROWS).items():
        print(
            f"| {name} | {' | '.join(str(figures[key]) for figures in columns.values())} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    for name in ("trees", "angha", "codenet", "csmith"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--files", type=int, default=400, help="of AnghaBench and of CodeNet")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    angha = sampled(options.angha, options.work / "angha", options.files)
    for title, names in (("table I", COLUMNS), ("objectives", ABLATIONS)):
        print_table(title, {name: scores(name, angha, options)["paper_filter"] for name in names})
    others = {
        "CSmith": options.csmith,
        "CodeNet": sampled(options.codenet, options.work / "codenet", options.files),
    }
    print_table(
        "table II",
        {
            f"{name}, {title}": scores(name, source, options)["all"]
            for name in ("prefix", "compact")
            for title, source in others.items()
        },
    )
