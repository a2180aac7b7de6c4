import os
import shlex
import shutil
import subprocess

import pytest
from conftest import COMMAND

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
    "CMakeLists.txt": """cmake_minimum_required(VERSION 3.12)
        project(p C)
        add_compile_definitions(N=21)
        add_executable(main main.c lib.c)""",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CC", shlex.join([*COMMAND, "cc"]))
    monkeypatch.setenv("CODEGEN_LL_TALLY", str(tmp_path / "tally"))
    return tmp_path


def test_make_builds_a_program_and_the_tally_counts_it(cli, project):
    subprocess.run(["make"], check=True)
    assert subprocess.check_output(["./main"]) == b"42\n"
    assert (project / "main.d").read_text().startswith("main.o: main.c")
    assert "lib.h" in (project / "main.d").read_text()
    assert "the model wrote 2 of 2 functions" in cli("cc", "--tally", "tally")[1]


@pytest.mark.skipif(not shutil.which("cmake") and not os.environ.get("CI"), reason="needs CMake")
def test_cmake_accepts_it(project):
    subprocess.run(["cmake", "-B", "build"], check=True)
    subprocess.run(["cmake", "--build", "build"], check=True)
    assert subprocess.check_output(["build/main"]) == b"42\n"


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["-funsigned-char"], 1)])
def test_flags_that_change_meaning_are_honoured(cli, project, flags, status):
    (project / "sign.c").write_text("int main(void) { char c = 200; return c > 0; }")
    assert cli("cc", *flags, "sign.c")[0] == 0
    assert subprocess.run(["./a.out"]).returncode == status


def test_assembly_errors_and_refusals(cli, project):
    assert cli("cc", "-S", "lib.c")[0] == 0
    assert "twice:" in (project / "lib.s").read_text()
    assert cli("cc", "-c", "main.c")[0] == 1
    assert cli("cc", "-fsanitize=address", "-c", "lib.c")[::2] == (
        2,
        "codegen-ll: cc does not support -fsanitize=address\n",
    )
