"""Gets the classes of a .java, .class or .jar file, through the JDK's javac and javap."""

import codecs
import io
import os
import re
import shutil
import subprocess
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory

from codegen_ll.embedding.java.classes import JavaClass, parse_class
from codegen_ll.native import LARGEST_FILE, CFile
from codegen_ll.system.errors import CompileError, InputError

_MAGIC = b"\xca\xfe\xba\xbe"
# Short-lived work starts faster without the optimising compiler and the parallel collector.
_JVM_FLAGS = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xss16m"]
_PACKAGE = re.compile(rb"(?:\s|//[^\r\n]*+|/\*.*?\*/)*+package\s+([^;]+);", re.DOTALL)


def find_javac() -> Path:
    home = os.environ.get("JAVA_HOME")
    if found := (home and shutil.which("javac", path=Path(home, "bin"))) or shutil.which("javac"):
        return Path(found).resolve()
    raise InputError(
        "Java needs a JDK, and javac is not on the PATH; "
        "install default-jdk-headless, or set JAVA_HOME"
    )


def _class_path() -> Iterator[Path]:
    """The libraries of $CLASSPATH, in which `lib/*` stands for the folder's jars."""
    for entry in filter(None, os.environ.get("CLASSPATH", "").split(os.pathsep)):
        path = Path(entry).absolute()
        yield from sorted(path.parent.glob("*.jar")) if path.name == "*" else [path]


def _source_root(path: Path, text: bytes) -> Path | None:
    """`src` for `src/a/b/C.java` in the package `a.b`. None if the folders are named otherwise."""
    package = _PACKAGE.match(text)
    names = os.fsdecode(b"".join(package[1].split())).split(".") if package else []
    root = path.parent.resolve()
    for name in reversed(names):
        if root.name != name:
            return None
        root = root.parent
    return root


def _diagnostics(path: Path, root: Path | None, errors: str) -> str:
    lines: list[str] = []
    for error in errors.split("\0")[:-1]:
        other, _, rest = error.partition(":")
        if other and root and not lines:
            lines.append(f"{path}: error: it needs a file that javac refuses")
        where = root / f"{other.replace('.', '/')}.java" if other and root else path
        lines.append(f"{where}:{rest}")
    return "\n".join(lines)


def _jar_entries(path: Path, contents: bytes) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(io.BytesIO(contents)) as jar:
            # META-INF holds second copies of classes, for other releases of Java.
            entries = [
                entry
                for entry in jar.infolist()
                if entry.filename.endswith(".class")
                and not entry.filename.startswith(("META-INF/", "__MACOSX/"))
            ]
            if sum(entry.file_size for entry in entries) > LARGEST_FILE:
                raise CompileError(f"{path}: error: more than {LARGEST_FILE >> 20} MiB of classes")
            if not entries:
                raise CompileError(f"{path}: error: the jar holds no classes")
            for entry in entries:
                with jar.open(entry) as stream:
                    yield f"{path}/{entry.filename}", stream.read(entry.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise CompileError(f"{path}: error: the jar is damaged ({error})") from None


class Jdk:
    """Starts one JVM, at the first file. It ends when this process does, or on `close`."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._jvm: subprocess.Popen[bytes] | None = None

    def _start(self) -> subprocess.Popen[bytes]:
        # The JVM's own class path is the scratch folder, so it cannot load a class of the user's.
        java, tools = find_javac().with_name("java"), Path(__file__).with_name("Tools.java")
        return subprocess.Popen(
            [java, *_JVM_FLAGS, "-Duser.language=en", "-cp", ".", tools, *_class_path()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self._scratch,
            env=os.environ | {"LC_ALL": "C.UTF-8"},
            bufsize=0,
        )

    def close(self) -> None:
        if self._jvm:
            self._jvm.communicate()
        self._jvm = None

    def _serve(self, folder: Path, path: Path) -> None:
        try:
            jvm = self._jvm = self._jvm or self._start()
        except (InputError, OSError) as error:
            raise CompileError(f"{path}: error: {error}") from None
        assert jvm.stdin and jvm.stdout
        with suppress(BrokenPipeError):  # The JVM has ended, and its output says why.
            jvm.stdin.write(f"{folder.name}\n".encode())
        said = []
        for line in jvm.stdout:
            if line == b"done\n":
                return
            said.append(line.decode(errors="replace"))
        self.close()
        raise CompileError(
            f"{path}: error: the JDK, which must be 11 or later, stopped\n{''.join(said[-5:])}"
        )

    def _compile(self, path: Path, text: bytes, folder: Path) -> list[str]:
        (folder / "source").write_bytes(text)
        if root := _source_root(path, text.removeprefix(codecs.BOM_UTF8)):
            (folder / "root").symlink_to(root)
        self._serve(folder, path)
        if (errors := folder / "errors").exists():
            raise CompileError(_diagnostics(path, root, errors.read_text("utf-8")))
        written = takewhile(lambda number: (folder / f"{number}.class").exists(), count())
        return [str(path) for _ in written]

    def _disassemble(self, path: Path, contents: bytes, folder: Path) -> list[str]:
        places: list[str] = []
        entries = _jar_entries(path, contents) if path.suffix == ".jar" else [(str(path), contents)]
        for place, data in entries:
            if not data.startswith(_MAGIC):
                raise CompileError(f"{place}: error: this is not a class file")
            (folder / f"{len(places)}.class").write_bytes(data)
            places.append(place)
        self._serve(folder, path)
        return places

    def classes(self, file: CFile) -> Iterator[JavaClass]:
        if file.path.name in ("module-info.java", "package-info.java"):
            return  # These declare no methods.
        with TemporaryDirectory(dir=self._scratch) as name:
            prepare = self._compile if file.path.suffix == ".java" else self._disassemble
            for number, place in enumerate(prepare(file.path, file.read(), Path(name))):
                try:
                    listing = Path(name, f"{number}.txt").read_bytes().decode()
                    yield parse_class(listing, Path(name, f"{number}.class").read_bytes())
                except (FileNotFoundError, LookupError, ValueError):
                    raise CompileError(f"{place}: error: the class file is damaged") from None
