"""Modules whose functions are at different levels must mean what the C means."""

import json
import os
import re
import shutil
import subprocess
import time

import pytest
from conftest import EXAMPLE, PROGRAMS, compiled, output_of
from stand_ins import Replay, ladder, words_of
from test_benchmarks import benchmark

from codegen_ll import native
from codegen_ll.cli import main
from codegen_ll.driver import Models, total
from codegen_ll.models.folder import SHIPPED, WEIGHTS, shipped_folder
from codegen_ll.translation import Author, CFile, Check, InputError, Mode, Translator
from codegen_ll.translation.confidence import UNCALIBRATED, load_threshold, save_threshold

PRINTF = "int printf(const char *, ...);\n"
THREE = """
int top(int x) { int y = x + x; return y - x; }
int middle(int n) { int s = 0; for (int i = 0; i < n; i++) s += i; return s; }
static int bottom(int x) { int y = x * 3; return y; }
int main(void) { printf("%d\\n", top(1) + middle(4) + bottom(5)); return 0; }
"""
CASES = {
    "macros": """
        #ifdef __OPTIMIZE__
        struct pair { char pad[3]; long a; int b; };
        static int only_optimised(void) { return 7; }
        #else
        struct pair { int b; short a; };
        #define only_optimised() 1
        #endif
        void fill(struct pair *p) { p->a = only_optimised(); p->b = sizeof *p; }
        int main(void) { struct pair p; fill(&p); printf("%d %d\\n", (int)p.a, p.b); }""",
    "statics and strings": """
        const char *name(int n) { static const char *names[] = {"a", "bc"}; return names[n]; }
        int count(void) { static int n; { static int n = 5; if (++n > 6) return n; } return ++n; }
        int main(void) {
            char own[] = "xyz";
            int first = count();
            printf("%s %s %s %d %d\\n", name(1), "bc", own, first, count());
        }""",
    "labels that -O1 merges": """
        int run(const char *code) {
            static void *table[] = {&&skip, &&add, &&end};
            int sum = 0;
            goto *table[*code++];
        skip:
        add:
            sum += 2;
            goto *table[*code++];
        end:
            return sum;
        }
        int main(void) { printf("%d\\n", run("\\0\\1\\0\\2")); }""",
    "inline functions": """
        #include <ctype.h>
        #include <stdlib.h>
        extern inline __attribute__((gnu_inline, always_inline)) int twice(int x) { return 2 * x; }
        inline int thrice(int x) { return 3 * x; }
        extern int thrice(int);
        int main(int n, char **v) {
            printf("%d\\n", twice(atoi("21")) + thrice(toupper('a' + n)));
        }""",
    "hints and attributes": """
        __attribute__((optnone, noinline)) int plain(int x) { int y = x; return y + 1; }
        int pick(int x) {
            if (__builtin_expect(x > 3, 0)) return 1;
            switch (x) { case 1: break; case 2: return 5; }
            { int a[4] = {x}; return a[0]; }
        }
        int main(void) { printf("%d %d\\n", plain(1), pick(1) + pick(2) + pick(9)); }""",
}


@pytest.fixture
def source(tmp_path):
    def write(text):
        (tmp_path / "a.c").write_text(PRINTF + text)
        return tmp_path / "a.c"

    return write


def runs_as_the_c_does(translation, folder, *flags):
    assert translation.ok, [one.problem for one in translation.functions]
    (folder / "ours.ll").write_text(translation.ir)
    expected = output_of(translation.path, folder, "-O1", *flags)
    return output_of(folder / "ours.ll", folder) == expected


def levels(translation):
    return {one.name: one.level for one in translation.functions}


def body(ir, name):
    return re.search(rf"^define [^\n]*@{name}\(.*?^}}", ir, re.MULTILINE | re.DOTALL)[0]


def test_each_function_stands_as_high_as_it_is_confirmed(source, tmp_path):
    translation = ladder({"top"}, {"top", "middle"}).translate(source(THREE))
    assert levels(translation) == {"top": 1, "middle": "ssa", "bottom": 0, "main": 0}
    assert {(one.author, one.check) for one in translation.functions} == {
        (Author.MODEL, Check.EXACT)
    }
    ir = translation.ir
    assert "add" not in body(ir, "top")
    assert "phi" in body(ir, "middle") and "alloca" not in body(ir, "middle")
    assert "alloca" in body(ir, "bottom")
    said = re.findall(r"^; This body is at (\S+)\.\n(?:;.*\n)*define .*@(\w+)", ir, re.MULTILINE)
    assert {name: level for level, name in said} == {
        name: f"-O{level}" for name, level in levels(translation).items()
    }
    assert runs_as_the_c_does(translation, tmp_path)


