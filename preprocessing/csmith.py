"""Random programs from CSmith."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from codegen_ll.system.bars import Bar
from codegen_ll.system.errors import InputError
from codegen_ll.system.files import write_json, write_text
from codegen_ll.system.guard import check_folder

_DATABASE = "compile_commands.json"


def _is_from_csmith(folder: Path) -> bool:
    """Whether `generate` wrote this folder. It must not overwrite a user's own build."""
    if (folder / _DATABASE).is_file():
        return b'"file": "csmith_' in (folder / _DATABASE).read_bytes()
    return folder.is_dir() and all(path.match("csmith_*.c") for path in folder.iterdir())


def generate(folder: Path, seeds: range, options: Sequence[str] = ()) -> Path:
    """Writes a program for each seed, and returns the path of their compile_commands.json."""
    program = shutil.which("csmith")
    headers = (
        next(Path(program).resolve().parent.parent.glob("include/csmith*/csmith.h"), None)
        if program
        else None
    )
    if not program or not headers:
        raise InputError("this needs CSmith and its headers (Debian: csmith, libcsmith-dev)")
    check_folder(folder, "a folder of CSmith's programs", _is_from_csmith(folder))
    folder.mkdir(parents=True, exist_ok=True)
    entries = []
    with TemporaryDirectory() as scratch:  # CSmith writes a file in its working directory.
        for seed in Bar(seeds, unit="program", disable=None):
            made = subprocess.run(
                [program, "--seed", str(seed), *options],
                cwd=scratch,
                capture_output=True,
                text=True,
            )
            if made.returncode:
                raise InputError(f"CSmith failed: {(made.stderr or made.stdout).strip()}")
            name = f"csmith_{seed}.c"
            write_text(folder / name, made.stdout)
            entries.append(
                {"directory": ".", "file": name, "arguments": ["cc", f"-I{headers.parent}", name]}
            )
    write_json(folder / _DATABASE, entries)
    return folder / _DATABASE
