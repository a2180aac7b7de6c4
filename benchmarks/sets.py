"""The public evaluation sets, as SOURCEs. Run it to prepare three of them:

python benchmarks/sets.py angha jotai-benchmarks/benchmarks/anghaLeaves angha-small
python benchmarks/sets.py pairs CodeGen/data/transcoder_evaluation_gfg pairs
python benchmarks/sets.py sources poj-104 poj-sources
"""

import random
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from codegen_ll import native
from codegen_ll.embedding.reading import Reader
from codegen_ll.preprocessing import sources
from codegen_ll.preprocessing.fragments import LOOKS_LIKE_CPP, mended
from codegen_ll.system.errors import CompileError

_MOST_TOKENS = 240


def sample(
    source: Path, count: int | None, suffixes: tuple[str, ...] = sources.C_SUFFIXES
) -> list[sources.SourceFile]:
    """The same files each time; all of them if `count` is None."""
    with sources.listed([source], suffixes=suffixes) as files:
        return random.Random(0).sample(files, min(count or len(files), len(files)))


def for_older_llvm(ir: str) -> str:
    """Without the flags that LLVM 16, and so IR2Vec, does not know. None changes a vector."""
    ir = re.sub(
        r" (range|initializes)\(.*?\)+(?= )| (disjoint|nneg|dead_on_unwind|writable)(?= )", "", ir
    )
    return re.sub(r"\b(trunc|getelementptr( inbounds)?)( n[us]s?w)+", r"\1", ir)


def poj_as_ir(
    programs: Iterable[sources.SourceFile], level: str, folder: Path
) -> Iterator[Path | None]:
    """Compiled as `classify` compiles them. None where Clang refuses one."""
    reader = Reader(folder)
    for program in programs:
        try:
            ir = mended(
                program.file,
                lambda file, language: native.text_of_source(
                    reader.for_clang(file, level, language)
                ),
            )
        except CompileError:
            yield None
            continue
        path = folder / f"{program.project}-{program.file.path.stem}.ll"
        path.write_text(for_older_llvm(ir))
        yield path


def cut_angha(drivers: Path, output: Path) -> None:
    for driver in drivers.glob("*.c"):
        (output / driver.name).write_bytes(re.split(rb"// -+ //", driver.read_bytes())[1])


def cut_pairs(folder: Path, output: Path) -> None:
    """`f_gold`, in Java and in C++."""
    gold = re.compile(rb"^[^\n(]*\bf_gold\s*\(.*?(?=//TOFILL)", re.MULTILINE | re.DOTALL)
    for path in (folder / "java").glob("*.java"):
        if (other := folder / "cpp" / f"{path.stem}.cpp").exists():
            java, cpp = (gold.search(side.read_bytes()) for side in (path, other))
            if java and cpp:
                (output / path.name).write_bytes(b"import java.util.*;\nclass G {\n%b}\n" % java[0])
                (output / other.name).write_bytes(cpp[0])


def cut_sources(classes: Path, output: Path) -> None:
    """Pairs each short C program of POJ-104 with its own source. C++ compiles far more slowly."""
    for path in classes.glob("*/*"):
        text = path.read_bytes()
        if not LOOKS_LIKE_CPP.search(text) and len(native.lex_c(text)) <= _MOST_TOKENS:
            for suffix in (".c", ".cpp"):
                (output / f"{path.parent.name}-{path.stem}{suffix}").write_bytes(text)


if __name__ == "__main__":
    name, given, wanted = sys.argv[1:]
    Path(wanted).mkdir(parents=True, exist_ok=True)
    cut = {"angha": cut_angha, "pairs": cut_pairs, "sources": cut_sources}[name]
    cut(Path(given), Path(wanted))
