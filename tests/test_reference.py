"""The references, which every score rests on, are what the real `clang-19` emits."""

import re
import runpy
import subprocess

import pytest
from conftest import EXAMPLE, PROGRAMS, ROOT
from test_meaning import FORTIFIED, NAMES, PRINTF

from codegen_ll import native

ONE_FUNCTION = (ROOT / "tests" / "one_function.txt").read_text().split("\n\n")
_TOKEN = re.compile(r'c?"[^"]*"|[%@][\w.$-]+|[#!]\d+|^[\w.]+:|;.*', re.MULTILINE)


def clangs(path, *flags):
    command = [native.CLANG_PATH, "-std=gnu17", "-w", "-S", "-emit-llvm", *flags, path, "-o", "-"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def entities(module):
    """Each definition and each declaration that is used, with what LLVM numbers spelled out."""
    module = re.sub(r" !codegen_ll.from_clang !\d+", "", module)
    groups = dict(re.findall(r"^attributes (#\d+) = (.*)", module, re.MULTILINE))
    nodes = dict(re.findall(r"^(!\d+) = (.*)", module, re.MULTILINE))
    own = re.findall(r"^(@\S+) = (?:private|internal)", module, re.MULTILINE)
    own = {name: f"@own{number}" for number, name in enumerate(own)}

    def spelled(text, names, within=()):
        def spell(match):
            token = match[0]
            if token in nodes:
                return "self" if token in within else spelled(nodes[token], {}, (*within, token))
            if token.endswith(":") or (
                token[0] == "%" and not re.match(r"%(struct|union)\.", token)
            ):
                return f"%{names.setdefault(token.strip('%:'), len(names))}"
            return "" if token[0] == ";" else groups.get(token) or own.get(token, token)

        return " ".join(_TOKEN.sub(spell, text).split())

    pattern = r"^define (?s:.*?)^}|^(?:@|declare |module asm|target |!llvm\.module).*"
    found = re.findall(pattern, module, re.MULTILINE)

    def is_unused(text):
        name = re.match(r"declare [^@]*(@[\w.]+)|(@[\w.]+) = (?:extern|private)", text)
        return name and len(re.findall(re.escape(name[1] or name[2]) + r"(?![\w.])", module)) == 1

    return sorted(spelled(text, {}) for text in found if not is_unused(text))


@pytest.mark.parametrize(
    "text",
    [
        *(path.read_text() for path in [*PROGRAMS, EXAMPLE]),
        *(PRINTF + one for one in [*NAMES.values(), FORTIFIED]),
    ],
    ids=[*(path.stem for path in [*PROGRAMS, EXAMPLE]), *NAMES, "fortified"],
)
def test_the_o0_reference_is_clangs_whole_module(text, tmp_path):
    (path := tmp_path / "a.c").write_text(text)
    ours, problem = native.compile_c(native.CFile(path, with_unused=False)).finish()
    # Without LLVM's passes, of which -O0 runs one: it inlines `always_inline` functions.
    theirs = entities(clangs(path, "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names"))
    assert not problem
    assert any(one.startswith("define") for one in theirs)
    assert entities(ours) == theirs


@pytest.mark.parametrize("text", ONE_FUNCTION, ids=lambda text: text.split("\n")[0].strip("/ "))
def test_the_o1_reference_is_clangs_on_a_file_of_one_function(text, tmp_path):
    (path := tmp_path / "a.c").write_text(text)
    unit = native.compile_c(native.CFile(path), 1)
    (function,) = unit.functions
    # Clang would store a table of strings as offsets, which the reference never does.
    flags = ["-fno-pic"] if text.startswith("// table of strings") else []
    comparison = function.compare(native.ForeignModule(unit, clangs(path, "-O1", *flags)))
    assert comparison.text == function.reference(native.Rendering.COMMON)
    assert comparison.exact, comparison.objection


def test_the_benchmark_tells_inlining_from_the_reference(tmp_path, capsys):
    (tmp_path / "a.c").write_text(
        "static int a(int x) { return x; } int b(void) { return a(1); } int c(void) { return 2; }"
    )
    runpy.run_path(ROOT / "benchmarks" / "reference.py")["main"]([str(tmp_path), "-O1", "--list"])
    printed = capsys.readouterr().out
    assert "inlined or changed away: a\n" in printed
    assert "different: b\n" in printed
    assert "1  33.33% exact" in printed
