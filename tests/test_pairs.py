import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import PROGRAMS, compiled

from codegen_ll import native

SHARED = "int shared(int a, int b) { return a * b + a; }\n"
PROJECTS = {
    "big/a.c": SHARED + "long first(long x) { return x >> 3; }",
    "big/b.c": "#include <assert.h>\nvoid second(int *p) { assert(p); }\n"
    "long first_again(long y) { return y >> 3; }",
    "big/broken.c": "int f( {",
    "small/c.c": SHARED + "float third(float x) { return -x; }",
}


@pytest.fixture
def sources(tmp_path):
    for name, text in PROJECTS.items():
        (path := tmp_path / "sources" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "sources"


@pytest.fixture
def pairs_of(cli, tmp_path):
    def run(*arguments):
        status, _, messages = cli("pairs", "--jobs", 1, *arguments, "-o", tmp_path / "pairs.jsonl")
        assert status == 0, messages
        return [*map(json.loads, (tmp_path / "pairs.jsonl").read_text().splitlines())]

    return run


def names(pairs):
    return [(pair["split"], pair["project"], pair["name"]) for pair in pairs]


def test_pairs_are_de_duplicated_and_split_by_project(cli, sources, pairs_of, tmp_path):
    valid = [("valid", "small", "shared"), ("valid", "small", "third")]
    train = [("train", "big", "first"), ("train", "big", "second")]
    assert names(pairs_of(sources, "--valid", "small")) == valid + train
    repeats = pairs_of(sources, "--valid", "small", "--keep-repeats")
    assert names(repeats) == [*valid, *train, ("train", "big", "first_again")]
    _, printed, messages = cli("pairs", sources, "--valid", "small", "-o", tmp_path / "p.jsonl")
    assert "rejected functions: duplicate: 2" in printed
    assert "big/broken.c" in messages


def test_pairs_are_the_same_wherever_the_sources_lie(cli, sources, pairs_of, tmp_path):
    here = pairs_of(sources)
    archive = shutil.make_archive(tmp_path / "moved", "gztar", sources)
    assert "moved.tar.gz/big/broken.c:1" in cli("pairs", archive, "-o", tmp_path / "p.jsonl")[2]
    assert pairs_of(archive, "--jobs", 2) == here
    assert str(tmp_path) not in json.dumps(here)


@pytest.mark.parametrize("level", [0, 1])
def test_the_ir_of_a_pair_parses_alone_and_is_the_reference_of_its_c(level, pairs_of):
    pairs = pairs_of(*PROGRAMS, f"-O{level}", "--keep-repeats")
    assert len(pairs) == sum(len(compiled(path.read_text(), level).functions) for path in PROGRAMS)
    for pair in pairs:
        assert native.verify_ir(pair["ir"]) == ""
        assert pair["ir"].count("\ndefine ") == 1
        unit = compiled(pair["c"], level)
        (function,) = (one for one in unit.functions if one.name == pair["name"])
        assert function.compare(native.ForeignModule(unit, pair["ir"])).exact, pair["name"]


def test_the_flags_of_a_build_go_with_the_pairs_that_need_them(pairs_of, tmp_path):
    (tmp_path / "a.c").write_text("int widen(char c) { return c; }\nint one(void) { return N; }")
    entry = {"directory": str(tmp_path), "file": "a.c", "command": "cc -funsigned-char -DN=1 a.c"}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    widen, one = pairs_of(tmp_path / "compile_commands.json")
    assert (widen["flags"], one["flags"]) == ("-funsigned-char", "")
    assert "zext i8" in widen["ir"]
    assert one["c"] == "int one(void) { return 1; }\n"


def test_a_function_that_cannot_stand_alone_is_counted_and_named(cli, tmp_path):
    (tmp_path / "a.c").write_text("void fine(void) {}\nint line(void) { return __builtin_LINE(); }")
    status, printed, messages = cli("pairs", tmp_path / "a.c", "-o", tmp_path / "pairs.jsonl")
    assert status == 0
    assert "rejected functions: not separable: 1" in printed
    assert "a.c: line: " in messages


def test_no_pair_at_all_is_an_error_and_keeps_the_earlier_file(cli, sources, tmp_path):
    (output := tmp_path / "pairs.jsonl").write_text("earlier")
    status, _, messages = cli("pairs", sources / "big/broken.c", "-o", output)
    assert (status, output.read_text()) == (2, "earlier")
    assert "broken.c:1" in messages
    assert cli("pairs", sources, "--valid", "none", "-o", output)[0] == 2


def test_hugging_face_datasets_loads_the_file(sources, pairs_of, tmp_path):
    (sources / "big/text.c").write_bytes('char *é(void) { return "\u2028'.encode() + b'\xff"; }')
    written = pairs_of(sources, "--valid", "small")
    script = (
        "import datasets, json;"
        "rows = datasets.load_dataset('json', data_files='pairs.jsonl', cache_dir='cache');"
        "print(json.dumps(rows['train'].to_list()))"
    )
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=offline)
    assert json.loads(loaded) == written
    assert "é" in [pair["name"] for pair in written]
