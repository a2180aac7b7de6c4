"""The public evaluation sets, as SOURCEs. Run it to cut two of them out of their drivers:

python benchmarks/sets.py angha jotai-benchmarks/benchmarks/anghaLeaves angha-small
python benchmarks/sets.py pairs CodeGen/data/transcoder_evaluation_gfg pairs
"""

import random
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from codegen_ll import native
from codegen_ll.embedding.reading import Reader
from codegen_ll.preprocessing import sources
from codegen_ll.preprocessing.fragments import mended
from codegen_ll.system.errors import CompileError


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
    """`f_gold`, in C and in C++."""
    gold = re.compile(rb"^[^\n(]*\bf_gold\s*\(.*?^}", re.MULTILINE | re.DOTALL)
    for path in (folder / "c").glob("*.c"):
        sides = {".c": path, ".cpp": folder / "cpp" / f"{path.stem}.cpp"}
        found = {
            suffix: side.exists() and gold.search(side.read_bytes())
            for suffix, side in sides.items()
        }
        for suffix, function in found.items() if all(found.values()) else ():
            (output / f"{path.stem}{suffix}").write_bytes(function[0])


if __name__ == "__main__":
    name, given, wanted = sys.argv[1:]
    Path(wanted).mkdir(parents=True, exist_ok=True)
    {"angha": cut_angha, "pairs": cut_pairs}[name](Path(given), Path(wanted))
