"""No command writes over what it should keep, and none loses an output to a closed stream."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from conftest import COMMAND, TINY

from codegen_ll.cli import progress

ADD = "int add(int a, int b) { return a + b; }\n"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def project(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.c").write_text(ADD)
    Path("b.c").write_text('int table[] = {\n#include "table.def"\n};\n')
    Path("table.def").write_text("{1}, 2\n")
    Path("Makefile").write_text("all: a.o\n")
    Path("compile_commands.json").write_text("[]")
    Path("debug.json").write_text('[{"directory": ".", "file": "a.c", "command": "cc a.c"}]')
    Path("link.json").symlink_to("a.c")
    os.link("a.c", "hard.json")
    Path("answers").mkdir()
    Path("answers/a.ll").write_text("define void @add() { ret void }\n")
    with tarfile.open("old.tar", "w") as archive:
        archive.add("a.c")
    shutil.copytree(data, "data")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate --html a.c b.c", "a.c is the name of a source file"),
        ("evaluate a.c --json a.c", "a.c is an input"),
        ("evaluate a.c --json hard.json", "hard.json is an input"),
        ("evaluate b.c --json link.json", "link.json is the name of a source file"),
        ("evaluate b.c --html table.def", "not an earlier output"),
        ("evaluate --html Makefile a.c", "not an earlier output"),
        ("evaluate --html old.tar a.c", "not an earlier output"),
        ("evaluate a.c --candidates answers --json answers/a.ll", "not an earlier output"),
        ("evaluate --json compile_commands.json a.c", "belongs to a build"),
        ("evaluate a.c --json out --html answers/../out", "two outputs"),
        ("evaluate a.c --json answers", "is a folder"),
        ("pack data -o p.c", "p.c is the name of a source file"),
        ("pack data -o data/dataset.json", "belongs to a build, a data set"),
        ("pack data -o data/inputs.json", "belongs to a build, a data set"),
        ("evaluate --json debug.json a.c", "belongs to a build"),
        ("pack data -o data/train_00000/tokens.npy", "not an earlier output"),
        ("translate b.c -o table.def", "not an earlier output"),
        ("translate -o a.c b.c", "a.c is the name of a source file"),
        ("translate a.c -o out --report out", "two outputs"),
        ("translate a.c --report -", "two outputs"),
        ("translate a.c --report b.c", "b.c is the name of a source file"),
    ],
)
def test_a_file_to_keep_is_refused_as_an_output(cli, project, command, cause):
    before = contents(project)
    status, _, messages = cli(*command.split())
    assert (status, contents(project)) == (2, before)
    assert cause in messages


@pytest.mark.parametrize(
    "command",
    [
        "translate a.c -o ir --report report",
        "evaluate a.c --no-execution --jobs 1 --json model.json --html page",
        "pack data -o packed",
        f"translate a.c -o {'x' * 252}.ll --report /dev/null",
    ],
)
def test_an_earlier_output_is_replaced_whatever_its_name(cli, project, command):
    before = contents(project)
    assert cli(*command.split())[0] == 0
    made = set(contents(project)) - set(before)
    for path in made:
        path.chmod(0o600)
        os.utime(path, (0, 0))
    assert cli(*command.split())[0] == 0
    assert {(path.stat().st_mode & 0o777, path.stat().st_mtime > 0) for path in made} == {
        (0o600, True)
    }


def shell(line, folder, **options):
    command = ["bash", "-o", "pipefail", "-c", line, "bash", *COMMAND]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)


def test_a_dash_is_stdin_or_stdout(tmp_path):
    done = shell('"$@" translate - -o -', tmp_path, input=ADD)
    assert (done.returncode, [*tmp_path.iterdir()]) == (0, [])
    assert "add nsw i32" in done.stdout
    (tmp_path / "a.c").write_text(ADD)
    shell('echo kept >log; "$@" evaluate a.c --no-execution --json - >>log', tmp_path, check=True)
    first, _, rest = (tmp_path / "log").read_text().partition("\n")
    assert (first, json.loads(rest)["files"]) == ("kept", 1)


@pytest.mark.parametrize(
    ("redirection", "status"), [("2>&1 | true", 0), (">&-", 2), (">/dev/full", 2)]
)
def test_files_are_written_whatever_happens_to_stdout(tmp_path, redirection, status):
    (tmp_path / "a.c").write_text(ADD)
    line = f'PYTHONUNBUFFERED=1 "$@" evaluate a.c --no-execution --json s.json {redirection}'
    done = shell(line, tmp_path)
    assert done.returncode == status
    assert done.stderr.startswith("codegen-ll: cannot write to stdout") == bool(status)
    assert json.loads((tmp_path / "s.json").read_text())["files"] == 1


@pytest.mark.parametrize("lock", ["", "held by 1234\n"])
def test_a_folder_of_the_users_is_no_run_for_having_a_lock(cli, data, tmp_path, lock):
    (tmp_path / ".lock").write_text(lock)
    (tmp_path / "model.json").write_text('{"layers": 3}')
    before = contents(tmp_path)
    status, _, messages = cli("train", data, "-o", tmp_path, *TINY, "--max-steps", 1)
    assert (status, contents(tmp_path)) == (2, before)
    assert "is not a run" in messages


@pytest.mark.skipif(not shutil.which("csmith") and not os.environ.get("CI"), reason="needs CSmith")
def test_csmith_keeps_out_of_a_project(cli, project):
    before = contents(project)
    assert (cli("csmith", "-o", ".", "--count", 1)[0], contents(project)) == (2, before)
    for _ in range(2):
        assert cli("csmith", "-o", "new", "--count", 1, "--", "--max-funcs", 1)[0] == 0


def test_a_folder_whose_name_is_not_utf_8_is_reported_on(tmp_path):
    folder = tmp_path / "caf\udce9"
    folder.mkdir()
    (folder / "a.c").write_text(ADD)
    line = '"$@" preprocess . -o data >summary && "$@" evaluate . --html p.html --json s.json'
    shell(line, tmp_path, check=True)
    assert "add" in (tmp_path / "p.html").read_text()
    assert json.loads((tmp_path / "s.json").read_text())["files"] == 1


def test_translate_counts_the_functions_that_its_workers_finish(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(progress, "_SECONDS_IN_LOG", 0)
    (tmp_path / "a.c").write_text(ADD + "int one(void) { return 1; }")
    lines = cli("translate", tmp_path / "a.c", "--jobs", 1)[2].splitlines()
    assert {"0 of 2 functions", "2 of 2 functions"} <= set(lines)
