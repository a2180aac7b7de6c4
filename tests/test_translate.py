import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import EXAMPLE, PROGRAMS, ROOT, output_of

from codegen_ll import native
from codegen_ll.models.folder import shipped_folder
from codegen_ll.translation import Author, CFile, CompileError, Mode

ADD = "int add(int a, int b) { return a + b; }\n"
# No training source has this builtin, so the model cannot know the name of its intrinsic.
BEYOND_THE_MODEL = "int odd(int x) {\n  return __builtin_bitreverse8(x);\n}\n"


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "mixed.c"
    path.write_text(ADD + BEYOND_THE_MODEL + "int main(void) { return add(odd(1), -128); }\n")
    return path


def test_the_readmes_example_is_wholly_the_models_and_runs(tmp_path):
    command = [sys.executable, ROOT / "translate.py", EXAMPLE, "-o", "sort.ll", "--unchecked"]
    subprocess.run(command, cwd=tmp_path, check=True)
    expected = b"1 a\n4 this\n5 wrote\n7 program\n11 Transformer\n"
    assert output_of(tmp_path / "sort.ll", tmp_path) == expected


def test_the_readmes_example_is_confirmed(cli):
    status, ir, messages = cli("translate", EXAMPLE)
    assert status == 0
    assert ir.count("\ndefine ") == 5
    assert "the model wrote 5 of 5 functions" in messages


def test_by_default_a_wrong_function_is_left_as_a_declaration(cli, source):
    status, ir, messages = cli("translate", source)
    assert status == 1
    assert "define dso_local i32 @add(" in ir
    assert "declare dso_local i32 @odd(" in ir
    assert "bitreverse" not in ir
    assert f"{source}:2: odd is left as a declaration" in messages
    assert native.compile_ir(ir) == ""


def test_the_difference_from_clang_is_shown(translator, tmp_path):
    (function,) = translator.translate(CFile(tmp_path / "a.c", ["-fwrapv"], ADD.encode())).functions
    assert "-  %7 = add i32 %5, %6\n+  %7 = add nsw i32 %5, %6" in function.problem


def test_fallback_marks_and_counts_clangs_bodies(cli, source, tmp_path):
    output, report = tmp_path / "out.ll", tmp_path / "report.json"
    status, _, messages = cli(
        "translate", source, "--fallback", "clang", "-o", output, "--report", report
    )
    assert status == 0
    assert "Clang wrote 1" in messages
    (marked,) = output.read_text().split("This body is Clang's")[1:]
    assert "@odd(" in next(line for line in marked.splitlines() if line.startswith("define"))
    authors = {
        one["name"]: one["author"]
        for one in json.loads(report.read_text())["files"][0]["functions"]
    }
    assert authors == {"add": "model", "odd": "clang", "main": "model"}
    assert output_of(output, tmp_path) == b""


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_programs_with_fallback_print_what_clangs_print(translator, path, tmp_path):
    translation = translator.translate(path, Mode.FALLBACK)
    assert any(function.author is Author.MODEL for function in translation.functions)
    (tmp_path / "out.ll").write_text(translation.ir)
    assert output_of(tmp_path / "out.ll", tmp_path) == output_of(path, tmp_path)


def test_a_missing_static_function_does_not_link_to_the_librarys(translator, tmp_path):
    text = (
        BEYOND_THE_MODEL.replace("int odd", "static int toupper")
        + "int main(void) { return toupper(1); }"
    )
    (tmp_path / "out.ll").write_text(
        translator.translate(CFile(tmp_path / "a.c", text=text.encode())).ir
    )
    with pytest.raises(subprocess.CalledProcessError, match="clang"):
        output_of(tmp_path / "out.ll", tmp_path)


def test_an_alias_of_a_missing_function_leaves_a_valid_module(translator, tmp_path):
    text = BEYOND_THE_MODEL + 'int other(int) __attribute__((alias("odd")));'
    assert translator.translate(CFile(tmp_path / "a.c", text=text.encode())).problem == ""


def test_a_function_far_longer_than_any_in_training(translator, tmp_path):
    body = "".join(f"if (a[{n}] > x) x += a[{n}] * 3; else g(x, {n});\n" for n in range(1, 400))
    file = CFile(
        tmp_path / "long.c",
        text=f"void g(int, long); int f(int *a, int x) {{ {body} return x; }}".encode(),
    )
    assert len(native.compile_c(file).functions[0].tokens()) > 10_000
    assert translator.translate(file).ok


