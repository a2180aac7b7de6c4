"""The README's plot, from real reports."""

import json
import math
import runpy

import pytest
from conftest import ROOT
from stand_ins import Replay
from test_benchmarks import benchmark

from codegen_ll.evaluation import Evaluator


@pytest.fixture
def reports(tmp_path):
    """`five` has over 128 IR tokens only at -O0, where the model gets it wrong."""
    c = "int one(void) { return 1; }\nint five(int x) { " + "x++; " * 5 + "return x; }"
    (tmp_path / "a.c").write_text(c)
    for model in (Replay(1), Replay(0, {"one"})):
        report = Evaluator(model, executes=False).evaluate(tmp_path / "a.c").report
        (tmp_path / f"O{model.level}.json").write_text(json.dumps(report))
    return [tmp_path / "O1.json", tmp_path / "O0.json"]


def test_every_level_has_a_value_or_a_gap_for_each_length(reports):
    curves = runpy.run_path(ROOT / "benchmarks" / "plot.py")["curves"](reports)
    assert curves == {
        "-O1": pytest.approx([100] + [math.nan] * 6, nan_ok=True),
        "-O0": pytest.approx([100, 0] + [math.nan] * 5, nan_ok=True),
    }


def test_the_plot_names_each_level(reports, tmp_path):
    pytest.importorskip("matplotlib", reason="needs benchmarks/requirements.txt")
    benchmark("plot.py", *reports, tmp_path / "plot.svg")
    drawn = (tmp_path / "plot.svg").read_text()
    assert all(f">{text}<" in drawn for text in ("-O0", "-O1", "up to 256"))
