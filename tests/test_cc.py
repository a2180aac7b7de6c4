"""`cc` beside the real Clang: with the same arguments, the two must do the same."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COMMAND

from codegen_ll import native
from codegen_ll.cli import main
from codegen_ll.driver import Models
from codegen_ll.models.folder import shipped_folder

FILES = {
    "lib.h": "int twice(int);\n",
    "lib.c": """int missing(void);
        static int unused(void) { return missing(); }
        int twice(int x) { return 2 * x; }""",
    "main.c": """#include <stdio.h>
        #include "lib.h"
        int main(void) { printf("%d\\n", twice(N)); return 0; }""",
    "Makefile": """CFLAGS = -O2 -g -Wall -Werror -Wno-unused-function -MD -fPIC -D N=21 -pipe
        main: main.o lib.o""",
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
        project(p C)
        add_compile_definitions(N=21)
        add_library(lib SHARED lib.c)
        add_executable(main main.c)
        target_link_libraries(main lib)
        target_precompile_headers(main PRIVATE <stdio.h> lib.h)
        enable_testing()
        add_test(doubles main)
        set_tests_properties(doubles PROPERTIES PASS_REGULAR_EXPRESSION "^42")""",
    "inc/level.h": "#define LEVEL 5\n",
    "options": "-D 'LEVEL=(3 + 4)' @more-options",
    "more-options": "-funsigned-char",
    "open-quote": "'-DLEVEL=8",
    "assembly.c": 'void pause(void) { __asm__("no such instruction"); }',
    "answer.S": ".data\n.globl answer\nanswer: .long 6 * 7\n",
    "probe.c": """int printf(const char *, ...);
        #if __has_include(<level.h>)
        #include <level.h>
        #endif
        #ifndef LEVEL
        #define LEVEL 0
        #endif
        #ifdef __OPTIMIZE__
        #define OPTIMISED 1
        #else
        #define OPTIMISED 0
        #endif
        enum small { ONE };
        int main(void) {
            char c = 200;
            printf("%ld %d %d %d %d", __STDC_VERSION__, LEVEL, OPTIMISED, c, __GNUC__);
            printf(" %d %s %s\\n", (int)sizeof(enum small), "??-", __FILE__);
            return 0;
        }""",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "inc").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CC", shlex.join([*COMMAND, "cc"]))
    monkeypatch.setenv("CODEGEN_LL_TALLY", str(tmp_path / "tally"))
    return tmp_path


@pytest.fixture
def cc(project, translator, monkeypatch, capfd):
    """Runs `cc` in this process, on the model that is loaded. Returns status, stdout and stderr."""
    if "CODEGEN_LL_MODEL" not in os.environ:
        monkeypatch.setattr(Models, "translator", lambda *_: translator)

    def run(line):
        capfd.readouterr()
        return (main(["cc", *shlex.split(line)]), *capfd.readouterr())

    return run


