"""Fetching packages, with stand-ins for apt's programs."""

import json
import os

import pytest

from codegen_ll.preprocessing import debian
from codegen_ll.system.errors import InputError

APT_GET = """#!/bin/sh
for request; do :; done
case " $* " in *" source "*) mkdir tree && echo "int one;" > "tree/${request#*=}.c";; esac
"""
APT_CACHE = """#!/bin/sh
case " $* " in *" tiny "*) printf 'Version: 1.0-9\\nVersion: 1.0-10\\nVersion: 1.0-2\\n';; esac
"""


@pytest.fixture
def trees(tmp_path, monkeypatch):
    for name, script in {"apt-get": APT_GET, "apt-cache": APT_CACHE, "dpkg-source": ""}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return debian.SourceTrees(tmp_path / "trees")


@pytest.mark.parametrize(("pinned", "fetched"), [("1.0-2", "1.0-2"), ("1.0-1", "1.0-10")])
def test_a_dropped_revision_gives_way_to_the_newest(trees, pinned, fetched):
    database = trees.prepare(debian.Package("tiny", pinned, ["*.c"], ""))
    assert [entry["file"] for entry in json.loads(database.read_text())] == [f"{fetched}.c"]
    assert json.loads((trees.folder / debian.VERSIONS).read_text()) == {"tiny": fetched}


def test_an_unknown_package_is_named(trees):
    with pytest.raises(InputError, match="no source package called absent"):
        trees.prepare(debian.Package("absent", "1", ["*.c"], ""))


def test_a_folder_of_the_users_own_is_left_alone(cli, tmp_path):
    (tmp_path / "jq").mkdir()
    status, _, message = cli("corpus", tmp_path)
    assert (status, "is not a folder of source trees" in message) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["jq"]
