import json
import subprocess

import pytest
from conftest import PROGRAMS, compiled, output_of
from test_text_training import SMALLEST

from codegen_ll import native
from codegen_ll.cli import main
from codegen_ll.models.folder import SHIPPED
from codegen_ll.representations import PAPERS
from codegen_ll.representations.text import Text
from codegen_ll.text.decompiler import Decompiler

C = """typedef int number;
number add(number a, number b) { return a + b; }
void clear(char *p) { *p = 0; }
"""


def train(data, run, *options):
    assert (
        main([*map(str, ["train", data, "-o", run, *SMALLEST, "--mlm_steps", "", *options])]) == 0
    )
    return run


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """`run` has memorised the way back for the functions of a.c."""
    work = tmp_path_factory.mktemp("decompile")
    (work / "a.c").write_text(C)
    main(
        [*map(str, ["preprocess", work / "a.c", "--representation", "prefix", "-o", work / "data"])]
    )
    train(work / "data", work / "run", "--ae_steps", "", "--mt_steps", "llvm-c", "--max-steps", 200)
    return work


def module_of(source, folder, *flags):
    command = [native.CLANG_PATH, "-w", "-S", "-emit-llvm", *flags, source, "-o", folder / "a.ll"]
    subprocess.run(command, check=True)
    return folder / "a.ll"


def scored(cli, work, folder):
    """The answers to a.c's pairs, and the records of them."""
    cli("pairs", work / "a.c", "-o", folder / "pairs.jsonl")
    status, answers, _ = cli("decompile", folder / "pairs.jsonl", "--model", work / "run")
    assert status == 0
    (folder / "answers.jsonl").write_text(answers)
    candidates = ["--candidates", folder / "answers.jsonl"]
    cli("evaluate", work / "a.c", *candidates, "--records", folder / "records.jsonl")
    records = (folder / "records.jsonl").read_text()
    return [[*map(json.loads, text.splitlines())] for text in (answers, records)]


def test_a_module_comes_back_as_c_that_runs(cli, work, tmp_path):
    status, c, _ = cli("decompile", module_of(work / "a.c", tmp_path), "--model", work / "run")
    assert status == 0
    use = 'int main() { char s[] = "ab"; clear(s + 1); printf("%s%d", s, add(2, 3)); }'
    (tmp_path / "b.c").write_text(f"#include <stdio.h>\ntypedef int number;\n{c}{use}")
    assert output_of(tmp_path / "b.c", tmp_path) == b"a5"


def test_memorised_functions_are_exact(cli, work, tmp_path):
    answers, records = scored(cli, work, tmp_path)
    assert answers[1]["c"] == "void clear ( char * p ) { * p = 0 ; }"
    assert [(one["exact"], one["behaves"]) for one in records] == [(True, True)] * 2


@pytest.mark.parametrize(
    ("c", "measures", "problem"),
    [
        ("int add(int x, int y) { int s = y + x; return s; }", (True, False, True), ""),
        ("int add(int a, int b) { return a - b; }", (True, False, False), ""),
        ("int add(int a, int b) { return a + ; }", (False, False, False), "expected expression"),
        ("int sum(int a, int b) { return a + b; }", (False, False, False), "does not define add"),
        ("", (False, False, False), "does not define add"),
        (None, (False, False, False), "longer than"),
    ],
)
def test_other_c_is_scored_for_what_it_is(cli, work, tmp_path, monkeypatch, c, measures, problem):
    monkeypatch.setattr(Decompiler, "decompile", lambda _, functions: [c] * len(functions))
    (answer, _), (record, _) = scored(cli, work, tmp_path)
    assert (record["compiles"], record["exact"], record["behaves"]) == measures
    assert problem in answer["problem"]


@pytest.mark.parametrize("flags", [[], ["-g", "-fno-discard-value-names"]])
def test_a_module_gives_the_words_that_training_had(work, tmp_path, flags):
    decompiler = Decompiler(work / "run", 1)
    source = tmp_path / "a.c"
    source.write_text(PROGRAMS[3].read_text() + 'char *f(int n) { while (n) n--; return "abc"; }')
    module, functions = module_of(source, tmp_path, *flags), compiled(source.read_text()).functions
    for name in PAPERS[1:]:  # `original` also has the numbers of attribute groups and metadata.
        decompiler.representation = Text(name)
        assert dict(decompiler.functions_in(native.CFile(module))) == {
            one.name: Text(name).encode(one).words for one in functions
        }


def test_what_cannot_be_decompiled_is_refused(cli, work, tmp_path):
    module = module_of(work / "a.c", tmp_path)
    forward = train(work / "data", tmp_path / "run", "--mt_steps", "c-llvm", "--max-steps", 1)
    cli("pairs", work / "a.c", "-O1", "-o", tmp_path / "pairs.jsonl")
    for path, model, message in (
        (module, forward, "was never trained to turn IR into C"),
        (module, SHIPPED / "O0", "cannot write C"),
        (work / "a.c", work / "run", "cannot read this IR"),
        (tmp_path / "pairs.jsonl", work / "run", "has pairs at -O1"),
    ):
        status, c, messages = cli("decompile", path, "--model", model)
        assert (status, c, message in messages) == (2, "", True)
    status, _, messages = cli(
        "decompile", module_of(PROGRAMS[1], tmp_path), "--model", work / "run"
    )
    assert (status, "is longer than any function" in messages) == (1, True)