def clang(line):
    done = subprocess.run([native.CLANG_PATH, *shlex.split(line)], capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def ran(program="./a.out"):
    done = subprocess.run([program], capture_output=True, text=True)
    return done.returncode, done.stdout


def authors():
    records = [*map(json.loads, Path("tally").read_text().splitlines())]
    return tuple(sum(record[author] for record in records) for author in ("model", "clang"))


def test_make_builds_a_program_and_the_tally_counts_it(cli, project):
    subprocess.run(["make"], check=True)
    assert ran("./main") == (0, "42\n")
    assert (project / "main.d").read_text().startswith("main.o: main.c")
    assert "lib.h" in (project / "main.d").read_text()
    assert "the model wrote 2 of 2 functions" in cli("cc", "--tally", "tally")[1]


@pytest.mark.skipif(not shutil.which("cmake") and not os.environ.get("CI"), reason="needs CMake")
def test_cmake_builds_and_tests_a_project_with_a_precompiled_header(project):
    subprocess.run(["cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=RelWithDebInfo"], check=True)
    (project / "tally").unlink()
    subprocess.run(["cmake", "--build", "build"], check=True)
    subprocess.run(["ctest", "--no-tests=error"], cwd="build", check=True)
    assert list(project.glob("build/**/*.pch"))
    assert authors() == (2, 0)


@pytest.mark.parametrize(
    "flags",
    [
        "--std=c99",
        "--std c11",
        "--include=inc/level.h",
        "--define-macro=LEVEL=4",
        "-Wp,-include,inc/level.h",
        "-Xpreprocessor -DLEVEL=2",
        "-Xclang -include -Xclang inc/level.h",
        "-iprefix ./ -iwithprefix inc",
        "--include-directory inc",
        "-trigraphs -w",
        "-funsigned-char -fshort-enums",
        "-fgnuc-version=9.1.0 --target=x86_64-linux-gnu",
        "-O2",
        "-Os -g",
        "-O1 -save-temps",
        "@options",
        "@open-quote",
    ],
)
def test_a_flag_means_what_it_does_to_clang(cc, flags):
    assert clang("-w ./probe.c -o plain")[0] == 0
    assert cc(f"{flags} ./probe.c") == clang(f"{flags} ./probe.c -o theirs")
    assert ran() == ran("./theirs") != ran("./plain")
    assert authors() == (1, 0)


@pytest.mark.parametrize(
    ("line", "written"),
    [
        ("-MMD -c lib.c answer.S", "lib.d answer.d"),
        ("-MD -MP -MT target -MF inc/deps -DN=1 -c main.c", "inc/deps"),
        ("-Wp,-MD,inc/deps -DN=1 -c main.c -o inc/x.o", "inc/deps"),
        ("-MD -DN=1 main.c lib.c -o program", "program.d"),
        ("-MJ entry.json -c lib.c", "entry.json"),
        ("-Wall -Wno-such-warning -H -DN=1 -c main.c lib.c", ""),
        ("-Wall -Werror -c lib.c", ""),
        ("-c main.c lib.c", ""),
        ("-c lib.c -lm -fno-such-flag", ""),
        ("-c lib.c -lm", ""),
        ("-c absent.c", ""),
        ("-c assembly.c", ""),
        ("-E -P lib.c", ""),
        ("-gsplit-dwarf -g -fstack-usage -c lib.c", ""),
        ("-S -emit-llvm lib.c", ""),
        ("--version", ""),
        ("-print-file-name=libc.so", ""),
    ],
)
def test_messages_and_files_are_clangs(cc, project, line, written):
    def outcome(compile):
        before = set(project.rglob("*")) | {project / "tally"}
        result, made = compile(line), set(project.rglob("*")) - before
        texts = [(project / name).read_text() for name in written.split()]
        for path in made:
            path.unlink()
        return result, made, texts

    assert outcome(cc) == outcome(clang)


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_c_comes_from_a_pipe(project, name):
    command = [*COMMAND, "cc", "-DN=4", "-I.", "-x", "c", name, "lib.c"]
    subprocess.run(command, input=FILES["main.c"], text=True, check=True)
    assert (ran(), authors()) == ((0, "8\n"), (2, 0))


def test_the_back_end_warns_too(cc):
    status, _, message = cc("-Wframe-larger-than=1 -DN=1 -c main.c")
    assert (status, "exceeds limit (1) in" in message) == (0, True)


def test_assembly_goes_to_stdout_when_asked(cc):
    status, assembly, _ = cc("-O2 -S lib.c -o -")
    assert (status, "twice:" in assembly) == (0, True)


OVERFLOW = """#include <string.h>
    char *volatile text = "more than fits";
    int main(void) { char room[4]; strcpy(room, text); return room[0] != 'm'; }"""
INLINE = """inline int cube(int x) { return x * x * x; }
    int main(int count, char **words) { return cube(count + 2); }"""


def test_an_optimised_build_is_fortified(cc, project):
    (project / "overflow.c").write_text(OVERFLOW)
    assert cc("-O2 -D_FORTIFY_SOURCE=2 overflow.c")[0] == 0
    assert (
        "buffer overflow detected"
        in subprocess.run(["./a.out"], capture_output=True).stderr.decode()
    )
    assert authors()[0] >= 1


@pytest.mark.parametrize("level", ["-O1", "-O2", "-Os"])
def test_an_optimised_build_inlines_what_c99_leaves_undefined(cc, project, level):
    (project / "inline.c").write_text(INLINE)
    assert cc(f"{level} inline.c")[0] == 0
    assert (ran()[0], authors()) == (27, (2, 0))


def test_the_optimiser_makes_clangs_code_of_the_models(cc, project):
    # The load of `count` leaves the loop only if alias analysis knows C's types.
    (project / "scale.c").write_text(
        "void scale(float *to, int *count) { for (int i = 0; i < *count; i++) to[i] *= 3; }"
    )
    line = "-O2 -mavx2 -Xclang -disable-lifetime-markers -S scale.c -o -"
    ours, theirs = (re.sub(r"\s*#.*", "", compile(line)[1]) for compile in (cc, clang))
    assert "ymm" in ours
    assert (ours, authors()) == (theirs, (1, 0))


DEBUGGED = """struct pair { long low, high, spare; };
int total(struct pair range) {
    static int calls;
    int sum = 0;
    for (int i = range.low;
         i < range.high; i++)
        sum += i;
    if (sum > 9)
        goto done;
    calls++;
done:
    return sum + calls;
}
"""


@pytest.mark.parametrize("flags", ["-g", "-O2 -g", "-gline-tables-only -gdwarf-4"])
def test_debug_information_is_clangs(cc, project, flags):
    def described(compile):
        assert compile(f"{flags} -Xclang -disable-lifetime-markers -c debugged.c")[0] == 0
        dump = ["objdump", "--dwarf=decodedline", "--dwarf=info", "debugged.o"]
        return subprocess.check_output(dump, text=True)

    (project / "debugged.c").write_text(DEBUGGED)
    ours = described(cc)
    assert re.search(r"debugged\.c +12 +0x", ours)
    assert (ours, authors()) == (described(clang), (1, 0))


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ("-include-pch square.h.pch", "int f(int x) { return square(x); }"),
        ("-fopenmp", "int f(int x) { return x; }\nvoid g(void) {\n#pragma omp parallel\nf(1); }"),
    ],
    ids=["precompiled", "openmp"],
)
def test_a_body_that_the_model_never_sees_counts_as_clangs(cc, project, flags, text):
    (project / "square.h").write_text("static inline int square(int x) { return x * x; }")
    (project / "use.c").write_text(text)
    assert cc("square.h -o square.h.pch")[0] == 0
    status, ir, _ = cc(f"{flags} -S -emit-llvm use.c -o -")
    defined = re.findall(r"^define .*", ir, re.M)
    marked = sum("!codegen_ll.from_clang" in line for line in defined)
    assert (status, len(defined) - marked, authors()) == (0, 1, (1, marked))
    assert marked