@pytest.mark.parametrize("level", [1, "ssa", 0])
@pytest.mark.parametrize("name", CASES)
def test_a_lower_body_means_the_same_in_the_module(source, tmp_path, name, level):
    translator = ladder(None if level == 1 else (), None if level == "ssa" else ())
    # The top model is asked first and is wrong, so its reference has been made.
    translator.proposer.guess = lambda function: [words_of(function)[:0]]
    translation = translator.translate(source(CASES[name]))
    assert runs_as_the_c_does(translation, tmp_path)
    assert levels(translation)["main"] == level
    if level == 0:
        assert set(levels(translation).values()) == {0}


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_programs_run_with_their_functions_at_alternate_levels(path, tmp_path):
    names = [one.name for one in native.compile_c(CFile(path), 1).functions]
    translation = ladder(names[::3], names[1::3]).translate(path, Mode.FALLBACK)
    assert translation.levels.total() >= 0.9 * len(names)
    assert runs_as_the_c_does(translation, tmp_path)


def test_flags_that_change_the_macros_of_a_level_are_kept(source, tmp_path):
    text = """#if defined __NO_INLINE__ && defined __OPTIMIZE__
        #define N 1
        #else
        #define N 2
        #endif
        int main(void) { printf("%d\\n", N); }"""
    translation = ladder().translate(CFile(source(text), ["-fno-inline"]))
    assert levels(translation) == {"main": 0}
    assert runs_as_the_c_does(translation, tmp_path, "-fno-inline")


def test_the_time_of_day_does_not_keep_a_function_from_stepping_down(source):
    slow = Replay(1, (), lambda function: time.sleep(1) or [])
    translation = ladder(slow).translate(source("const char *now(void) { return __TIME__; }"))
    assert levels(translation) == {"now": 0}


def test_a_pipe_is_read_once(tmp_path):
    reader, writer = os.pipe()
    os.write(writer, b"int one(void) { return 1; }")
    os.close(writer)
    assert levels(ladder().translate(f"/dev/fd/{reader}")) == {"one": 0}
    os.close(reader)


def test_a_function_that_no_level_confirms_is_declared_or_clangs(source, tmp_path):
    wrong = Replay(1, (), lambda function: [words_of(function)[:0]])
    translator = ladder(wrong, o0={"top", "bottom", "main"})
    (left,) = (one for one in translator.translate(source(THREE)).functions if one.level is None)
    assert (left.name, left.author) == ("middle", Author.NOBODY)
    assert left.problem.startswith("at -O0: ")
    translation = translator.translate(source(THREE), Mode.FALLBACK)
    assert levels(translation)["middle"] == 0
    assert all(word in body(translation.ir, "middle") for word in ("from_clang", "alloca"))
    assert runs_as_the_c_does(translation, tmp_path)


def test_unchecked_steps_down_by_confidence_and_never_by_the_reference(source, tmp_path):
    (wrong,) = compiled("int top(int x) { int y = x + x; return y + x; }", 1).functions
    guesses = {
        "top": lambda function: words_of(wrong),
        "middle": lambda function: words_of(function, 2 * UNCALIBRATED),
        "bottom": lambda function: words_of(function, steered=True),
        "main": lambda function: type(words := words_of(function))(words[:1]),
    }

    def guess(function):
        program = guesses[function.name](function)
        program.log_probability = getattr(program, "log_probability", 0)
        return [program]

    translation = ladder(Replay(1, (), guess), None).translate(source(THREE), Mode.UNCHECKED)
    assert levels(translation) == {"top": 1, "middle": "ssa", "bottom": "ssa", "main": "ssa"}
    assert {one.check for one in translation.functions} == {Check.NONE}
    assert not runs_as_the_c_does(translation, tmp_path)


def test_a_model_without_confidence_cannot_step_down_unchecked(source):
    translator = ladder(Replay(1, (), lambda function: [[*words_of(function)]]))
    with pytest.raises(InputError, match="gives no confidence"):
        translator.translate(source(THREE), Mode.UNCHECKED)


def test_a_threshold_holds_only_for_the_weights_that_it_was_measured_with(tmp_path):
    (tmp_path / WEIGHTS).write_bytes(b"these")
    assert load_threshold(tmp_path) == UNCALIBRATED
    save_threshold(tmp_path, -2.5)
    assert load_threshold(tmp_path) == -2.5
    (tmp_path / WEIGHTS).write_bytes(b"others")
    assert load_threshold(tmp_path) == UNCALIBRATED


def test_the_shipped_models_are_calibrated():
    folders = {path.parent for path in SHIPPED.glob(f"O*/{WEIGHTS}")} - {shipped_folder(0)}
    assert folders and all(load_threshold(folder) != UNCALIBRATED for folder in folders)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lower_models": [Replay(0)]}, "only when stepping down"),
        ({"step_down": True, "lower_models": [Replay(1)]}, "is not below -O1"),
        ({"step_down": True, "lower_models": [Replay(0), Replay(0)]}, "two lower models"),
    ],
)
def test_lower_models_that_do_not_fit_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Translator(Replay(1), **options)


@pytest.fixture(scope="module")
def o1_as_ssa(tmp_path_factory):
    """A real model's folder for -Ossa. It writes -O1's IR, so it is seldom right."""
    folder = shutil.copytree(shipped_folder(1), tmp_path_factory.mktemp("models") / "ssa")
    description = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(description | {"level": "ssa"}))
    return folder


