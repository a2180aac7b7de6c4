"""Runs the commands and the Python that the README and the docs show.

A block marked `sh` is run as it stands, but for `SMALLER`. One marked `shell` needs root or a
download, so only its arguments are parsed.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module

import pytest
from conftest import COMMAND, ROOT, compiled

from codegen_ll import cli as command_line
from codegen_ll import native

COMMANDS = [import_module(f"codegen_ll.cli.{name}") for name in command_line._COMMANDS]
PAGES = [
    ROOT / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
    ROOT / "codegen_ll/shipped/README.md",
]
SMALLER = {
    "--minutes 60": "--preset tiny --max-steps 3",
    "--new-tokens 512": "--new-tokens 3",
    "data own 300": "data own 40",
    "./run test": ":",
    ".venv/bin/python": shlex.quote(sys.executable),
}


def blocks(page, *kinds):
    return re.findall(rf"^```(?:{'|'.join(kinds)})\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.fixture
def checkout(tmp_path):
    for folder in ("examples", "tests/programs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (tmp_path / "run").write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    (tmp_path / "run").chmod(0o755)
    (tmp_path / "clang-19").symlink_to(native.CLANG_PATH)
    return tmp_path


def shell(script, folder):
    environment = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", f"exec 2>&1\n{script}"],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.parametrize(
    "page",
    [one for one in PAGES if blocks(one, "sh", "console", "python")],
    ids=lambda page: page.name,
)
def test_what_a_page_shows_runs(page, checkout):
    for script in blocks(page, "sh"):
        for long, short in SMALLER.items():
            script = script.replace(long, short)
        shell(script, checkout)
    for session in blocks(page, "console"):
        for command, printed in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.M):
            assert shell(command, checkout).splitlines() == printed.splitlines()
    for program in blocks(page, "python"):
        subprocess.run([sys.executable, "-c", program], cwd=checkout, check=True)


def test_the_traced_example_has_the_encoders_words():
    page = ROOT / "docs" / "architecture.md"
    (function,) = compiled(blocks(page, "c")[0], for_training=True).functions
    words = [(str(at), " ".join(native.SCHEMA.names(word))) for at, word in function.encode()[0]]
    assert re.findall(r"^\| (\d+) \| `(.*?)`", page.read_text(), re.M) == words


def test_the_commands_that_cannot_run_here_parse():
    scripts = "".join(block for page in PAGES for block in blocks(page, "shell")).replace(
        "\\\n", ""
    )
    examples = "\n".join(module.__doc__ for module in COMMANDS)
    commands = re.findall(r"^\./run (.*)", scripts, re.M) + re.findall(
        r"example: codegen-ll (.*)", examples
    )
    assert len(commands) > 20
    for command in commands:
        command_line._parser().parse_args(shlex.split(command.partition(" > ")[0]))
    for script in re.findall(r"\b(?:benchmarks/\w+\.py|tools/\w+)", scripts):
        assert (ROOT / script).is_file()


@pytest.mark.parametrize("module", COMMANDS, ids=lambda module: module.__name__)
def test_every_help_has_an_example(cli, module):
    name = module.__name__.rpartition(".")[2]
    assert re.search(rf"example: .*codegen-ll {name}", " ".join(cli(name, "--help")[1].split()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert heading in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]
