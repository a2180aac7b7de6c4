"""From files to examples for the embedding model."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from codegen_ll import native
from codegen_ll.data.graphs import UNREADABLE, FunctionGraph, Graph, GraphExample
from codegen_ll.eecs.inputs import without_names
from codegen_ll.embedding.reading import IR_SUFFIXES, JAVA_SUFFIXES, SUFFIXES, Reader
from codegen_ll.preprocessing.fragments import mended
from codegen_ll.preprocessing.sources import SourceFile

FUNCTIONS, CLASSES, PAIRS = "functions", "classes", "pairs"
_SUFFIXES = {
    FUNCTIONS: SUFFIXES,
    CLASSES: (*(suffix for suffix in SUFFIXES if suffix not in JAVA_SUFFIXES), ".txt"),
    PAIRS: (*IR_SUFFIXES, *JAVA_SUFFIXES, ".c"),
}
TARGET_SUFFIX = ".cpp"


@dataclass(frozen=True)
class Reading:
    kind: str
    """What an example is: a function; a file, labelled by its folder; or a file and its C++."""
    levels: list[str]
    raw_registers: bool = False

    @property
    def suffixes(self) -> tuple[str, ...]:
        return _SUFFIXES[self.kind]

    @property
    def whole_files(self) -> bool:
        return self.kind != FUNCTIONS


def _digest(*parts: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(b"\n".join(parts), digest_size=8).digest())


def split_of(source: SourceFile) -> str:
    """8:1:1, by the file's name, so that it is the same on every machine."""
    name = f"{Path(source.name).parent.name}/{Path(source.name).stem}"
    return {8: "valid", 9: "test"}.get(_digest(name.encode(errors="surrogateescape")) % 10, "train")


def source_words(text: bytes) -> list[bytes]:
    return [word for _, word in native.lex_c(text)]


@cache
def _reader(scratch: Path, raw_registers: bool) -> Reader:
    return Reader(scratch, raw_registers)


def program_graph(functions: list[FunctionGraph]) -> Graph:
    """`main` comes first, as a long program is cut short."""
    ordered = sorted(functions, key=lambda one: one.name != "main" and ".main(" not in one.name)
    return Graph.joined([one.graph for one in ordered]) if functions else UNREADABLE


def graph_examples(source: SourceFile, reading: Reading, scratch: Path) -> list[GraphExample]:
    reader, file = _reader(scratch, reading.raw_registers), source.file
    if file.path.suffix in JAVA_SUFFIXES and reading.whole_files:
        from codegen_ll.embedding.java.jdk import find_javac

        find_javac()  # Without a JDK, a task would train on programs that are all unreadable.
    if not reading.whole_files:
        by_name = [
            {one.name: one.graph for one in reader.read(file, level)} for level in reading.levels
        ]
        return [
            GraphExample(
                [form[name] for form in by_name], _digest(*map(without_names, first.instructions))
            )
            for name, first in by_name[0].items()
            if all(name in form for form in by_name)
        ]

    def read(whole: native.CFile, language: str | None = None) -> list[Graph]:
        return [program_graph(reader.read(whole, level, language)) for level in reading.levels]

    needs_no_mending = file.path.suffix in (*IR_SUFFIXES, *JAVA_SUFFIXES, ".cl")
    forms = read(file) if needs_no_mending else mended(file, read)
    return [_program(source, reading, forms)]


def unreadable_program(source: SourceFile, reading: Reading) -> GraphExample:
    return _program(source, reading, [UNREADABLE] * len(reading.levels))


def _program(source: SourceFile, reading: Reading, forms: list[Graph]) -> GraphExample:
    file = source.file
    if reading.kind == PAIRS:
        words = source_words(native.CFile(file.path.with_suffix(TARGET_SUFFIX)).read())
        return GraphExample(forms, _digest(*words), source_words=words)
    words = [] if file.path.suffix in IR_SUFFIXES else source_words(file.read())
    label = source.project.encode(errors="backslashreplace")
    return GraphExample(forms, _digest(*words or forms[0].instructions), label, words)
