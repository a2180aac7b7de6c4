"""Runs the benchmarks of speed and of precision at a tiny size."""

import json
import re

import pytest
from conftest import EXAMPLE
from test_benchmarks import benchmark


@pytest.fixture
def project(tmp_path):
    (tmp_path / "a.c").write_text("int twice(int a) { return a * TWO; }")
    (tmp_path / "broken.c").write_text("int f( {")
    entries = [
        {"directory": str(tmp_path), "file": name, "arguments": ["cc", "-DTWO=2", "-c", name]}
        for name in ("a.c", "broken.c", str(EXAMPLE))
    ]
    (tmp_path / "compile_commands.json").write_text(json.dumps(entries))
    return tmp_path / "compile_commands.json"


def rows_of(table):
    return [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]


def test_a_project_is_timed_beside_clang(project):
    inputs = ["--project", project, "--large", EXAMPLE]
    *rows, large = rows_of(
        benchmark("speed.py", *inputs, "--rows", "translate", "cc", "serve", "large")
    )
    assert [work.split(",")[0] for work, *_ in rows] == ["`translate`", "`cc`", "`cc --serve`"]
    assert large[1] == EXAMPLE.name
    for _, size, ours, _, theirs, ratio in rows:
        assert size.endswith(", 2 files")
        assert float(ratio) == pytest.approx(float(theirs) / float(ours), rel=0.02)


def test_the_precisions_are_compared_on_every_function(project):
    *_, total = rows_of(benchmark("precision.py", project))
    assert total[:6] == ["all", "6", "100.00", "100.00", "0", "0"]


def test_training_is_timed_beside_transformers(data):
    printed = benchmark("training_speed.py", data, "--preset", "tiny", "--steps", 2)
    figures = re.findall(r" (\d[\d,.]*)", printed.splitlines()[-1])
    ours, theirs, ratio = (float(one.replace(",", "")) for one in figures)
    assert ratio == pytest.approx(ours / theirs, abs=0.02)
