import resource
import subprocess

import pytest
from conftest import COMMAND, compiled

DOUBLING = "#define M0 1,\n" + "".join(f"#define M{n + 1} M{n} M{n}\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("int f(int x) { return " + "!" * 50_000 + "x; }", "tokens in one expression"),
        ("int f(int x) { return " + "g(x, x) + " * 50_000 + "x; }", "tokens in one expression"),
        ("int f(int x) { return " + "(" * 50_000 + "x; }", "bracket nesting"),
        (
            "void f(int x) { " + "if (x) x++; else " * 50_000 + "; }",
            "`else` and `case` in one function",
        ),
        (DOUBLING + "int many[] = {M40};", "tokens after preprocessing"),
        (DOUBLING + "#define F(x) x\nint many[] = {F(M40)};", "to expand one macro"),
        (DOUBLING.replace("1,", "1+") + "#if M40 1\n#endif", "to expand one macro"),
        (DOUBLING.replace("1,", "") + "M40", "to expand one macro"),
        ("#define D(x) x x\n" + "D(" * 60 + ";" + ")" * 60, "to expand one macro"),
        ("#define D(x) x\n" + "D(" * 50_000 + ";" + ")" * 50_000, "to expand one macro"),
        ('#include "a.c"\n#include "a.c"', "nested too deeply"),
        ("int " + "*" * 50_000 + "p;", "tokens in one expression"),
    ],
    ids=[
        "prefixes",
        "chain",
        "brackets",
        "else-if",
        "macros",
        "argument",
        "condition",
        "nothing",
        "doubling",
        "nested",
        "include",
        "pointer",
    ],
)
def test_input_past_a_limit_is_refused_quickly(tmp_path, text, cause):
    (tmp_path / "a.c").write_text(text)
    done = subprocess.run(
        [*COMMAND, "roundtrip", tmp_path / "a.c"],
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30)),
    )
    assert done.returncode == 2
    assert cause in done.stderr


@pytest.mark.parametrize("command", ["translate", "cc", "evaluate", "embed -o a.npz"])
def test_every_command_keeps_the_limits(cli, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.c").write_text("int f(int x) { return " + "!" * 50_000 + "x; }")
    status, _, messages = cli(*command.split(), "a.c")
    assert (status, "tokens in one expression" in messages) == (2, True)


def test_a_huge_file_is_refused_unread(cli, tmp_path):
    with (tmp_path / "a.c").open("wb") as file:
        file.truncate(1 << 40)
    for path in (tmp_path / "a.c", "/dev/zero"):
        status, _, messages = cli("translate", path)
        assert (status, messages) == (2, f"{path}: error: more than 256 MiB\n")


def test_deep_input_within_the_limits_compiles():
    prefixes = "int f(int x) { return " + "!" * 9_000 + "x; }"
    branches = "void g(int x) { " + "if (x) x++; else " * 9_000 + "; }"
    assert [
        len(function.tokens()) > 9_000 for function in compiled(prefixes + branches).functions
    ] == [True, True]
