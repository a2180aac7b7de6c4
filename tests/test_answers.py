import itertools
import json
import runpy

import pytest
from conftest import PROGRAMS, ROOT
from scipy.stats import binomtest
from test_score import FATAL, assembling, clang, doing, lone

from codegen_ll.evaluation import comparison, metrics

# In the file, `second` uses @.str.1 and %struct.anon.0. Its pair numbers them afresh.
SOURCE = """
int puts(const char *);
struct { char c; } small; struct { long a, b; } large;
int first(void) { small.c = 1; return puts("one"); }
long second(int at) { puts("two"); puts(__FILE__); return (&large)[at].b; }
void nothing(void) {}
int last(int x) { return x + 1; }
"""


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def read_lines(path):
    return {line["name"]: line for line in map(json.loads, path.read_text().splitlines())}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "a.c").write_text(SOURCE)
    return tmp_path / "a.c"


@pytest.fixture
def pairs(cli, source, tmp_path):
    assert cli("pairs", source, "-o", tmp_path / "pairs.jsonl", "--jobs", 1)[0] == 0
    return read_lines(tmp_path / "pairs.jsonl")


@pytest.fixture
def evaluate(cli, source, tmp_path):
    def run(candidates, *options, records="records.jsonl"):
        outputs = ["--json", tmp_path / "out.json", "--records", tmp_path / records, "--jobs", 1]
        status, _, messages = cli(
            "evaluate", source, "--candidates", candidates, *outputs, *options
        )
        assert status == 0, messages
        report = json.loads((tmp_path / "out.json").read_text())
        return report, read_lines(tmp_path / records), messages

    return run


def test_answers_are_judged_against_their_pairs(evaluate, pairs, tmp_path):
    right, wrong = pairs["last"]["ir"], pairs["last"]["ir"].replace("add nsw", "sub nsw")
    samples = {
        "second": [lone(pairs["second"]["ir"])],
        "nothing": [FATAL, None, doing()],
        "last": [wrong, right, wrong, right],
    }
    lines = [{"id": pairs[name]["id"], "answer": one} for name in samples for one in samples[name]]
    answers = write_lines(
        tmp_path / "answers.jsonl", [*lines, {"id": "gone-0", "answer": "\ud800"}]
    )
    report, records, messages = evaluate(answers)
    assert [(one["exact"], one["compiles"]) for one in records.values()] == [
        (False, False), (True, True), (False, False), (False, True),
    ]  # fmt: skip
    assert records["second"]["candidate"] == records["second"]["reference"]
    assert records["first"]["problem"] == "no candidate"
    assert "LLVM ERROR" in records["nothing"]["problem"]
    assert records["last"]["samples"] == {"given": 4, "exact": 2, "compiles": 4, "behaves": 2}
    assert (report["all"]["exact"], report["all"]["exact_in_beam"]) == (25, 75)
    assert {k: row["exact"] for k, row in report["pass_at_k"].items()} == {
        "1": round(25 * (1 + 1 / 3 + 1 / 2), 2),
        "2": round(25 * (1 + 2 / 3 + 5 / 6), 2),
        "4": 75,
    }
    assert "1 of 4 functions have no answer" in messages
    assert "1 of the 4 ids" in messages
    assert report["run"]["model"] == str(answers)
    assert report["run"]["command"].startswith(f"codegen-ll evaluate {tmp_path}/a.c --candidates")
    assert report["run"]["versions"]["llvm"].startswith("19.")

    answers.write_bytes(b"\xef\xbb\xbf" + answers.read_bytes().replace(b"\n", b"\r\n\r\n"))
    only = evaluate(answers, "--only-answered")[0]
    assert only["all"] == report["answered"]
    assert only["all"]["count"] == 3


def test_pass_at_k_is_the_share_of_subsets_with_a_pass():
    subsets = [*itertools.combinations([1, 1, 0, 0, 0, 0, 0], 3)]
    assert metrics.pass_at(3, 7, 2) == pytest.approx(sum(map(any, subsets)) / len(subsets))


def test_a_folder_holds_answers_to_whole_files_and_a_crash_costs_one_function(evaluate, tmp_path):
    module = clang(SOURCE.replace("__FILE__", f'"{tmp_path}/a.c"'))
    functions = lone(module).split("\n\n")
    definitions = [one for one in functions if "define " in one and "@nothing" not in one]
    (tmp_path / "a.ll").write_text("".join(f"```\n{one}\n```\n" for one in [FATAL, *definitions]))
    records = evaluate(tmp_path)[1]
    assert [name for name, one in records.items() if not one["exact"]] == ["nothing"]
    assert "LLVM ERROR" in records["nothing"]["problem"]


