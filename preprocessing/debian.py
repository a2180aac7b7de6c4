"""Fetches and prepares the pinned Debian source packages, without touching the system."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property, cmp_to_key
from pathlib import Path

from codegen_ll.system.errors import InputError
from codegen_ll.system.files import write_json
from codegen_ll.system.guard import check_folder

PINNED_LIST = Path(__file__).with_name("debian.toml")
VERSIONS = "versions.json"
"""In the folder of trees: the revision that each package was fetched at."""
_APT_STATE = ".apt"
# Copies of the validation and test projects, and of what they vendor, inside other projects.
VENDORED_HELD_OUT_CODE = (
    "*zlib/*", "*zlib_*", "*lua/*", "*libuv*", "*hiredis*", "*linenoise*", "*lzf*", "*yaml/*",
    "*jansson*", "*expat/*", "*libpng*", "*giflib*", "*libFLAC*", "*cmark/*", "*libsamplerate*",
)  # fmt: skip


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
        skipped = [*self.skip, *(VENDORED_HELD_OUT_CODE if self.role == "train" else ())]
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


def _compare_versions(one: str, other: str) -> int:
    is_older = subprocess.run(["dpkg", "--compare-versions", one, "lt", other]).returncode == 0
    return -1 if is_older else 1


class SourceTrees:
    """A folder with one prepared tree a package, and an apt state of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        # Preparing a package deletes the folder of its name, so the user's own must not be here.
        check_folder(folder, "a folder of source trees", (folder / _APT_STATE).is_dir())

    @cached_property
    def _apt_options(self) -> list[str]:
        """Points apt at a state of its own, which this brings up to date."""
        state = self.folder / _APT_STATE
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
        options = [
            f"-oDir::Etc::SourceList={state}/sources.list",
            f"-oDir::Etc::SourceParts={state}/parts",
            f"-oDir::State::Lists={state}/lists",
            f"-oDir::Cache={state}/cache",
        ]
        _run(["apt-get", *options, "update"], state, state / "update.log")
        return options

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

    def _available_version(self, package: Package) -> str:
        """The pinned revision, or the newest one if a point release has dropped it."""
        command = ["apt-cache", *self._apt_options, "showsrc", "--only-source", package.name]
        listing = subprocess.run(command, capture_output=True, text=True).stdout
        offered: list[str] = re.findall(r"^Version: (.*)", listing, re.MULTILINE)
        if package.version in offered:
            return package.version
        if not offered:
            raise InputError(f"Debian has no source package called {package.name}")
        newest = max(offered, key=cmp_to_key(_compare_versions))
        print(f"Debian has dropped that revision; taking {newest}", file=sys.stderr)
        return newest

    def _unpack(self, package: Package, tree: Path, log: Path) -> None:
        if not (shutil.which("apt-get") and shutil.which("dpkg-source")):
            raise InputError("fetching the corpus needs Debian 12 with the dpkg-dev package")
        download = self.folder / ".download"
        for stale in (download, tree):
            shutil.rmtree(stale, ignore_errors=True)
        download.mkdir(parents=True)
        version = self._available_version(package)
        _run(
            ["apt-get", *self._apt_options, "source", "--only-source", f"{package.name}={version}"],
            download,
            log,
        )
        next(path for path in download.iterdir() if path.is_dir()).rename(tree)
        shutil.rmtree(download)
        versions = self.folder / VERSIONS
        known = json.loads(versions.read_bytes()) if versions.exists() else {}
        write_json(versions, known | {package.name: version})
