"""Runs the benchmarks of Guo & Moses's system at a tiny size."""

import re
import runpy
from collections import Counter
from dataclasses import replace

import pytest
from conftest import ROOT

from codegen_ll.cli import main
from codegen_ll.text.curriculum import TextCurriculum
from codegen_ll.training.settings import PRESETS


def script(name):
    return runpy.run_path(str(ROOT / "benchmarks" / name))


@pytest.fixture(scope="module")
def angha(tmp_path_factory):
    folder = tmp_path_factory.mktemp("angha")
    for number in range(100):
        (folder / f"f{number}.c").write_text(f"int f{number}(int a) {{ return a + {number}; }}")
    return folder


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


@pytest.fixture
def tables(angha, work):
    """Runs paper_tables.py in this process, with `command` in place of its subprocesses."""
    names = script("paper_tables.py")

    def run(*options, command=main):
        class InProcess(names["Experiment"]):
            def _command(self, *arguments):
                assert command([*map(str, arguments)]) == 0

            def _each(self, step, columns):
                for column in columns:
                    step(column)

        InProcess(names["parse"]([*map(str, [work, "--angha", angha, *options])])).run()

    return run


@pytest.mark.parametrize(
    ("column", "batches"),
    [
        ("quarter", {"mt c-llvm": 6}),
        ("half-MLM", {"mt c-llvm": 6, "mlm c": 3, "mlm llvm": 3}),
        ("half-DAE", {"mt c-llvm": 6, "ae c": 3, "ae llvm": 3}),
        ("half-back", {"mt c-llvm": 6, "mt llvm-c": 6}),
    ],
)
def test_a_second_objective_takes_half_of_the_steps(tables, monkeypatch, column, batches):
    taken, take = [], TextCurriculum.take
    monkeypatch.setattr(
        TextCurriculum, "take", lambda *given: taken.append(take(*given)) or taken[-1]
    )

    def with_one_batch_a_step(words):
        return main(words + ["--batches-per-step=1"] * (words[0] == "train"))

    options = ["--columns", column, "--stages", "data", "train", "--preset=tiny", "--steps=24"]
    tables(*options, command=with_one_batch_a_step)
    assert Counter(plan.objective for plan in taken) == batches


def test_compact_is_trained_and_tested_at_the_default_size(tables, capsys):
    def with_small_batches(words):
        return main(words + ["--tokens-per-batch=128"] * (words[0] == "train"))

    tables("--columns=compact", "--steps=1", "--beam=1", command=with_small_batches)
    assert re.search(r"^\| compact \| 1 \| [1-9] \| .* \| 100.0 \|", capsys.readouterr().out, re.M)


def test_slurm_trains_the_paper_preset_with_all_its_objectives(tables, capsys):
    tables("--columns=prefix", "--stages=data")
    given = []
    options = ["--columns=prefix", "--stages=train", "--slurm", "--sbatch=partition=long"]
    tables(*options, command=lambda words: given.extend(words) or main([*words, "--dry-run"]))
    assert "--preset=paper" in given
    assert not [word for word in given if "_steps" in word]
    assert {"--partition=long", "--gpus-per-node=1"} <= {*capsys.readouterr().out.split()}


def test_paper_preset_takes_a_step_of_each_objective(tables, work, tmp_path, capsys):
    tables("--columns=prefix", "--stages=data")
    settings = replace(PRESETS["tiny"], longest_function=64)
    script("paper_preset.py")["measure"](work / "angha/prefix-O0", tmp_path, settings)
    steps = re.findall(r"(\w+)_steps .*: loss ([\d.]+)", capsys.readouterr().out)
    assert [name for name, loss in steps if 0 < float(loss) < 10] == ["mlm", "ae", "mt", "bt"]
