"""Archives and linked folders, as people make them."""

import io
import json
import os
import shutil
import signal
import stat
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import COMMAND, wait_until

from codegen_ll.preprocessing.archives import tarfile, zipfile
from codegen_ll.preprocessing.sources import listed
from codegen_ll.system.errors import InputError
from codegen_ll.system.workers import in_order

ONE, TWO = b"int one(int a) { return -a; }\n", b"long two(long *p) { return *p; }\n"
PROJECTS = {"one/a.c": ONE, "two/b.c": TWO}
EXPECTED = [("one", "one/a.c", ONE), ("two", "two/b.c", TWO)]


def found(*sources):
    with listed(sources) as files:
        return [(one.project, one.name, one.file.read()) for one in files]


def below(folder, members):
    return {f"{folder}/{name}": contents for name, contents in members.items()}


def make(path, members):
    """A member is its bytes or, for a symbolic link, a string."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, contents in members.items():
                info = zipfile.ZipInfo(name)
                info.external_attr = (stat.S_IFLNK << 16) * isinstance(contents, str)
                archive.writestr(info, contents)
    elif ".tar" in path.suffixes:
        with tarfile.open(path, f"w:{path.name.partition('.tar')[2][1:]}") as archive:
            for name, contents in members.items():
                info = tarfile.TarInfo(name)
                if isinstance(contents, str):
                    info.type, info.linkname, contents = tarfile.SYMTYPE, contents, b""
                info.size = len(contents)
                archive.addfile(info, io.BytesIO(contents))
    else:
        for name, contents in members.items():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(contents, str):
                (path / name).symlink_to(contents)
            else:
                (path / name).write_bytes(contents)
    return path


@pytest.mark.parametrize(
    ("name", "members"),
    [
        *((f"p.tar{end}", below("p", PROJECTS)) for end in ("", ".gz", ".bz2", ".xz", ".zst")),
        ("mac.zip", below("p", PROJECTS) | {"__MACOSX/p/one/._a.c": b"\0\5", ".DS_Store": b"\0"}),
        ("mac.tar", below("p", PROJECTS) | {"._p": b"\0\5", "p/one/._a.c": b"\0\5"}),
        ("mac", PROJECTS | {"__MACOSX/one/._a.c": b"\0\5", "one/.#a.c": "user@host.1"}),
        ("windows.zip", {"p\\one\\": b"", "p\\one\\a.c": ONE, "p\\two\\b.c": TWO}),
        ("nested.tar", below("./home/work/p", PROJECTS)),
        ("absolute.tar", below("/home/p", PROJECTS)),
        ("link-out.tar", below("p", PROJECTS | {"one/INSTALL": "/usr/share/automake/INSTALL"})),
        ("links.zip", {"one/a.c": "../two/a.txt", "two/a.txt": ONE, "two/b.c": TWO}),
        ("loops", PROJECTS | {"alias": "two", "one/up": "..", "one/top": "../..", "self": "self"}),
    ],
)
def test_projects_are_found(name, members, tmp_path):
    assert found(make(tmp_path / name, members)) == EXPECTED


def test_what_the_tar_program_makes_is_read(tmp_path):
    folder = make(tmp_path / "p", PROJECTS)
    os.link(folder / "one/a.c", folder / "two/hard.c")
    os.mkfifo(folder / "two/pipe.c")
    shutil.make_archive(folder / "zz", "zip", folder, "one")
    subprocess.run(["tar", "--sort=name", "-cf", "p.tar", "p"], cwd=tmp_path, check=True)
    assert found(tmp_path / "p.tar") == found(folder) == [*EXPECTED, ("two", "two/hard.c", ONE)]


def test_a_zips_unmarked_utf_8_names_are_kept(tmp_path):
    archive = make(tmp_path / "p.zip", {"caf__.c": ONE})
    archive.write_bytes(archive.read_bytes().replace(b"caf__", "café".encode()))
    assert found(archive) == [("p", "café.c", ONE)]


@pytest.mark.parametrize("name", ["p.zip", "p.tar"])
def test_an_archives_links_reach_nothing_outside_it(name, tmp_path, caplog):
    outside = make(tmp_path / "outside", {"secret.c": TWO})
    members = {"out": str(outside), "out/new.c": ONE, "s.c": f"{outside}/secret.c"}
    assert found(make(tmp_path / name, members)) == [("p", "new.c", ONE)]
    assert [path.name for path in outside.iterdir()] == ["secret.c"]
    assert "such as s.c" in caplog.text


@pytest.mark.parametrize("name", ["p.zip", "p.tar.gz", "p.tar.xz", "p.tar.zst", "p.tar"])
def test_an_archive_that_is_cut_anywhere_is_refused(name, tmp_path):
    archive = make(tmp_path / name, PROJECTS)
    whole = archive.read_bytes()
    end = 2048 if name == "p.tar" else len(whole) - 1  # Only zeros follow in the plain tar.
    for length in (0, 20, end // 4, end // 2, end // 2 + 20, end):
        archive.write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged or incomplete"):
            found(archive)


def test_linked_projects_are_followed_once(tmp_path, caplog):
    make(tmp_path / "store", {"x/a.c": ONE, "y/b.c": TWO, "y/back": "../x"})
    folder = make(tmp_path / "all", {"one": "../store/x", "two": "../store/y", "lost": "../gone"})
    assert found(folder) == EXPECTED
    assert "lost is skipped: the link is broken" in caplog.text


def test_sources_of_one_name_are_different_projects(tmp_path):
    make(tmp_path, {"one/src/a.c": ONE, "two/src/b.c": TWO})
    assert [one[0] for one in found(*sorted(tmp_path.glob("*/src")))] == ["one/src", "two/src"]


@pytest.mark.parametrize(
    "command",
    [
        "translate self.c",
        "translate a.c -o self",
        "translate a.c self/a.c -o out",
        "evaluate self",
        "evaluate a.c --json self",
        "preprocess a.c -o self",
        "embed self.c -o a.npz",
        "pack self -o a.pack",
    ],
)
def test_a_link_to_itself_is_bad_input(cli, command, tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path, {"a.c": ONE, "self": "self", "self.c": "self.c"}))
    status, _, messages = cli(*command.split())
    assert (status, "self" in messages) == (2, True)


def test_an_index_names_the_files_of_an_archive_by_the_archive(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = b"void say(const char *); void f(void) { say(__FILE__); }"
    make(Path("p.tar.gz"), {"p/a.c": text, "p/bad.c": b"int ("})
    for name in ("one.npz", "two.npz"):
        assert cli("embed", "p.tar.gz", "-o", name)[2].startswith("p.tar.gz/p/bad.c:1:")
    assert np.load("one.npz")["files"].tolist() == ["p.tar.gz/p/a.c"]
    assert (np.load("one.npz")["vectors"] == np.load("two.npz")["vectors"]).all()


def test_records_name_the_files_of_an_archive_by_the_archive(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make(Path("p.zip"), {"p/a.c": ONE, "p/bad.c": b"int ("})
    messages = cli("evaluate", "p.zip", "--no-execution", "--records", "r.jsonl")[2]
    assert "p.zip/p/bad.c:1:" in messages
    assert json.loads(Path("r.jsonl").read_text())["file"] == "p.zip/p/a.c"


def is_alive(process):
    try:
        return "zombie" not in Path(f"/proc/{process}/status").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_leaves_no_worker_behind(stop, tmp_path):
    scratch, pipe = tmp_path / "scratch", tmp_path / "pipe"
    scratch.mkdir()
    os.mkfifo(pipe)
    archive = make(tmp_path / "p.tar", {"a.c": b'#include "%b"' % bytes(pipe)})
    command = [*COMMAND, "preprocess", archive, "-o", tmp_path / "data", "--jobs", "1"]
    parent = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)})
    with pipe.open("wb"):  # This returns once the worker is inside Clang, and keeps it there.
        lists = Path(f"/proc/{parent.pid}/task").glob("*/children")
        (worker,) = [child for path in lists for child in path.read_text().split()]
        parent.send_signal(stop)
        status = parent.wait(60)
        wait_until(lambda: not is_alive(worker), 30)
    if stop == signal.SIGTERM:
        assert (status, [*scratch.iterdir()]) == (143, [])


def test_a_crash_that_the_pool_hears_of_too_late_costs_only_its_own_job(monkeypatch):
    from pebble.pool.process import TaskManager

    start, late = TaskManager.task_start, [3]

    def starting_late(manager, number, worker):
        if late == [number]:
            late.clear()
            time.sleep(0.3)
        start(manager, number, worker)

    monkeypatch.setattr(TaskManager, "task_start", starting_late)
    outcomes = [*in_order(lambda job: os._exit(1) if job == 3 else job, range(40), 1, 20)]
    assert outcomes.pop(3).reason == "crashed"
    assert outcomes == [0, 1, 2, *range(4, 40)]
