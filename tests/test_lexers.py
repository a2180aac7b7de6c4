import random
from pathlib import Path

import pytest
from conftest import PROGRAMS

from codegen_ll import native
from codegen_ll.system.errors import CompileError, InputError

IR_TOKENS = [
    ("LocalVar", "%x.addr"), ("LocalVar", '%"a b;c"'), ("LocalVarID", "%12"),
    ("GlobalVar", "@.str"), ("StringConstant", '"a   b ; é\\00"'), ("Type", "i32"), ("Type", "ptr"),
    ("APSInt", "-7"), ("APFloat", "1.500000e+00"), ("APFloat", "0x3FF0000000000000"),
    ("Keyword", "nsw"), ("Keyword", "getelementptr"), ("Punctuation", "..."), ("Punctuation", "="),
    ("AttrGrpID", "#0"), ("LabelStr", "if.then:"), ("LabelID", "3:"), ("MetadataVar", "!tbaa"),
]  # fmt: skip
C_TOKENS = [
    ("identifier", b"name"), ("identifier", "größe".encode()), ("while", b"while"),
    ("arrow", b"->"), ("numeric_constant", b"0x1p-3f"), ("string_literal", b'"/* a  \\" \xe9 */"'),
    ("l_brace", b"{"), ("char_constant", b"'\\''"), ("lesslessequal", b"<<="),
    ("wide_string_literal", b'L"w"'), ("int", b"in\\\nt"),
]  # fmt: skip


@pytest.mark.parametrize("seed", range(20))
def test_ir_tokens_come_back_exactly(seed):
    chance = random.Random(seed)
    tokens = chance.choices(IR_TOKENS, k=60)
    gaps = [" ", "\t\n", "\r\n", '; a "comment\n']
    assert native.lex_ir("".join(text + chance.choice(gaps) for _, text in tokens)) == tokens


@pytest.mark.parametrize("seed", range(20))
def test_c_tokens_come_back_exactly(seed):
    chance = random.Random(seed)
    tokens = chance.choices(C_TOKENS, k=60)
    gaps = [b" ", b"\r\n", b' /* "x */ ', b" // y\n"]
    assert native.lex_c(b"".join(text + chance.choice(gaps) for _, text in tokens)) == tokens


def test_text_that_is_no_ir_token_names_its_line():
    with pytest.raises(InputError, match="line 2"):
        native.lex_ir("ret void\nnonsense")


def test_the_preprocessor_takes_flags():
    file = native.CFile(Path("test.c"), ["-DN=4"], b"#define TWICE(x) (2 * x)\nint n = TWICE(N);")
    assert b"int n = (2 * 4);" in native.preprocess_c(file)


@pytest.mark.parametrize("for_training", [False, True])
def test_diagnostics_name_the_file_and_line(for_training):
    file = native.CFile(Path("broken.c"), text=b"int f(void) {\n  return missing;\n}")
    with pytest.raises(CompileError, match=r"broken\.c:2:10: error: use of undeclared identifier"):
        native.compile_c(file, for_training=for_training)


def test_the_verifier_reports_and_does_not_abort():
    assert native.verify_ir(native.compile_c(native.CFile(PROGRAMS[0])).finish()[0]) == ""
    assert "expected type" in native.verify_ir("define @f")
    undominated = "define i32 @f() {\n %a = add i32 %b, 1\n %b = add i32 %a, 1\n ret i32 %a\n}"
    debug_version = '\n!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}'
    assert "does not dominate" in native.verify_ir(undominated + debug_version)


def test_compiling_finds_what_the_verifier_cannot():
    module = 'define void @f() {\n call void asm "%s", ""()\n ret void\n}'
    assert native.compile_ir(module % "nop") == ""
    assert native.verify_ir(module % "nonsense") == ""
    assert "invalid instruction" in native.compile_ir(module % "nonsense")
