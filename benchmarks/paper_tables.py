"""Tables I and II of Guo & Moses, and what their other objectives add to translation.

    python benchmarks/paper_tables.py WORK --angha DIR [--csmith FILE] [--codenet DIR] [--slurm]

Each model is trained on one part of a set and tested on another. A second run goes on where the
first stopped. The stages may run on different machines: `train` needs only WORK's packs, and
`test` only its runs and test files.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zlib import crc32

from codegen_ll.preprocessing import sources
from codegen_ll.training.folder import records, state_of

PARTS = 32  # One is for validation, some are for the test, and the rest are for training.
TEST_PARTS = {"angha": 1, "csmith": 4, "codenet": 4}
LONGEST = 1024  # IR tokens. Cleaning halves them at most, so longer functions fail the filter.
DEFAULT_STEPS = {"medium": 2000, "paper": 500_000}
STAGES = ("data", "train", "test")
POLL_SECONDS = 10


@dataclass(frozen=True)
class Column:
    """One model."""

    table: str
    source: str = "angha"
    representation: str = "prefix"
    level: int = 0
    budget: float = 1.0
    """Its share of --steps or --minutes."""
    second_objective: str = ""
    """What takes half of its budget from C-to-IR translation."""


COLUMNS = {
    "original": Column("table I", representation="original"),
    "cleaned": Column("table I", representation="cleaned"),
    "prefix": Column("table I"),
    "prefix-global": Column("table I", representation="prefix-global"),
    "prefix-O1": Column("table I", level=1),
    "compact": Column("table I", representation="compact"),
    "csmith": Column("table II", source="csmith", budget=0.5),
    "codenet": Column("table II", source="codenet", budget=0.5),
    # A row with a second objective has the budget of `half`, and translates as much as `quarter`.
    "quarter": Column("objectives", budget=0.25),
    "half": Column("objectives", budget=0.5),
    "half-MLM": Column("objectives", budget=0.5, second_objective="mlm"),
    "half-DAE": Column("objectives", budget=0.5, second_objective="ae"),
    "half-back": Column("objectives", budget=0.5, second_objective="back"),
}
SECOND_OBJECTIVES = {
    "": [],
    "mlm": ["--mlm_steps=c,llvm", "--mlm-share=0.5"],
    "ae": ["--ae_steps=c,llvm", "--lambda_ae=1", "--mt_steps=c-llvm,c-llvm"],
    "back": ["--mt_steps=c-llvm,llvm-c"],
}
# The compact model's heads have a fixed width, which is not that of these presets.
FOR_COMPACT = {"medium": ["--preset=medium", "--heads=8"], "paper": ["--preset=gpu"]}


def size(column: Column, preset: str) -> list[str]:
    """The options of `train` that choose the model's size."""
    others = FOR_COMPACT if column.representation == "compact" else {}
    return others.get(preset, [f"--preset={preset}"])


def objectives(column: Column, preset: str) -> list[str]:
    """The options of `train` that choose what the model learns."""
    if column.representation == "compact" or (preset == "paper" and column.table != "objectives"):
        return []
    translation = ["--mlm_steps=", "--ae_steps=", "--mt_steps=c-llvm"]
    return translation + SECOND_OBJECTIVES[column.second_objective]


def split(source: Path, folder: Path, test_parts: int) -> None:
    """Writes a compile_commands.json for each part. A file's part depends on its name alone."""
    parts = ["test"] * test_parts + ["valid"] + ["train"] * (PARTS - test_parts - 1)
    entries = defaultdict(list)
    with sources.listed([source]) as files:
        if files.archives:
            sys.exit(f"unpack {source} first")
        for one in files:
            part = parts[crc32(one.file.path.name.encode()) % PARTS]
            path = os.path.relpath(one.file.path.resolve(), (folder / part).resolve())
            arguments = ["cc", *one.file.flags, path]
            entries[part].append({"directory": ".", "file": path, "arguments": arguments})
    if len(entries) < 3:
        sys.exit(f"{source} has too few files to split in {PARTS} parts")
    for part, listed in entries.items():
        (folder / part).mkdir(parents=True, exist_ok=True)
        (folder / part / "compile_commands.json").write_text(json.dumps(listed))


