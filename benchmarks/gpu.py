"""Runs every check and benchmark of the CUDA paths, and prints a table for docs/results.md.

    python benchmarks/gpu.py

It generates its own data. Rows that are not reached within `--minutes` are marked as not run. The
exit status is 1 if a row failed or was not reached. `--device cpu --tiny` tries the script itself
out, and shows nothing about a GPU.
"""

import os
import re
import signal
import subprocess
import sys
import time
import traceback
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import peers
import torch

from codegen_ll import native
from codegen_ll.data.shards import Dataset
from codegen_ll.models.stored import Model
from codegen_ll.preprocessing import generator
from codegen_ll.preprocessing.corpus import build_dataset
from codegen_ll.preprocessing.extraction import Recipe
from codegen_ll.preprocessing.graph_extraction import Reading
from codegen_ll.runtime.devices import device_named
from codegen_ll.system.cores import usable_cores
from codegen_ll.system.errors import InputError
from codegen_ll.system.workers import Executor
from codegen_ll.training import jobs, start
from codegen_ll.training.folder import locked, records
from codegen_ll.training.planning import Run
from codegen_ll.training.ranks import Ranks
from codegen_ll.training.regime import regime_of
from codegen_ll.training.trainer import Trainer
from codegen_ll.translation import Translator

FAMILIES = ("compact", "prefix", "graphs")
SMALL = {"width": 64, "layers": 1, "tokens_per_batch": 1024, "batches_per_step": 2}


class NotApplicable(Exception):
    """This machine cannot run the row. The message says why."""


def require(holds: bool, measured: str) -> str:
    if not holds:
        raise AssertionError(measured)
    return measured