def test_compiler_flags_apply_in_order(cli, tmp_path):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers" / "n.h").write_text("#define FROM_HEADER 5\n")
    (tmp_path / "first.h").write_text("#define FIRST 6\n")
    path = tmp_path / "a.c"
    path.write_text("#include <n.h>\nlong n[] = {FROM_HEADER, FIRST, N, __STDC_VERSION__};")
    flags = [
        "-I",
        tmp_path / "my headers",
        "-include",
        tmp_path / "first.h",
        "-DN=1",
        "-UN",
        "-D",
        "N=7",
        "-std=c99",
    ]
    status, ir, _ = cli("translate", path, *flags)
    assert status == 0
    assert "[i64 5, i64 6, i64 7, i64 199901]" in ir


def test_several_files_go_to_a_folder_and_a_bad_one_costs_only_itself(cli, tmp_path):
    for name, text in {"a b.c": ADD, "bad.c": "int f( {", "empty.c": ""}.items():
        (tmp_path / name).write_text(text)
    status, _, messages = cli("translate", *sorted(tmp_path.glob("*.c")), "-o", tmp_path / "out")
    assert status == 2
    assert "bad.c:1:" in messages
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a b.ll", "empty.ll"]


def test_outputs_that_would_lose_something_are_refused(cli, source, tmp_path):
    before = source.read_text()
    twin = shutil.copy(source, source.with_suffix(".i"))
    assert "translate them separately" in cli("translate", source, twin, "-o", tmp_path / "out")[2]
    assert cli("translate", source, "-o", source)[0] == 2
    assert source.read_text() == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"int f(void) {\n  return 1\n}", "bad.c:2:11: error: expected ';'"),
        (b'#include "absent.h"', "bad.c:1:10: fatal error: 'absent.h' file not found"),
        (ADD.encode("utf-16"), "UTF-16"),
        (None, "No such file"),
    ],
)
def test_bad_input_leaves_the_output_as_it_was(cli, tmp_path, text, cause):
    if text:
        (tmp_path / "bad.c").write_bytes(text)
    (tmp_path / "out.ll").write_text("earlier")
    status, _, messages = cli("translate", tmp_path / "bad.c", "-o", tmp_path / "out.ll")
    assert status == 2
    assert cause in messages
    assert (tmp_path / "out.ll").read_text() == "earlier"


def edit_description(**changes):
    def damage(folder):
        path = folder / "model.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return damage


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda folder: (folder / "model.json").unlink(), "has no model.json"),
        (lambda folder: (folder / "model.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "model.safetensors").unlink(), "model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"\x10" * 99), "damaged"),
        (edit_description(shape={"width": 64}), "damaged"),
        (edit_description(format_version=99), "format version 99"),
        (edit_description(representation="other"), "another representation"),
    ],
)
def test_a_damaged_model_leaves_the_output_as_it_was(cli, tmp_path, damage, cause):
    damage(shutil.copytree(shipped_folder(0), tmp_path / "model"))
    (tmp_path / "out.ll").write_text("earlier")
    status, _, messages = cli(
        "translate", EXAMPLE, "--model", tmp_path / "model", "-o", tmp_path / "out.ll"
    )
    assert status == 2
    assert cause in messages
    assert len(messages.splitlines()) == 1
    assert (tmp_path / "out.ll").read_text() == "earlier"


def test_the_o1_model_optimises(cli, tmp_path):
    (tmp_path / "a.c").write_text(
        "struct s { int a, b; }; int f(struct s *p) { int x = p->b; return x * 4; }"
    )
    status, ir, _ = cli("translate", tmp_path / "a.c", "-O1", "--unchecked")
    assert status == 0
    assert "getelementptr inbounds i8, ptr %p, i64 4" in ir
    assert "shl nsw i32 %1, 2" in ir
    assert "alloca" not in ir


def test_a_file_that_crashes_its_worker_costs_only_itself(translator, tmp_path, monkeypatch):
    compile_c = native.compile_c
    monkeypatch.setattr(
        native,
        "compile_c",
        lambda file, level: os._exit(9) if file.path.name == "b.c" else compile_c(file, level),
    )
    files = [CFile(tmp_path / name, text=ADD.encode()) for name in ("a.c", "b.c", "c.c")]
    first, second, third = translator.translate_all(files, jobs=2)
    assert first.ok and third.ok
    assert "b.c: error: crashed" in str(second)


def test_the_api_raises_on_a_syntax_error(translator, tmp_path):
    with pytest.raises(CompileError, match=r"a\.c:1:"):
        translator.translate(CFile(tmp_path / "a.c", text=b"int f( {"))