def test_one_functions_answer_leaves_nothing_behind_for_the_next(evaluate, tmp_path):
    (tmp_path / "code").write_text("nop")
    adding = "define i32 @last(i32 %x) {\n %y = call i32 @helper()\n ret i32 %y\n}"
    reading = assembling(f'.incbin "{tmp_path}/code"')
    (tmp_path / "a.ll").write_text(f"declare i32 @helper()\n{reading}\n{adding}")
    report, records, _ = evaluate(tmp_path)
    assert [one["compiles"] for one in records.values()] == [False, False, False, True]
    assert report["answered"]["count"] == 2


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"", "holds no answers"),
        (b'{"id": "f-0", "answer": ""}', "none of the 1 ids"),
        (b'\n{"id": "f-0", "ir": ""}', ":2: there is no field `answer`, only ['id', 'ir']"),
        (b'{"id": "f-0", "answer": "", "level": "O1"}', "at -O1, and this is -O0"),
        (b'{"id": 3, "answer": ""}', "`id` is int, not str"),
        (b'{"id": "f-0", "answer": "cut', ":1: not a whole JSON object"),
        (b'[{"id": "f-0", "answer": ""}]', "one object on each line"),
        ('{"id": "f-0"}'.encode("utf-16"), "save it as UTF-8"),
        (None, "holds no answer for these sources"),
    ],
)
def test_useless_answers_are_an_error(cli, source, tmp_path, content, complaint):
    answers, records = tmp_path / "answers.jsonl", tmp_path / "records.jsonl"
    answers.mkdir() if content is None else answers.write_bytes(content)
    records.write_text("earlier")
    status, output, messages = cli(
        "evaluate", source, "--candidates", answers, "--records", records
    )
    assert (status, output, records.read_text()) == (2, "", "earlier")
    assert complaint in messages


@pytest.mark.parametrize("level", ["-O0", "-O1"])
def test_the_ir_of_pairs_is_exact_in_every_form(level, cli, tmp_path, capsys):
    cli("pairs", PROGRAMS[0].parent, level, "-o", tmp_path / "pairs.jsonl", "--jobs", 1)
    main = runpy.run_path(ROOT / "benchmarks" / "answer_forms.py")["main"]
    assert main([str(tmp_path / "pairs.jsonl"), level]) == 0, capsys.readouterr().out
    assert int(capsys.readouterr().out.split()[0]) > 20


def test_the_benchmark_of_speed_runs(pairs, tmp_path, capsys):
    runpy.run_path(ROOT / "benchmarks" / "score_speed.py")["main"]([str(tmp_path / "pairs.jsonl")])
    assert "| exact | 4 |" in capsys.readouterr().out


@pytest.mark.parametrize("split", [(0, 1), (3, 3), (2, 9), (480, 530), (60_000, 59_000)])
def test_the_paired_test_is_scipys(split):
    expected = binomtest(split[0], sum(split)).pvalue
    assert comparison.mcnemar(*split) == pytest.approx(expected)


def test_compare_counts_wins_and_losses(cli, tmp_path):
    def records(name, exact, count):
        lines = [{"id": f"f{n}", "exact": n in exact, "compiles": True} for n in range(count)]
        return write_lines(tmp_path / name, lines[::-1] if name == "b.jsonl" else lines)

    a, b = records("a.jsonl", range(12), 20), records("b.jsonl", range(8, 13), 22)
    outputs = ["--json", tmp_path / "out.json", "--html", tmp_path / "out.html"]
    status, table, messages = cli("compare", a, b, *outputs)
    exact = json.loads((tmp_path / "out.json").read_text())["measures"]["exact"]
    assert [exact[key] for key in ("count", "a", "b", "wins", "losses")] == [20, 60, 25, 8, 1]
    assert exact["p"] == pytest.approx(20 / 512)
    assert 0 < exact["difference_interval"][0] < 35 < exact["difference_interval"][1]
    assert status == 0
    assert "0.039" in table
    assert "2 functions are only in B" in messages
    assert cli("compare", a, a)[0] == 0

    other = write_lines(tmp_path / "c.jsonl", [{"id": "g", "exact": True, "compiles": True}])
    assert "no function in common" in cli("compare", a, other)[2]
    other.write_text(a.read_text() * 2)
    assert "two records of 'f0'" in cli("compare", a, other)[2]