class Suite:
    """Each public method is a row of the table, and returns what it measured."""

    def __init__(self, folder: Path, device: str, tiny: bool, deadline: float) -> None:
        self.folder, self.device, self.deadline, self.runs = folder, device, deadline, 0
        self.tiny, self.steps = tiny, 4 if tiny else 30
        self.sources = generator.generate(folder / "sources", 25 if tiny else 4000)
        self.files = sorted(self.sources.glob("*.c"))
        for kind in FAMILIES:
            reading = Reading("functions", ["0", "2"]) if kind == "graphs" else None
            recipe = Recipe(kind, 0, 120, reading=reading, hold_out_every=4 if tiny else 20)
            files = self.files if kind == "compact" else self.files[:20]
            build_dataset(files, folder / kind, recipe, Executor(usable_cores()), held_out=())

    def _needs_gpu(self) -> None:
        if self.device != "cuda":
            raise NotApplicable("needs a GPU")

    def _run(self, kind: str = "compact", **options: Any) -> Run:
        self.runs += 1
        usual = {"changes": SMALL, "max_steps": self.steps, "device": self.device}
        return Run(self.folder / kind, self.folder / f"run{self.runs}", **usual | options)

    def _loss(self, run: Run) -> float:
        require(jobs.train(run), "the run stopped")
        return records(run.folder)[-1]["valid_loss"]

    def _same_loss(self, run: Run, other: Run) -> str:
        ours, theirs = self._loss(run), self._loss(other)
        return require(abs(ours / theirs - 1) < 0.02, f"loss {ours:.4f} against {theirs:.4f}")

    @contextmanager
    def _trainer(self, run: Run) -> Iterator[Trainer]:
        """A trainer that has taken its first steps, in which kernels are chosen or compiled."""
        dataset = Dataset.open(run.data)
        plan = run.plan(dataset.manifest)
        with locked(run.folder):
            start.write_first_model(dataset, plan)
        model: Model[Any, Any] = Model.load(run.folder)
        curriculum, _ = regime_of(model.representation).curricula(model, dataset, plan)
        trainer = Trainer(model.network, curriculum, plan, Ranks(torch.device(self.device)))
        with closing(trainer.loader):
            self._speed(trainer, 3)
            yield trainer

    def _speed(self, trainer: Trainer, steps: int) -> float:
        trainer.tokens, began = 0, time.monotonic()
        for _ in range(steps):
            trainer.step(0.5)
        trainer.finish_steps()
        return trainer.tokens / (time.monotonic() - began)

    def _script(self, name: str, *arguments: object) -> str:
        self._needs_gpu()
        command = [sys.executable, Path(__file__).with_name(name), *map(str, arguments)]
        left = self.deadline - time.monotonic()
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=left)
        return "; ".join(done.stdout.splitlines())

    def learns_as_on_a_cpu(self, kind: str) -> str:
        options = {"precision": "fp32", "loaders": 1}
        return self._same_loss(self._run(kind, **options), self._run(kind, device="cpu", **options))

    def learns_in(self, precision: str) -> str:
        run = self._run(precision=precision, validates_first=True)
        after, before = self._loss(run), records(run.folder)[0]["valid_loss"]
        return require(after < before, f"loss from {before:.3f} to {after:.3f}")

    def never_waits(self, kind: str) -> str:
        self._needs_gpu()
        with self._trainer(self._run(kind)) as trainer:
            torch.cuda.set_sync_debug_mode("error")
            try:
                self._speed(trainer, self.steps)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return f"no blocking call in {self.steps} steps"

    def resumes(self) -> str:
        run, step = self._run(precision="fp32"), Trainer.step

        def interrupted(trainer: Trainer, used: float) -> None:
            if trainer.steps == 1:
                os.kill(os.getpid(), signal.SIGTERM)
            step(trainer, used)

        with patch.object(Trainer, "step", interrupted):
            require(not jobs.train(run), "the signal was missed")
        return self._same_loss(run, self._run(precision="fp32"))

    def survives_lack_of_memory(self) -> str:
        self._needs_gpu()
        run = self._run(preset="gpu", changes={"longest_function": 1024})
        torch.cuda.reset_peak_memory_stats()
        with self._trainer(run):
            peak = torch.cuda.max_memory_allocated()
        torch.cuda.empty_cache()
        torch.cuda.set_per_process_memory_fraction(0.6 * peak / torch.cuda.mem_get_info()[1])
        try:
            with self._trainer(run) as trainer:
                return require(trainer.parts > 1, f"batches cut in {trainer.parts}")
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0)

    def two_ranks_agree_with_one(self) -> str:
        self._needs_gpu()
        if torch.cuda.device_count() < 2:
            raise NotApplicable("needs two GPUs")
        return self._same_loss(self._run(processes=2), self._run())

    def refuses_more_ranks_than_gpus(self) -> str:
        self._needs_gpu()
        ranks = torch.cuda.device_count() + 1
        try:
            jobs.train(self._run(processes=ranks, changes=SMALL | {"batches_per_step": ranks}))
        except InputError as error:
            return require("a GPU each" in str(error), str(error))
        raise AssertionError("it trained")

    def trains_with_minilm(self) -> str:
        self._needs_gpu()
        try:
            loss = self._loss(self._run("graphs", preset="eecs-paper", changes={}, max_steps=3))
        except InputError as error:
            if "cannot load" in str(error):
                raise NotApplicable("MiniLM cannot be fetched") from error
            raise
        return f"loss {loss:.3f}"

    def training_speed(self, compiled: bool) -> str:
        if compiled:
            self._needs_gpu()
        run = self._run(compiled=compiled)
        with self._trainer(run if self.tiny else replace(run, preset="gpu", changes={})) as trainer:
            return f"{self._speed(trainer, self.steps):,.0f} tokens/s in {trainer.precision_name}"

    def decoding(self) -> str:
        units = [native.compile_c(native.CFile(path)) for path in self.files[:80]]
        functions = [one for unit in units for one in unit.functions][: 2 if self.tiny else None]
        found, seconds = [], []
        for device in (self.device, "cpu"):
            proposer = Translator(device=device).proposer
            proposer.propose(functions[:1], 1)
            began = time.monotonic()
            found.append(proposer.propose(functions, 1))
            seconds.append(time.monotonic() - began)
        same = sum(ours == theirs for ours, theirs in zip(*found, strict=True))
        measured = (
            f"{len(functions):,} functions in {seconds[0]:.2f} s; one core {seconds[1]:.2f} s"
        )
        if not self.tiny:
            pairs = zip(functions, found[1], strict=True)
            lengths = [(len(one.tokens()), len(bodies[0])) for one, bodies in pairs if bodies]
            shape, words = proposer.model.shape, len(proposer.model.vocabulary.pieces)
            peer = peers.generate_seconds(shape, words, lengths, self.device)
            measured += f"; `generate` {peer:.2f} s"
        return require(same >= 0.99 * len(functions), f"{measured}; {same:,} the same as on a CPU")

    def rows(self) -> dict[str, Callable[[], str]]:
        compact, prefix = self.folder / "compact", self.folder / "prefix"
        return {
            **{f"{one}: as on a CPU": partial(self.learns_as_on_a_cpu, one) for one in FAMILIES},
            **{f"{one}: no wait in a step": partial(self.never_waits, one) for one in FAMILIES},
            **{f"learns in {one}": partial(self.learns_in, one) for one in ("bf16", "fp16")},
            "stopped and resumed": self.resumes,
            "out of memory": self.survives_lack_of_memory,
            "NCCL: two ranks against one": self.two_ranks_agree_with_one,
            "more ranks than GPUs": self.refuses_more_ranks_than_gpus,
            "training": partial(self.training_speed, False),
            "training beside transformers": partial(
                self._script, "training_speed.py", compact, "--preset", "gpu", "--steps", 5
            ),
            "`paper` preset": partial(
                self._script, "paper_preset.py", prefix, self.folder / "paper"
            ),
            "`eecs-paper` preset": self.trains_with_minilm,
            "decoding": self.decoding,
            "training, compiled": partial(self.training_speed, True),
        }


def outcome(row: Callable[[], str], deadline: float) -> tuple[str, str]:
    if time.monotonic() > deadline:
        return "NOT RUN", "out of time"
    try:
        return "ok", row()
    except NotApplicable as reason:
        return "skipped", str(reason)
    except Exception as error:
        traceback.print_exc()
        return "FAILED", " ".join(f"{type(error).__name__}: {error}".split())[:200]


def main(arguments: list[str] | None = None) -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--minutes", type=float, default=8, help="start no row after this long")
    parser.add_argument("--rows", default="", metavar="REGEX", help="only the rows that match")
    options = parser.parse_args(arguments)
    began, status = time.monotonic(), 0
    deadline = began + 60 * options.minutes
    try:
        device = device_named(options.device)
    except InputError as error:
        parser.error(str(error))
    with TemporaryDirectory() as folder:
        suite = Suite(Path(folder), options.device, options.tiny, deadline)
        name = torch.cuda.get_device_name() if device.type == "cuda" else "no GPU"
        table = [f"{name}, torch {torch.__version__}\n", "| check | result | measured |"]
        table.append("| --- | --- | --- |")
        for title, row in suite.rows().items():
            if not re.search(options.rows, title):
                continue
            result, measured = outcome(row, deadline)
            status |= result.isupper()
            table.append(f"| {title} | {result} | {measured} |")
            print(table[-1], file=sys.stderr)
    print(*table, f"\nin {time.monotonic() - began:.0f} s", sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
