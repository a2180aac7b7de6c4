"""An index has one row for each distinct function."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from codegen_ll import native
from codegen_ll.embedding.index import Index

WEIGH = """static __attribute__((noinline)) T weigh(const T *a, int n, int step) {
  T sum = 0;
  if (!a) fail(__FILE__);
  for (int i = 0; i < n; i += step) if (a[i] % 7 == 3) sum += a[i] * 31;
  return sum;
}
"""


@pytest.fixture
def index_of(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def embed(*sources):
        assert cli("embed", *sources, "-o", "index.npz", "--jobs", 1)[0] == 0
        return Index.load(Path("index.npz"))

    return embed


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def user(name, kind, step):
    return (
        f'typedef {kind} T; void fail(const char *);\n#include "../inc/h.h"\n'
        f"T {name}(T *a, int n) {{ return weigh(a, n, {step}); }}"
    )


def test_a_header_is_one_by_any_path_and_however_it_is_optimised(cli, index_of):
    write({"inc/h.h": WEIGH, "a/a.c": user("a", "int", 1), "b/b.c": user("b", "int", 5)})
    index = index_of(".")
    assert sorted(zip(index.names, index.files, strict=True)) == [
        ("a", "a/a.c"),
        ("b", "b/b.c"),
        ("weigh", "inc/h.h"),
    ]
    assert cli("similar", "index.npz", "--smallest", 10, "--threshold", 0.8)[:2] == (0, "")


def test_a_header_that_makes_two_functions_gives_two_rows(index_of):
    write({"inc/h.h": WEIGH, "a/a.c": user("a", "int", 1), "b/b.c": user("b", "long", 1)})
    index = index_of(".")
    assert index.names.count("weigh") == 2
    assert index.describe(index.find("b.c:weigh")) == "inc/h.h:1: weigh (in b/b.c)"


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("main.bc", ["-g", "-c", "-emit-llvm"]),
        ("main.ll", ["-g", "-S", "-emit-llvm", "-fdebug-compilation-dir=."]),
        ("main.i", ["-E"]),
    ],
)
def test_two_programs_built_from_a_main_c_stay_two(index_of, name, flags):
    for folder, operator in (("p1", "+"), ("p2", "-")):
        write({f"{folder}/main.c": f"int main(int n, char **v) {{ return **v {operator} n; }}"})
        subprocess.run([native.CLANG_PATH, *flags, "main.c", "-o", name], cwd=folder, check=True)
    index = index_of(f"p1/{name}", f"p2/{name}", f"p1/../p1/{name}")
    assert (index.names, index.modules) == (["main", "main"], [f"p1/{name}", f"p2/{name}"])
    assert index.describe(0) != index.describe(1)


def test_functions_without_names_or_with_one_demangled_name_stay_apart(index_of):
    names = ["0", "1", "_ZN1AD0Ev", "_ZN1AD2Ev"]
    write({"a.ll": "".join(f"define void @{name}() {{ ret void }}\n" for name in names)})
    assert index_of("a.ll").names == ["@0", "@1", "A::~A()", "A::~A()"]


def test_one_long_name_does_not_pad_the_others(index_of):
    names = ["x" * 7000, *(f"f{number}" for number in range(200))]
    write({"a.ll": "".join(f"define void @{name}() {{ ret void }}\n" for name in names)})
    assert index_of("a.ll").names == names
    assert sum(array.nbytes for array in np.load("index.npz").values()) < 2000 * len(names)


def test_evaluate_counts_the_same_functions(cli, index_of):
    write({"inc/h.h": WEIGH, "a/a.c": user("a", "int", 1), "b/b.c": user("b", "int", 5)})
    for folder, operator in (("p1", "+"), ("p2", "-")):
        write({f"{folder}/main.i": f'# 1 "main.c"\nint main(int n) {{ return n {operator} 1; }}'})
    assert cli("evaluate", ".", "--no-execution", "--jobs", 1, "--records", "r.jsonl")[0] == 0
    names = sorted(json.loads(line)["name"] for line in Path("r.jsonl").read_text().splitlines())
    assert names == sorted(index_of(".").names) == ["a", "b", "main", "main", "weigh"]
