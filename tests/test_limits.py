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
    ],
    ids=["prefixes", "chain", "brackets", "else-if", "macros"],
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


def test_deep_input_within_the_limits_compiles():
    prefixes = "int f(int x) { return " + "!" * 9_000 + "x; }"
    branches = "void g(int x) { " + "if (x) x++; else " * 9_000 + "; }"
    assert [
        len(function.tokens()) > 9_000 for function in compiled(prefixes + branches).functions
    ] == [True, True]
