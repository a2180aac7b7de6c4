import pytest

from codegen_ll import native
from codegen_ll.native import CFile, Rendering
from codegen_ll.preprocessing.identity import function_id, portable

LOCATED = """#include <assert.h>
int puts(const char *);
int f(int x) { assert(x); puts(__DATE__ " " __TIME__); return puts(__TIMESTAMP__); }
"""


def only_function(path, text=None, level=0, prepare=lambda file: file):
    if text is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    (function,) = native.compile_c(prepare(CFile(path)), level).functions
    return function


def test_an_id_does_not_depend_on_the_folder_the_level_or_line_endings(tmp_path):
    near, far = tmp_path / "a.c", tmp_path / ("long" * 20) / "a.c"
    functions = [
        only_function(near, LOCATED),
        only_function(near, level=1),
        only_function(near, prepare=portable),
        only_function(far, "\ufeff" + LOCATED.replace("\n", "\r\n")),
    ]
    assert len(set(map(function_id, functions))) == 1
    references = {
        only_function(path, prepare=prepare).reference(Rendering.COMMON)
        for path in (near, far)
        for prepare in (portable, lambda file: file)
    }
    assert len(references) == 3


@pytest.mark.parametrize(
    ("one", "other", "function"),
    [
        ("enum { N = 11 };", "enum { N = 12 };", "int f(void) { return N; }"),
        ("#define N 11", "#define N 12", "int f(void) { return N; }"),
        ("typedef int T;", "typedef unsigned T;", "T f(T x) { return x / 3; }"),
        (
            "struct s { int a[5], b; };",
            "struct s { int a[6], b; };",
            "int f(struct s *p) { return p->b; }",
        ),
    ],
)
def test_one_text_under_other_declarations_is_another_function(one, other, function, tmp_path):
    first = only_function(tmp_path / "p1/main.c", f"{one}\n{function}")
    second = only_function(tmp_path / "p2/main.c", f"{other}\n{function}")
    assert function_id(first) != function_id(second)


def test_a_header_reached_by_two_paths_has_one_id(tmp_path):
    (tmp_path / "h.h").write_text("int twice(int x) { return 2 * x; }")
    first = only_function(tmp_path / "a/a.c", '#include "../h.h"')
    second = only_function(tmp_path / "b/c/b.c", '#include "../../h.h"')
    assert function_id(first) == function_id(second)
