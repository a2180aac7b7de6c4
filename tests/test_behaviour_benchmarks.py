"""The scripts that measure the execution check, at a tiny size."""

import re
import subprocess
import sys

from conftest import ROOT

PROGRAM = """
int printf(const char *, ...);
int larger(int a, int b) { return a > b ? a : b; }
int sum(const int *p, int n) { int s = 0; while (n-- > 0) s += *p++; return s; }
int main(void) { int v[] = {3, 4, 5}; printf("%d\\n", larger(sum(v, 3), 7)); return 0; }
"""


def printed_by(script, *arguments):
    command = [sys.executable, ROOT / "benchmarks" / script, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_false_alarms_and_planted_faults_are_counted(tmp_path):
    text = "".join(f"int f{n}(int a, int b) {{ return a < b ? a + {n} : b; }}\n" for n in range(30))
    (tmp_path / "a.c").write_text(text)
    counts = dict(
        line.rsplit(": ", 1) for line in printed_by("execution.py", tmp_path).splitlines()
    )
    assert counts["functions"] == counts["-O1 bodies judged at -O0: run"] == "30"
    assert counts["-O1 bodies judged at -O0: rejected"] == "0"
    assert 0 < int(counts["faults caught"]) <= int(counts["faults planted"])


def test_programs_are_built_from_accepted_bodies_and_run(tmp_path):
    (tmp_path / "a.c").write_text(PROGRAM)
    passed, functions = printed_by("tested_programs.py", "programs", tmp_path).splitlines()
    assert passed == "1 of 1 pass"
    assert sum(map(int, re.findall(r"\d+", functions))) == 3