class Experiment:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.work = options, options.work
        self.preset = options.preset or ("paper" if options.slurm else "medium")
        self.steps = options.steps or DEFAULT_STEPS.get(self.preset, DEFAULT_STEPS["medium"])
        self.cluster = ["--slurm", *(f"--sbatch={one}" for one in options.sbatch)] * options.slurm
        self.names = [name for name in options.columns if getattr(options, COLUMNS[name].source)]

    def _command(self, *arguments: object) -> None:
        words = [sys.executable, "-m", "codegen_ll", *map(str, arguments)]
        one_thread = (
            {} if self.options.slurm or self.options.jobs == 1 else {"OMP_NUM_THREADS": "1"}
        )
        subprocess.run(words, check=True, stdout=sys.stderr, env=os.environ | one_thread)

    def _each(self, work: Callable[[str], None], names: Iterable[str]) -> None:
        with ThreadPoolExecutor(len(COLUMNS) if self.options.slurm else self.options.jobs) as pool:
            for done in [pool.submit(work, name) for name in names]:
                done.result()

    def _part(self, name: str, part: str) -> Path:
        return self.work / COLUMNS[name].source / part / "compile_commands.json"

    def _pack(self, name: str) -> Path:
        column = COLUMNS[name]
        return self.work / column.source / f"{column.representation}-O{column.level}.pack"

    def _run(self, name: str) -> Path:
        return self.work / "runs" / name

    def _report(self, name: str) -> Path:
        return self.work / f"{name}.json"

    def _build_pack(self, name: str) -> None:
        column, data = COLUMNS[name], self._pack(name).with_suffix("")
        parts = [self._part(name, "train"), self._part(name, "valid"), "--valid=valid"]
        recipe = [f"--representation={column.representation}", f"-O{column.level}"]
        recipe += [f"--longest={LONGEST}", "--keep-duplicates"]
        self._command("preprocess", *parts, "-o", data, *recipe, *(self.cluster or ["--jobs=1"]))
        self._command("pack", data, "-o", self._pack(name))

    def _train(self, name: str) -> None:
        column, run = COLUMNS[name], self._run(name)
        preset, minutes, device = self.preset, self.options.minutes, self.options.device
        budget = f"--max-steps={round(self.steps * column.budget)}"
        if minutes:
            budget = f"--minutes={minutes * column.budget}"
        flags = [*size(column, preset), budget, *objectives(column, preset)]
        flags += [f"--device={device}"] * bool(device)
        if self.options.slurm:
            flags += self.cluster + ["--gpus=1"] * (device != "cpu")
        elif self.options.jobs > 1:
            flags.append("--loaders=0")
        if state_of(run) == "stopped":
            self._command("train", self._pack(name), "-o", run, *flags)
        while state_of(run) not in ("stopped", "finished"):
            time.sleep(POLL_SECONDS)

    def _test(self, name: str) -> None:
        if state_of(self._run(name)) != "finished":
            print(f"{name} is left out, as its training has not finished", file=sys.stderr)
            return
        flags = ["--model", self._run(name), f"--beam={self.options.beam}", "--no-execution"]
        flags += ["--json", self._report(name), "--records", self.work / f"{name}.jsonl"]
        flags += self.cluster or ["--jobs=1", f"--device={self.options.device or 'cpu'}"]
        self._command("evaluate", self._part(name, "test"), *flags)

    def data(self) -> None:
        missing = {self._pack(name): name for name in self.names if not self._pack(name).exists()}
        for source in {COLUMNS[name].source for name in missing.values()}:
            split(getattr(self.options, source), self.work / source, TEST_PARTS[source])
        self._each(self._build_pack, missing.values())

    def train(self) -> None:
        self._each(self._train, self.names)

    def test(self) -> None:
        self._each(self._test, [name for name in self.names if not self._report(name).exists()])
        tables = defaultdict(list)
        for name in COLUMNS:
            if name in self.names and self._report(name).exists():
                report = json.loads(self._report(name).read_text())
                tables[COLUMNS[name].table].append(row(name, report, records(self._run(name))[-1]))
        for title, rows in tables.items():
            for cells in ([], [title, *HEADINGS], ["---"] * (1 + len(HEADINGS)), *rows):
                print(f"| {' | '.join(cells)} |" if cells else "")

    def run(self) -> None:
        for stage in STAGES:
            if stage in self.options.stages:
                getattr(self, stage)()


HEADINGS = (
    "steps", "functions", "exact", "exact, without duplicates", "compiles", "BLEU",
    "token accuracy in validation",
)  # fmt: skip


def _exact(figures: dict[str, Any]) -> str:
    if not figures["count"]:
        return ""
    return "{:.1f} ({:.1f} to {:.1f})".format(figures["exact"], *figures["exact_interval"])


def row(name: str, report: dict[str, Any], last_record: dict[str, Any]) -> list[str]:
    kept, unseen = report["paper_filter"], report["paper_filter_without_duplicates"]
    shares = kept["compiles"], kept["bleu"], last_record.get("valid_token_accuracy")
    cells = [name, f"{last_record['step']:,}", f"{kept['count']:,}", _exact(kept), _exact(unseen)]
    return cells + ["" if share is None else f"{share:.1f}" for share in shares]


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("work", type=Path)
    for source in TEST_PARTS:
        add(f"--{source}", type=Path, required=source == "angha")
    add("--columns", nargs="+", choices=COLUMNS, default=[*COLUMNS], help="in the order to run")
    add("--stages", nargs="+", choices=STAGES, default=STAGES)
    add("--preset", help="default: medium, or paper with --slurm")
    budget = parser.add_mutually_exclusive_group().add_argument
    budget("--steps", type=int, help=f"for a column of table I (default: {DEFAULT_STEPS})")
    budget("--minutes", type=float, help="in place of --steps")
    add("--beam", type=int, default=4)
    add("--device", choices=("cpu", "cuda"), help="default: train on a GPU if there is one")
    add("--jobs", type=int, default=1, help="columns at once, on a core each")
    add("--slurm", action="store_true", help="run all columns at once as jobs, and wait for them")
    add("--sbatch", action="append", default=[], metavar="NAME=VALUE", help="as for `train`")
    return parser.parse_args(arguments)


if __name__ == "__main__":
    Experiment(parse(sys.argv[1:])).run()