def test_the_command_reports_each_level(cli, o1_as_ssa, tmp_path):
    status, ir, messages = cli(
        *("translate", EXAMPLE, "-O1", "--step-down", "--lower-model", o1_as_ssa, "--jobs", 1),
        *("--report", tmp_path / "report.json"),
    )
    (file,) = json.loads((tmp_path / "report.json").read_text())["files"]
    found = [one["level"] for one in file["functions"]]
    assert status == 0 and set(found) <= {1, "ssa", 0}
    assert ir.count("; This body is at -O1.") == found.count(1) > 0
    assert f"{found.count(1)} at -O1" in messages
    (tmp_path / "ours.ll").write_text(ir)
    assert output_of(tmp_path / "ours.ll", tmp_path) == output_of(EXAMPLE, tmp_path)


def test_calibration_stores_the_threshold_that_it_prints(o1_as_ssa):
    last_line = benchmark("calibrate.py", o1_as_ssa, EXAMPLE, "--right", "0.5").splitlines()[-1]
    assert float(last_line.split()[0]) == round(load_threshold(o1_as_ssa), 2)
    assert load_threshold(o1_as_ssa) not in (UNCALIBRATED, load_threshold(shipped_folder(1)))


@pytest.mark.skipif(not shutil.which("csmith"), reason="needs CSmith")
def test_a_csmith_program_is_built_by_stepping_down(o1_as_ssa, monkeypatch):
    monkeypatch.setenv("CODEGEN_LL_LOWER_MODELS", str(o1_as_ssa))
    authors, passed = benchmark("stepping_down.py", "--csmith", "1").splitlines()
    assert "at -O1" in authors and passed == "CSmith: 1 of 1 tests pass"


@pytest.fixture
def cc(tmp_path, monkeypatch, capfd):
    """Runs `cc` on a.c in this process, with these models. Returns status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CODEGEN_LL_TALLY", str(tmp_path / "tally"))

    def run(translator, line):
        monkeypatch.setattr(Models, "translator", lambda *_: translator)
        capfd.readouterr()
        return (main(["cc", *line.split(), "a.c"]), *capfd.readouterr())

    return run


def printed(*command):
    return subprocess.run(command, check=True, capture_output=True, timeout=20).stdout


@pytest.mark.parametrize("name", CASES)
def test_cc_builds_by_stepping_down_with_debug_information(cc, source, tmp_path, name):
    expected = output_of(source(CASES[name]), tmp_path, "-O2")
    assert cc(ladder({"main"}, {"fill", "count", "twice"}), "-O2 -g --step-down") == (0, "", "")
    assert printed("./a.out") == expected
    assert json.loads((tmp_path / "tally").read_text())["clang"] == 0


def test_cc_runs_no_pass_but_the_back_end_when_it_steps_down(cc, source, tmp_path):
    source(THREE)
    translator = ladder({"top"}, {"middle"})
    ir = cc(translator, "-O2 --step-down -S -emit-llvm -o -")[1]
    assert "alloca" in body(ir, "bottom") and "@bottom(" in body(ir, "main")
    written = translator.translate("a.c").ir
    for name in ("top", "middle", "bottom", "main"):
        opcodes = [
            re.findall(r"^  (?:%\S+ = )?(\w+)", body(one, name), re.M) for one in (ir, written)
        ]
        assert opcodes[0] == opcodes[1]
    assert "4 of 4 functions (100.0%): 1 at -O1, 1 at -Ossa, 2 at -O0" in total(tmp_path / "tally")


def test_a_lower_body_keeps_its_lines(cc, source):
    source("int f(int x) {\n int y = x + 1;\n\n return y * y;\n}")
    assembly = cc(ladder(), "-O1 -g --step-down -S -o -")[1]
    assert {"3", "5"} <= set(re.findall(r"\.loc\s+\d+ (\d+)", assembly))


def test_cc_at_ssa_has_the_macros_of_o0_and_the_optimising_back_end(cc, source, tmp_path):
    translator = Translator(Replay("ssa"))
    for name in ("macros", "inline functions"):
        expected = output_of(source(CASES[name]), tmp_path)
        assert cc(translator, "-O2 -Ossa")[0] == 0
        assert printed("./a.out") == expected
    source(THREE)
    assembly = cc(translator, "-Ossa -S -o -")[1]
    assert "(%rbp)" not in assembly.partition("middle:")[2].partition(".Lfunc_end")[0]
    assert "callq\tbottom" in assembly


def test_cc_unchecked_builds_with_the_first_choice_or_fails(cc, source, tmp_path):
    expected = output_of(source(THREE), tmp_path)
    assert cc(ladder({"top"}, {"middle"}), "-O1 -g --step-down --unchecked")[0] == 0
    assert printed("./a.out") == expected
    assert cc(ladder(o0={"main"}), "-O1 --step-down --unchecked -c")[0] == 1
    assert not (tmp_path / "a.o").exists()