def test_another_model_leaves_the_builds_macros_alone(project, monkeypatch, request):
    monkeypatch.setenv("CODEGEN_LL_MODEL", str(shipped_folder(1)))
    cc = request.getfixturevalue("cc")
    assert cc("-g -w probe.c")[0] == clang("-w probe.c -o theirs")[0] == 0
    assert ran() == ran("./theirs")
    (project / "tally").unlink()
    assert (cc("-g -c lib.c")[0], authors()) == (0, (1, 0))


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        ("-fsanitize=address", None),
        ("--coverage", None),
        ("-fprofile-instr-generate", None),
        ("-fplugin=absent.so", None),
        ("-Xclang -load -Xclang absent.so", "-load absent.so"),
        ("-m32", None),
        ("-target aarch64-linux-gnu", None),
    ],
)
def test_what_cannot_hold_is_refused_by_name(cc, project, flags, named):
    assert cc(f"{flags} -c lib.c") == (2, "", f"codegen-ll: cc does not support {named or flags}\n")
    assert not (project / "lib.o").exists()


@pytest.mark.parametrize(
    "line",
    [
        "-c lib.c -o lib.c",
        "-o main.c lib.c",
        "-E lib.c -o ./lib.c",
        "-c lib.c -o link",
        "-c main.c -o lib.h",
        "-c lib.c -MD -MF lib.h",
        "-c lib.c -MJ lib.c",
        "-c answer.S -o answer.S",
    ],
)
def test_no_output_overwrites_a_source(cc, project, line):
    (project / "link").symlink_to("main.c")
    status, _, message = cc(line)
    assert (status, "choose another name" in message) == (2, True)
    assert {name: (project / name).read_text() for name in FILES} == FILES


def test_the_preprocessor_may_write_a_header_again(cc, project):
    assert cc("-E -P -DN=1 -x c inc/level.h -o lib.h")[0] == 0
    assert "twice" not in (project / "lib.h").read_text()


def test_linking_loads_no_model(project):
    assert clang("-DN=1 -c main.c lib.c")[0] == 0
    script = (
        "import sys; sys.modules['onnxruntime'] = sys.modules['codegen_ll.cli.train'] = None;"
        "from codegen_ll.cli import main; sys.exit(main())"
    )
    subprocess.run([sys.executable, "-c", script, "cc", "main.o", "lib.o"], check=True)
    assert ran() == (0, "2\n")
