"""`cc --serve`: a call of `cc` that is handed to the server must do what it would do alone."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import COMMAND, EXAMPLE

from codegen_ll.models.folder import shipped_folder
from codegen_ll.system.handover import SERVER_VARIABLE

SERVE = [*COMMAND, "cc", "--serve"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "a.c").write_text("int twice(int x) { int unused; return 2 * x; }")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CC", shlex.join([*COMMAND, "cc"]))
    return tmp_path


def shell(script, served=True):
    done = subprocess.run([*SERVE * served, "bash", "-c", script], capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


def test_make_builds_a_program_in_parallel(folder):
    shutil.copy(EXAMPLE, "sort.c")
    (folder / "Makefile").write_text("sort: sort.o a.o")
    status, printed, errors = shell(
        "CODEGEN_LL_TALLY=tally make -s -j2 && ./sort | tail -1 && $CC --tally tally"
    )
    assert (status, errors) == (0, "")
    assert printed.startswith("11 Transformer\nthe model wrote 6 of 6 functions")


def test_a_call_keeps_its_directory_environment_files_umask_and_status():
    script = """mkdir -p sub/inc; cd sub; echo '#define N 7' > inc/n.h; umask 027
        echo -e '#include <n.h>\\nint f(void) { return N; }' | CPATH=inc $CC -S -xc - -o -
        $CC -c -Wall -xc <(cat ../a.c) -o $'\\xff.o' 2>&1; stat -c %a $'\\xff.o'
        $CC -S -emit-llvm ../a.c -o /dev/fd/7 7>&1 <&-
        echo 'int f( {' | $CC -c -xc -; echo $?
        CODEGEN_LL_MODEL=absent $CC -c ../a.c; echo $?"""
    _, printed, errors = outcome = shell(script)
    assert outcome == shell(script, served=False)
    for part in ("$7, %eax", "unused variable", "\n640\n", "@twice"):
        assert part in printed
    assert printed.endswith("\n1\n2\n")
    assert "absent is not a model folder" in errors


def test_the_model_is_loaded_once(monkeypatch):
    shutil.copytree(shipped_folder(0), "model")
    monkeypatch.setenv("CODEGEN_LL_MODEL", "model")
    assert shell("$CC -c a.c && rm -r model && $CC -c a.c") == (0, "", "")


def test_the_server_ends_with_the_build_and_cc_then_works_alone(folder, monkeypatch):
    status, address, _ = shell(f"printf %s ${SERVER_VARIABLE}; exit 5")
    assert (status, bool(address), Path(address).parent.exists()) == (5, True, False)
    monkeypatch.setenv(SERVER_VARIABLE, address)
    assert shell("$CC -c a.c", served=False)[0] == 0
    assert (folder / "a.o").is_file()


def test_a_killed_call_takes_its_work_with_it():
    """The work waits for a pipe that stays open, and the server would wait for the work."""
    os.mkfifo("pipe.c")
    script = "exec 3<>pipe.c; $CC -c -xc - <&3 3<&- & head -c 1000000 /dev/zero >&3; kill -9 $!"
    assert subprocess.run([*SERVE, "bash", "-c", script], timeout=60).returncode == 0


def test_a_stopped_server_stops_its_build():
    build = [sys.executable, "-c", "import time; print(flush=True); time.sleep(600)"]
    with subprocess.Popen([*SERVE, *build], stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        server.terminate()
        server.communicate(timeout=60)
    assert server.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize(("build", "message"), [([], "such as `make`"), (["absent"], "'absent'")])
def test_a_build_that_cannot_start_is_bad_input(cli, build, message):
    status, _, errors = cli("cc", "--serve", *build)
    assert (status, message in errors) == (2, True)
