"""Files as people really save them give Clang's meaning, or a message that names the cause."""

import subprocess

import pytest
from conftest import COMMAND, EXAMPLE, output_of

from codegen_ll import native
from codegen_ll.embedding import Embedder
from codegen_ll.translation import CFile

SAVED = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "byte-order-mark": lambda text: b"\xef\xbb\xbf" + text,
    "latin-1-comment": lambda text: b"/* caf\xe9 */" + text,
    "no-last-newline": bytes.rstrip,
    "form-feeds": lambda text: text.replace(b"\n\n", b"\n\f\n"),
}
PRINTING = {
    "latin-1-string": (
        [],
        b'int puts(const char *); int main(void) { return !puts("caf\xe9  \xff"); }',
    ),
    "utf-8-string": (
        [],
        'int puts(const char *); int main(void) { return !puts("π  ≠ 3"); }'.encode(),
    ),
    "spliced-string": ([], b'int puts(const char *); int main(void) { return !puts("a\\\r\nb"); }'),
    "unicode-names": (
        [],
        (
            "int putchar(int); int größe(int π) { return π + "
            "1; } int main(void) { return !putchar(größe(64)); }"
        ).encode(),
    ),
    "c89": (
        ["-std=c89"],
        b"f(inline) int inline; { return inline + 1; } main() { return !putchar(f(64)); }",
    ),
    "c99": (
        ["-std=c99"],
        b"int putchar(int); int main(void) { for (int i = 65; i < 67; i++) putchar(i); }",
    ),
    "c11": (
        ["-std=c11"],
        (
            b"int putchar(int); int main(void) { return "
            b"!putchar(_Generic(1.0, double: 65, default: 66)); }"
        ),
    ),
    "c17": (
        ["-std=c17"],
        (
            b"int printf(const char *, ...); int main(void) "
            b'{ return !printf("%ld", __STDC_VERSION__); }'
        ),
    ),
    "c23": (
        ["-std=c23"],
        (
            b"int putchar(int); int main() { constexpr int a = 0b100'0001; bool "
            b"b = true; typeof(a) *p = nullptr; return p || !putchar(a + b); }"
        ),
    ),
}


@pytest.mark.parametrize("name", SAVED)
def test_the_way_that_a_file_is_saved_changes_nothing(translator, name):
    file = CFile(EXAMPLE, text=SAVED[name](EXAMPLE.read_bytes()))
    assert translator.translate(file).ir == translator.translate(EXAMPLE).ir
    assert (Embedder().embed(file).vectors == Embedder().embed(EXAMPLE).vectors).all()


@pytest.mark.parametrize("name", PRINTING)
def test_the_models_program_prints_clangs_bytes(cli, name, tmp_path):
    flags, text = PRINTING[name]
    (tmp_path / "a.c").write_bytes(text)
    assert cli("translate", tmp_path / "a.c", *flags, "-o", tmp_path / "a.ll")[0] == 0
    assert (
        output_of(tmp_path / "a.ll", tmp_path)
        == output_of(tmp_path / "a.c", tmp_path, *flags)
        != b""
    )


@pytest.mark.parametrize(
    "name", ["a b.c", "$(touch x);'&`y`\".c", "größe.c", "caf\udce9.c", "-a.c"]
)
def test_any_path_is_only_a_path(name, tmp_path):
    (tmp_path / name).write_text("int main(void) { return 0; }")
    for command in ("translate -o out/ --report report.json", "embed -o a.npz", "cc"):
        subprocess.run([*COMMAND, *command.split(), f"./{name}"], cwd=tmp_path, check=True)
    assert (tmp_path / "out" / name).with_suffix(".ll").is_file()
    assert {path.name for path in tmp_path.iterdir()} == {
        name,
        "out",
        "report.json",
        "a.npz",
        "a.out",
    }


def test_a_preprocessed_file_is_taken(cli, tmp_path):
    (tmp_path / "a.c").write_text("#include <stdio.h>\nint main(void) { return !putchar(65); }")
    subprocess.run(
        [native.CLANG_PATH, "-E", "-std=c99", "a.c", "-o", "a.i"], cwd=tmp_path, check=True
    )
    assert cli("translate", tmp_path / "a.i", "-o", tmp_path / "a.ll")[0] == 0
    assert output_of(tmp_path / "a.ll", tmp_path) == b"A"
    assert Embedder().embed(tmp_path / "a.i").names == ["main"]
    assert cli("cc", tmp_path / "a.i", "-o", tmp_path / "a.out")[0] == 0


@pytest.mark.parametrize(
    ("text", "data"), [("", ""), ("int n = 7;", "@n = dso_local global i32 7")]
)
def test_a_file_without_functions_makes_a_module(cli, text, data, tmp_path):
    (tmp_path / "a.c").write_text(text)
    status, ir, messages = cli("translate", tmp_path / "a.c")
    assert (status, native.compile_ir(ir)) == (0, "")
    assert data in ir
    assert "0 of 0 functions" in messages
    assert Embedder().embed(tmp_path / "a.c").vectors.shape == (0, 128)


def test_two_files_of_one_name_keep_their_folders(cli, tmp_path):
    for folder in ("one", "two"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "util.c").write_text(f"int {folder}(void) {{ return 1; }}")
    assert cli("translate", *tmp_path.glob("*/util.c"), "-o", tmp_path / "out")[0] == 0
    for folder in ("one", "two"):
        assert f"@{folder}(" in (tmp_path / "out" / folder / "util.ll").read_text()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.c", "int f(void);".encode("utf-16"), "UTF-16"),
        ("a.c", "int f(void);".encode("utf-16-le"), "UTF-16"),
        ("a.c", "int f(void);".encode("utf-16-be"), "UTF-16"),
        ("a.c", "int f(void);".encode("utf-32"), "UTF-32"),
        ("a.cpp", b"int f(void) { return 1; }", "this is C++"),
        ("a.c", b"#include <vector>\nint f() { return 1; }", "this is C++"),
        ("a.c", b"class A { public: int f(); };", "this is C++"),
    ],
)
def test_what_is_not_c_is_named(cli, name, text, cause, tmp_path):
    (tmp_path / name).write_bytes(text)
    status, _, messages = cli("translate", tmp_path / name)
    assert status == 2
    assert cause in messages.splitlines()[0]


def test_ir_from_a_newer_llvm_is_named(cli, tmp_path):
    (tmp_path / "a.c").write_text("void f(int *p) {}")
    (tmp_path / "a.ll").write_text("define void @f(ptr captures(none) %p) {\n  ret void\n}\n")
    status, _, messages = cli("embed", tmp_path / "a.ll", "-o", tmp_path / "a.npz")
    assert status == 2
    assert "a.ll: error: this IR is from a newer LLVM" in messages
    assert (
        "a.ll: this IR is from a newer LLVM"
        in cli("evaluate", tmp_path / "a.c", "--candidates", tmp_path)[2]
    )


def test_a_comment_about_cpp_does_not_make_a_broken_c_file_cpp(cli, tmp_path):
    (tmp_path / "a.c").write_text("/* like std::swap */ int f( {")
    status, _, message = cli("translate", tmp_path / "a.c")
    assert (status, "C++" in message) == (2, False)
