import os
import shutil
import tarfile
import time
import tracemalloc
from dataclasses import fields

import numpy as np
import pytest
from conftest import EXAMPLE, PROGRAMS

from codegen_ll.data import packing
from codegen_ll.data.shards import Dataset, Shard
from codegen_ll.preprocessing import corpus, debian, sources
from codegen_ll.system.workers import Failure, in_order


def fingerprints(folder, split):
    return [
        one for shard in Dataset.open(folder).shards(split) for one in shard.fingerprints.tolist()
    ]


@pytest.fixture
def projects(tmp_path):
    files = {
        "one/a.c": "int a(int x) { return x + 5; } long b(long y) { return -y; }",
        "one/deep/bad.c": "int broken( {",
        "one/lost.c": '#include "lost.h"',
        "two/a.c": "int renamed(int z) { return z + 6; } void c(char *p) { *p = 0; }",
    }
    for name, text in files.items():
        path = tmp_path / "projects" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "projects"


def test_splits_by_project_without_duplicates_and_counts_rejections(cli, projects, tmp_path):
    status, summary, _ = cli("preprocess", projects, "--valid", "two", "-o", tmp_path / "data")
    assert status == 0
    assert Dataset.open(tmp_path / "data").manifest.projects == {
        "train": {"one": 1},
        "valid": {"two": 2},
    }
    for line in (
        "functions: duplicate: 1",
        "files: does not compile: 1",
        "files: missing header: 1",
    ):
        assert f"rejected {line}" in summary
    assert "'lost.h' file not found" in (tmp_path / "data" / "rejected.log").read_text()


def test_duplicates_can_be_kept_in_both_splits(cli, projects, tmp_path):
    command = ["preprocess", projects, "--valid", "two", "-o", tmp_path / "data"]
    assert cli(*command, "--keep-duplicates")[0] == 0
    train, valid = (fingerprints(tmp_path / "data", split) for split in ("train", "valid"))
    assert (len(train), len({*train} & {*valid})) == (2, 1)


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_an_archive_gives_what_its_folder_gives(cli, projects, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "all", kind, tmp_path, "projects")
    cli("preprocess", projects, "-o", tmp_path / "plain")
    cli("preprocess", archive, "-o", tmp_path / "unpacked")
    assert (
        fingerprints(tmp_path / "unpacked", "train")
        == fingerprints(tmp_path / "plain", "train")
        != []
    )


def test_an_archive_cannot_write_outside_its_folder(cli, tmp_path):
    with tarfile.open(tmp_path / "bad.tar", "w") as archive:
        archive.add(EXAMPLE, f"../../../../../..{tmp_path}/escaped.c")
    assert cli("preprocess", tmp_path / "bad.tar", "-o", tmp_path / "data")[0] == 2
    assert not (tmp_path / "escaped.c").exists()


def test_a_stopped_build_goes_on_to_the_same_data(cli, data, tmp_path, monkeypatch):
    command = [
        "preprocess",
        PROGRAMS[0].parent,
        EXAMPLE.parent,
        "--valid",
        "examples",
        "-o",
        tmp_path,
    ]
    add, added = corpus._Builder.add, []

    def stop_at_the_third(builder, source, *rest):
        added.append(source.name)
        if len(added) == 3:
            raise KeyboardInterrupt
        add(builder, source, *rest)

    monkeypatch.setattr(corpus, "_TOKENS_PER_SHARD", 1)
    monkeypatch.setattr(corpus._Builder, "add", stop_at_the_third)
    assert cli(*command)[0] == 130
    assert "unfinished" in cli("train", tmp_path, "-o", tmp_path / "run")[2]
    assert cli(*command)[0] == 0
    assert added.count("sort.c") == 1
    assert all(
        fingerprints(tmp_path, split) == fingerprints(data, split) for split in ("train", "valid")
    )


def test_a_folder_that_holds_something_else_is_left_alone(cli, data, projects):
    assert "differs in its sources" in cli("preprocess", projects, "-o", data)[2]
    assert "is not a data set" in cli("preprocess", EXAMPLE, "-o", projects)[2]


def test_a_crash_or_a_hang_costs_only_its_own_job():
    def work(job):
        if job == "crash":
            os.kill(os.getpid(), 9)
        time.sleep(60 if job == "hang" else 0)
        return job

    outcomes = list(in_order(work, ["a", "crash", "b", "hang", "c"], 2, time_limit=2))
    assert outcomes == ["a", Failure("crashed", "exit status -9"), "b", Failure("out of time"), "c"]


def test_a_packed_data_set_opens_whole(cli, data, tmp_path):
    assert cli("pack", data, "-o", tmp_path / "data.pack")[0] == 0
    with packing.opened(tmp_path / "data.pack") as unpacked:
        assert unpacked.manifest == Dataset.open(data).manifest
        for before, after in zip(
            Dataset.open(data).shards("train"), unpacked.shards("train"), strict=True
        ):
            for array in fields(Shard):
                np.testing.assert_array_equal(
                    getattr(after, array.name), getattr(before, array.name), strict=True
                )


def test_roundtrip_reports_its_count(cli):
    assert cli("roundtrip", EXAMPLE)[:2] == (0, "5 functions in 1 of 1 files: 5 exact, 5 compile\n")


def test_the_pinned_list_keeps_the_test_projects_out_of_training(tmp_path):
    packages = {package.name: package for package in debian.pinned_packages()}
    roles = [one.role for one in packages.values()]
    assert (roles.count("test"), roles.count("valid")) == (12, 8)
    assert sum(one.role == "train" for one in packages.values()) >= 25
    for name in ("src/own.c", "src/zlib/inflate.c", "src/deps/lua/lvm.c", "src/expat/xmltok.c"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert packages["wpa"].c_files(tmp_path) == ["src/own.c"]


def test_each_of_codenets_problems_is_a_project(tmp_path):
    for name in ("data/p00000/C/s1.c", "data/p00001/C/s2.c", "data/p00001/C++/s3.cpp"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    with sources.listed([tmp_path]) as files:
        assert [(one.project, one.file.path.name) for one in files] == [
            ("p00000", "s1.c"),
            ("p00001", "s2.c"),
        ]


def test_listing_takes_little_memory_for_each_file(tmp_path):
    (tmp_path / "linux" / "drivers").mkdir(parents=True)
    for number in range(5000):
        (tmp_path / "linux" / "drivers" / f"extr_file.c_function_{number}.c").touch()
    tracemalloc.start()
    with sources.listed([tmp_path]) as files:
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert (len(files), files[0].project) == (5000, "linux")
    assert held < 200 * 5000


@pytest.mark.skipif(not shutil.which("csmith") and not os.environ.get("CI"), reason="needs CSmith")
def test_csmiths_programs_are_a_source(cli, tmp_path):
    status, database, _ = cli("csmith", "-o", tmp_path, "--count", "2", "--", "--max-funcs", "1")
    assert status == 0
    status, summary, _ = cli("roundtrip", database.strip())
    assert status == 0
    assert "in 2 of 2 files" in summary
