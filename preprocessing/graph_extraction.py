"""From files to examples for the embedding model."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from codegen_ll import native
from codegen_ll.data.graphs import TRIPLETS, UNREADABLE, FunctionGraph, Graph, GraphExample
from codegen_ll.eecs.inputs import without_names
from codegen_ll.eecs.placeholders import with_placeholders
from codegen_ll.embedding.reading import IR_SUFFIXES, JAVA_SUFFIXES, SUFFIXES, Reader
from codegen_ll.preprocessing import triplets
from codegen_ll.preprocessing.fragments import mended
from codegen_ll.preprocessing.slicing import Slicer
from codegen_ll.preprocessing.sources import SourceFile

FUNCTIONS, CLASSES, PAIRS = "functions", "classes", "pairs"
_SUFFIXES = {
    FUNCTIONS: SUFFIXES,
    TRIPLETS: (".c",),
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
        return self.kind in (CLASSES, PAIRS)


def _digest(*parts: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(b"\n".join(parts), digest_size=8).digest())


def split_of(source: SourceFile) -> str:
    """8:1:1, by the file's name, so that it is the same on every machine."""
    name = f"{Path(source.name).parent.name}/{Path(source.name).stem}"
    return {8: "valid", 9: "test"}.get(_digest(name.encode(errors="surrogateescape")) % 10, "train")


def source_words(text: bytes) -> list[bytes]:
    return [word for _, word in native.lex_c(text)]


@cache
def _reader(scratch: Path, raw_registers: bool, variables: bool) -> Reader:
    return Reader(scratch, raw_registers, variables=variables)


def program_graph(functions: list[FunctionGraph]) -> Graph:
    """`main` comes first, as a long program is cut short."""
    ordered = sorted(functions, key=lambda one: one.name != "main" and ".main(" not in one.name)
    return Graph.joined([one.graph for one in ordered]) if functions else UNREADABLE


def _functions(file: native.CFile, reading: Reading, reader: Reader) -> list[GraphExample]:
    by_name = [{one.name: one for one in reader.read(file, level)} for level in reading.levels]
    examples, slicer = [], Slicer(file, 0)
    for name, first in by_name[0].items():
        if not all(name in form for form in by_name):
            continue
        forms, lines = [form[name].graph for form in by_name], first.graph.instructions
        if reading.kind == TRIPLETS:
            # A header's functions get none, as they would be made again for each file.
            is_wanted = len(lines) <= triplets.LONGEST and not first.file.endswith(".h")
            tree = triplets.tree_of(slicer, name) if is_wanted else None
            for level in reading.levels:
                forms += triplets.triplet(tree, reader, level)
        examples.append(GraphExample(forms, _digest(*map(without_names, lines))))
    return examples


def graph_examples(source: SourceFile, reading: Reading, scratch: Path) -> list[GraphExample]:
    reader, file = _reader(scratch, reading.raw_registers, reading.kind == PAIRS), source.file
    if file.path.suffix in JAVA_SUFFIXES and reading.whole_files:
        from codegen_ll.embedding.java.jdk import find_javac

        find_javac()  # Without a JDK, a task would train on programs that are all unreadable.
    if not reading.whole_files:
        return _functions(file, reading, reader)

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
        graph, written = with_placeholders(forms[0], words)
        return GraphExample([graph, *forms[1:]], _digest(*words), source_words=written)
    words = [] if file.path.suffix in IR_SUFFIXES else source_words(file.read())
    label = source.project.encode(errors="backslashreplace")
    return GraphExample(forms, _digest(*words or forms[0].instructions), label, words)
