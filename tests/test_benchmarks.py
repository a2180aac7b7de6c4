"""Runs scripts of benchmarks/ at a tiny size."""

import subprocess
import sys

from conftest import ROOT


def benchmark(script, *arguments):
    command = [sys.executable, ROOT / "benchmarks" / script, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_papers_table_from_drivers_to_figures(tmp_path):
    (tmp_path / "drivers").mkdir()
    for number in range(100):
        sum_of = " + ".join("a" * (number % 10 + 1)) + " * b" * (number // 10)
        function = f"int f(int a, int b) {{ return {sum_of}; }}"
        (tmp_path / "drivers" / f"f{number}.c").write_text(
            f"head\n// -- //\n{function}\n// -- //\nmain"
        )
    benchmark("sets.py", "angha", tmp_path / "drivers", tmp_path / "angha")
    options = ["--columns", "compact", "--preset", "tiny", "--steps", 30, "--beam", 1]
    table = benchmark("paper_tables.py", tmp_path / "work", "--angha", tmp_path / "angha", *options)
    name, _, count, *_, token_accuracy = table.splitlines()[-1].strip("| ").split(" | ")
    assert (name, 0 < int(count) < 10, float(token_accuracy) > 30) == ("compact", True, True)
