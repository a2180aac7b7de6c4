import json
import os
import re
import subprocess

import pytest
import sacrebleu
from conftest import EXAMPLE, compiled
from test_translate import ADD, BEYOND_THE_MODEL

from codegen_ll import native
from codegen_ll.compact.proposer import PointingProposer
from codegen_ll.evaluation import Evaluator, metrics
from codegen_ll.evaluation.compiling import compiling


@pytest.fixture
def evaluate(cli, tmp_path):
    def run(**files):
        for name, text in files.items():
            (tmp_path / name.replace("_", ".")).write_text(text)
        assert cli("evaluate", tmp_path, "--json", tmp_path / "scores.json")[0] == 0
        return json.loads((tmp_path / "scores.json").read_text())

    return run


def test_every_function_counts_once(evaluate):
    long_one = "int sum(int *p) { return " + " + ".join(f"p[{n}]" for n in range(30)) + "; }"
    report = evaluate(
        shared_h="static " + ADD,
        a_c='#include "shared.h"\nint a(void) { return add(1, 2); }\n' + BEYOND_THE_MODEL,
        b_c='#include "shared.h"\nint b(int x) { return add(x, x); }\n' + long_one,
        bad_c="int broken( {",
    )
    assert (report["all"]["count"], report["all"]["exact"]) == (5, 80)
    assert (report["short"]["count"], report["short"]["exact"]) == (4, 75)
    assert 50 < report["all"]["bleu"] < 100
    assert report["all"]["compiles"] >= 80
    assert report["all"]["behaves"] == 80
    assert 50 < report["all"]["token_accuracy"] < 100
    assert len(report["files_without_reference"]) == 1


class Replaying:
    """A model that knows only how to add, and notes the process that it runs in."""

    representation, level, name = "compact", 0, "adder"

    def propose(self, functions, beam):
        self.process = os.getpid()
        return [[compiled(ADD, for_training=True).functions[0].encode()[0]] for _ in functions]


def test_any_proposer_is_scored_and_projects_weigh_the_same(tmp_path):
    wrong = ADD.replace("add", "sub").replace("+", "-")
    for name, text in {"p/a.c": ADD, "p/b.c": ADD, "p/c.c": ADD, "q/d.c": ADD + wrong}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    model = Replaying()
    evaluation = Evaluator(model).evaluate(tmp_path, records=tmp_path / "records.jsonl")
    report = evaluation.report
    assert (model.process, report["run"]["model"]) == (os.getpid(), "adder")
    over = report["over_projects"]["all"]
    assert (report["all"]["exact"], over["mean"]["exact"]) == (80, 75)
    assert (over["worst"]["project"], over["worst"]["exact"]) == ("q", 50)
    assert re.search(
        r"all, mean of 2 projects +5 +75.0.*\nall, worst: q +2 +50", evaluation.table()
    )
    assert report["without_repeats"]["all"]["count"] == 2
    first, *repeats, miss = map(json.loads, (tmp_path / "records.jsonl").read_text().splitlines())
    assert {record["repeat_of"] for record in repeats} == {first["id"]}
    assert [miss[key] for key in ("exact", "compiles", "behaves")] == [False, True, False]
    assert (first["behaves"], first["problem"], first["instructions"]) == (True, "", 8)
    assert "sub nsw" in miss["problem"]


def test_a_crash_makes_misses_of_its_own_file_only(evaluate, monkeypatch):
    propose = PointingProposer.propose

    def crashing(model, functions, beam):
        if any(function.name == "fatal" for function in functions):
            os.kill(os.getpid(), 9)
        return propose(model, functions, beam)

    monkeypatch.setattr(PointingProposer, "propose", crashing)
    report = evaluate(a_c=ADD, b_c=ADD.replace("add", "fatal"))
    assert {key: report["all"][key] for key in ("count", "exact", "compiles")} == {
        "count": 2,
        "exact": 50,
        "compiles": 50,
    }


def test_a_body_that_verifies_but_makes_no_object_does_not_compile():
    text = ADD + 'void bad(void) { __asm__("nonsense"); }'
    bodies = dict(enumerate(one.encode()[0] for one in compiled(text, for_training=True).functions))
    assert compiling(compiled(text), bodies) == {0}


def test_a_body_that_crashes_the_back_end_costs_only_itself():
    text = ADD + "void bad(void) {}"
    fatal = f"""define void @"{native.DRAFT_NAME}"() {{
      call void @llvm.write_register.i64(metadata !{{!"nonsense"}}, i64 0)
      ret void
    }}"""
    bodies = {0: compiled(text, for_training=True).functions[0].encode()[0], 1: fatal}
    assert compiled(text).functions[1].build_and_verify(fatal)[1] == ""
    assert compiling(compiled(text), bodies) == {0}


def test_bleu_is_sacrebleus_corpus_score():
    references = [one.reference() for one in compiled(ADD + BEYOND_THE_MODEL).functions]
    candidates = [references[0].replace("add nsw", "sub"), ""]
    counts = [*map(metrics.bleu_counts, references, candidates)]
    given, expected = (
        [" ".join(text for _, text in native.lex_ir(ir)) for ir in side]
        for side in (candidates, references)
    )
    whole = sacrebleu.corpus_bleu(given, [expected], tokenize="none").score
    assert metrics.corpus_bleu(counts) == pytest.approx(whole, abs=0.01)


def test_the_interval_is_wilsons():
    assert metrics.wilson_interval(8, 10) == [49.02, 94.33]


@pytest.mark.parametrize(("flags", "exact"), [(["-g"], 100), (["-O1", "-fno-inline"], 0)])
def test_another_systems_files_are_scored(cli, tmp_path, flags, exact):
    subprocess.run(
        [native.CLANG_PATH, *flags, "-S", "-emit-llvm", EXAMPLE], cwd=tmp_path, check=True
    )
    assert (
        cli("evaluate", EXAMPLE, "--candidates", tmp_path, "--json", tmp_path / "out.json")[0] == 0
    )
    figures = json.loads((tmp_path / "out.json").read_text())["all"]
    assert (figures["exact"], figures["compiles"]) == (exact, 100)
    assert figures["behaves"] >= max(exact, 20)


def test_a_missing_or_broken_candidate_is_a_miss(cli, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.c").write_text(ADD)
    (tmp_path / "a.ll").write_text("define nonsense")
    assert (
        cli("evaluate", tmp_path, "--candidates", tmp_path, "--json", tmp_path / "out.json")[0] == 0
    )
    assert json.loads((tmp_path / "out.json").read_text())["mistakes"] == {
        "not a function": 1,
        "no candidate": 1,
    }
