"""Fetches and prepares the pinned Debian source packages, without touching the system."""

import json
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from codegen_ll.system.errors import InputError

PINNED_LIST = Path(__file__).with_name("debian.toml")
# Copies of the test projects, and of what they vendor, inside other projects.
VENDORED_TEST_CODE = (
    "*zlib/*",
    "*zlib_*",
    "*lua/*",
    "*libuv*",
    "*hiredis*",
    "*linenoise*",
    "*lzf*",
)


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    files: Sequence[str]
    flags: str
    role: str = "train"
    prepare: Sequence[str] = ()
    skip: Sequence[str] = ()

    def c_files(self, tree: Path) -> list[str]:
        skipped = [*self.skip, *(() if self.role == "test" else VENDORED_TEST_CODE)]
        found = {str(path.relative_to(tree)) for glob in self.files for path in tree.glob(glob)}
        return sorted(name for name in found if not any(fnmatch(name, glob) for glob in skipped))


def pinned_packages(listing: Path = PINNED_LIST) -> list[Package]:
    return [Package(name, **entry) for name, entry in tomllib.loads(listing.read_text()).items()]


def _run(command: Sequence[str], folder: Path, log: Path) -> None:
    with log.open("ab") as output:
        try:
            subprocess.run(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                check=True,
            )
        except (OSError, subprocess.CalledProcessError) as error:
            raise InputError(f"`{shlex.join(command)}` failed; its output is in {log}") from error


class SourceTrees:
    """A folder with one prepared tree a package, and an apt state of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    @cached_property
    def _apt_get(self) -> list[str]:
        state = self.folder / ".apt"
        for part in ("parts", "lists/partial", "cache/archives/partial"):
            (state / part).mkdir(parents=True, exist_ok=True)
        targets = "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)"
        listed = subprocess.run(
            ["apt-get", "indextargets", "--format", targets, "Origin: Debian"],
            capture_output=True,
            text=True,
            check=True,
        )
        (state / "sources.list").write_text("\n".join(sorted(set(listed.stdout.splitlines()))))
        command = [
            "apt-get",
            f"-oDir::Etc::SourceList={state}/sources.list",
            f"-oDir::Etc::SourceParts={state}/parts",
            f"-oDir::State::Lists={state}/lists",
            f"-oDir::Cache={state}/cache",
        ]
        _run([*command, "update"], state, state / "update.log")
        return command

    def prepare(self, package: Package) -> Path:
        """Returns the package's compile_commands.json. A tree that is ready is kept."""
        tree = self.folder / package.name
        database = tree / "compile_commands.json"
        stamp = tree / ".prepared"
        recipe = json.dumps([package.version, package.prepare])
        if not stamp.exists() or stamp.read_text() != recipe:
            print(f"preparing {package.name} {package.version}", file=sys.stderr)
            log = self.folder / f"{package.name}.log"
            self._unpack(package, tree, log)
            for command in package.prepare:
                _run(shlex.split(command), tree, log)
            stamp.write_text(recipe)
        entries = [
            {
                "directory": str(tree),
                "file": name,
                "arguments": ["cc", *shlex.split(package.flags), f"-I{Path(name).parent}", name],
            }
            for name in package.c_files(tree)
        ]
        database.write_text(json.dumps(entries))
        return database

    def _unpack(self, package: Package, tree: Path, log: Path) -> None:
        if not (shutil.which("apt-get") and shutil.which("dpkg-source")):
            raise InputError("fetching the corpus needs Debian 12 with the dpkg-dev package")
        download = self.folder / ".download"
        for stale in (download, tree):
            shutil.rmtree(stale, ignore_errors=True)
        download.mkdir(parents=True)
        pinned = f"{package.name}={package.version}"
        _run([*self._apt_get, "source", "--only-source", pinned], download, log)
        next(path for path in download.iterdir() if path.is_dir()).rename(tree)
        shutil.rmtree(download)
