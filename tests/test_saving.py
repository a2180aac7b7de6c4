"""The share of -O1's saving that a system gets."""

import json
import subprocess
from pathlib import Path

import pytest
from conftest import compiled
from stand_ins import Replay, ladder

from codegen_ll import native
from codegen_ll.evaluation import Evaluator
from codegen_ll.evaluation.judging import instructions_in

FUNCTIONS = {
    "sum": "int sum(const int *p, int n) { int s = 0; while (n-- > 0) s += *p++; return s; }",
    "name": """int name(int n) {
        switch (n) { case 0: return 11; case 1: return 7; case 2: return 90; case 3: return 4; }
        return 0; }""",
    "greet": """int puts(const char *); int total;
        double greet(int n) { if (n > total) puts("hello"); return n * 1.5; }""",
}
KEYS = ("saving_in_instructions", "saving_in_object_size")


def clang(*arguments):
    subprocess.run([native.CLANG_PATH, *arguments], check=True)


@pytest.fixture
def sources(tmp_path):
    for project, names in (("one", ["sum"]), ("two", ["name", "greet"])):
        (tmp_path / "c" / project).mkdir(parents=True)
        for name in names:
            (tmp_path / "c" / project / f"{name}.c").write_text(FUNCTIONS[name])
    return tmp_path / "c"


def savings(row):
    return [row[key] for key in KEYS]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_object_size_is_what_size_finds_in_clangs_object(name, tmp_path):
    (tmp_path / "a.c").write_text(FUNCTIONS[name])
    clang("-O1", "-fno-asynchronous-unwind-tables", "-c", tmp_path / "a.c", "-o", tmp_path / "a.o")
    size = Path(native.CLANG_PATH).resolve().with_name("llvm-size")
    text = subprocess.check_output([size, tmp_path / "a.o"], text=True).splitlines()[1].split()[0]
    assert compiled(FUNCTIONS[name], 1).functions[0].object_size() == int(text)


@pytest.mark.parametrize(("level", "share"), [("-O0", 0), ("-O1", 100)])
def test_clang_gets_nothing_at_o0_and_all_at_o1(sources, tmp_path, level, share):
    (tmp_path / "ll").mkdir()
    for path in sources.glob("*/*.c"):
        clang(level, "-S", "-emit-llvm", path, "-o", tmp_path / "ll" / f"{path.stem}.ll")
    report = Evaluator(candidates=tmp_path / "ll", level=1).evaluate(sources).report
    assert report["all"]["behaves"] == 100
    assert savings(report["all"]) == savings(report["over_projects"]["all"]["mean"]) == [share] * 2


def test_a_wrong_answer_saves_nothing_however_short(sources, tmp_path, cli):
    cli("pairs", sources, "-O1", "-o", tmp_path / "pairs.jsonl", "--jobs", 1)
    with (tmp_path / "answers.jsonl").open("w") as answers:
        for pair in map(json.loads, (tmp_path / "pairs.jsonl").read_text().splitlines()):
            wrong = "define i32 @sum(ptr %p, i32 %n) { ret i32 0 }"
            answer = wrong if pair["name"] == "sum" else pair["ir"]
            print(json.dumps({"id": pair["id"], "answer": answer}), file=answers)
    report = Evaluator(candidates=tmp_path / "answers.jsonl", level=1).evaluate(sources).report
    assert savings(report["by_project"]["one"]) == [0, 0]
    assert savings(report["by_project"]["two"]) == [100, 100]
    assert savings(report["over_projects"]["all"]["mean"]) == [50, 50]


def test_ssa_is_measured_and_o0_is_not(sources):
    evaluation = Evaluator(Replay("ssa")).evaluate(sources)
    assert evaluation.report["all"]["exact"] == 100
    text = "\n".join(FUNCTIONS.values())
    o0, ssa, o1 = (
        sum(instructions_in(one.reference()) for one in compiled(text, level).functions)
        for level in (0, "ssa", 1)
    )
    assert evaluation.report["all"][KEYS[0]] == round(100 * (o0 - ssa) / (o0 - o1), 2)
    assert "saving" in evaluation.table()
    evaluation = Evaluator(Replay(0)).evaluate(sources)
    assert savings(evaluation.report["all"]) == [None, None]
    assert "saving" not in evaluation.table()


@pytest.mark.parametrize("unchecked", [False, True])
def test_stepping_down_scores_each_body_at_its_own_level(sources, tmp_path, unchecked):
    top, *lower = (rung.proposer for rung in ladder({"sum"}, {"name"}).rungs)
    evaluator = Evaluator(top, step_down=True, unchecked=unchecked, lower_models=lower)
    evaluation = evaluator.evaluate(sources, records=tmp_path / "records.jsonl")
    report = evaluation.report
    assert report["all"]["exact"] == report["all"]["behaves"] == 100
    assert savings(report["by_level"]["-O1"]) == [100, 100]
    assert savings(report["by_level"]["-O0"]) == [0, 0]
    assert ("not top-1" in evaluation.heading()) != unchecked
    records = map(json.loads, (tmp_path / "records.jsonl").read_text().splitlines())
    assert {one["name"]: one["body_level"] for one in records} == {
        "sum": 1,
        "name": "ssa",
        "greet": 0,
    }
    assert "those written at -Ossa" in evaluation.page()
