"""A data set that is built again holds what a first build would."""

import json
import shutil
from pathlib import Path

import pytest

from codegen_ll.data.shards import Dataset

FILES = {
    "p/a.c": '#include "own.h"\n#include <shared.h>\nT f(T a, T b) { return a+b OP a; }\n',
    "p/own.h": "typedef int T;\n",
    "p/b.c": '#include "lost.h"\nvoid g(char *p) { *p = 0; }\n',
    "p/c.c": "#if __has_include(<sub/extra.h>)\nfloat h(float x) { return -x; }\n#endif\n",
    "early/.keep": "",
    "late/shared.h": "#define OP *\n",
}
EDITS = {
    "a source of the same size": ("p/a.c", FILES["p/a.c"].replace("a+b", "a-b")),
    "a header of the same size": ("late/shared.h", "#define OP /\n"),
    "the project's own header": ("p/own.h", "typedef long T;\n"),
    "a missing header": ("p/lost.h", ""),
    "a header earlier on the path": ("early/shared.h", "#define OP &\n"),
    "a header that was only tested for": ("late/sub/extra.h", ""),
    "a new source": ("p/d.c", "double k(double *p) { return *p; }\n"),
}


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def held(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).glob("*/*.npy")}


@pytest.fixture
def build(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        write(name, text)
    return lambda folder, source="p": cli(
        "preprocess", source, "-Iearly", "-Ilate", "--jobs", 1, "-o", folder
    )


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_noticed(build, edit):
    build("data")
    before = held("data")
    write(*EDITS[edit])
    assert build("data")[0] == build("fresh")[0] == 0
    assert held("data") == held("fresh") != before
    assert Dataset.open(Path("data")).manifest == Dataset.open(Path("fresh")).manifest
    assert Path("data/rejected.log").read_text() == Path("fresh/rejected.log").read_text()


@pytest.mark.parametrize("source", ["p", "p.zip"])
def test_nothing_is_built_again_until_something_that_was_read_changes(build, source):
    def built_at():
        assert build("data", source)[0] == 0
        return Path("data/dataset.json").stat().st_mtime_ns

    shutil.make_archive("p", "zip", ".", "p")
    first = built_at()
    write("p/a.c", FILES["p/a.c"])
    write("p/unused.h", "")
    assert built_at() == first
    write(*EDITS["the project's own header"])
    shutil.make_archive("p", "zip", ".", "p")
    assert built_at() != first


def test_a_data_set_without_a_record_of_its_sources_is_built_again(build):
    build("data")
    before = held("data")
    Path("data/inputs.json").unlink()
    write(*EDITS["a header of the same size"])
    assert build("data")[0] == 0
    assert held("data") != before


def test_the_data_that_a_run_needs_to_resume_is_kept(build):
    build("run/data")
    Path("run/checkpoint.safetensors").touch()
    before = held("run/data")
    write("p/own.h", "typedef int T; // only a comment\n")
    assert build("run/data")[0] == 0
    write(*EDITS["a source of the same size"])
    status, _, messages = build("run/data")
    assert (status, "a run has trained on it" in messages) == (2, True)
    assert held("run/data") == before
    assert {path.name for path in Path("run").iterdir()} == {"data", "checkpoint.safetensors"}


def test_a_file_that_ran_out_of_time_is_tried_with_a_longer_limit(cli, build):
    build("data")
    for name, change in (
        ("dataset.json", {"rejected": {"files: out of time": 1}}),
        ("inputs.json", {"time_limit": 1}),
    ):
        path = Path("data", name)
        path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert "out of time" not in build("data")[1]
