"""The scripts that measure the execution check and build whole programs, at a tiny size."""

import re

from test_benchmarks import benchmark

PROGRAM = """
int printf(const char *, ...);
int larger(int a, int b) { return a > b ? a : b; }
int sum(const int *p, int n) { int s = 0; while (n-- > 0) s += *p++; return s; }
int main(void) { int v[] = {3, 4, 5}; printf("%d\\n", larger(sum(v, 3), 7)); return 0; }
"""


def test_false_alarms_and_planted_faults_are_counted(tmp_path):
    text = "".join(f"int f{n}(int a, int b) {{ return a < b ? a + {n} : b; }}\n" for n in range(30))
    (tmp_path / "a.c").write_text(text)
    counts = dict(line.rsplit(": ", 1) for line in benchmark("execution.py", tmp_path).splitlines())
    assert counts["functions"] == counts["-O1 bodies judged at -O0: run"] == "30"
    assert counts["-O1 bodies judged at -O0: rejected"] == "0"
    assert 0 < int(counts["faults caught"]) <= int(counts["faults planted"])


def test_programs_are_built_from_accepted_bodies_and_run(tmp_path):
    (tmp_path / "a.c").write_text(PROGRAM)
    passed, functions = benchmark("tested_programs.py", "programs", tmp_path).splitlines()
    assert passed == "1 of 1 pass"
    assert sum(map(int, re.findall(r"\d+", functions))) == 3


def test_a_program_is_built_through_cc_unless_clangs_build_fails(tmp_path):
    for name, expected in (("right", "12\n"), ("wrong", "13\n")):
        (tmp_path / f"{name}.c").write_text(PROGRAM)
        (tmp_path / f"{name}.c.expected").write_text(expected)
    *outcomes, authors = benchmark("programs.py", tmp_path).splitlines()
    assert outcomes == ["1 fail as Clang builds them", "1 print the same"]
    assert " of 3 functions" in authors
