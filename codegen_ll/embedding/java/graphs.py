"""From a Java class to the graphs of its methods, at a level of optimisation."""

import re
from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile

from codegen_ll import native
from codegen_ll.data.graphs import FunctionGraph
from codegen_ll.embedding.java.classes import JavaClass
from codegen_ll.embedding.java.lowering import Lowered, lower
from codegen_ll.embedding.variables import graphs_with_variables
from codegen_ll.native import CFile
from codegen_ll.system.errors import CompileError


@cache
def _target(level: str, inlines: bool) -> str:
    """What Clang says of the machine and the level in a module of C. The optimiser reads both."""
    sample = CFile(Path("target.c"), [f"-O{level}", "-x", "c"], b"void f(void) {}")
    text = native.text_of_source(sample)
    attributes = re.findall(r'\b(?:minsize|optsize)\b|"(?:target|tune)-\w+"="[^"]*"', text)
    attributes += [] if inlines else ["noinline"]
    lines = re.findall(r"^target .*\n", text, re.MULTILINE)
    return f"{''.join(lines)}attributes #0 = {{ uwtable {' '.join(attributes)} }}\n"


def module_text(
    lowered: Lowered, level: str, path: Path, scratch: Path, inlines: bool = True
) -> str:
    text = _target(level, inlines) + lowered.text
    if problem := native.verify_ir(text):
        raise CompileError(f"{path}: error: the bytecode is not valid ({problem.splitlines()[0]})")
    if level == "0":
        return text
    with NamedTemporaryFile(
        "w", suffix=".ll", dir=scratch
    ) as file:  # Clang reads IR only from disk.
        file.write(text)
        file.flush()
        return native.text_of_source(CFile(Path(file.name), [f"-O{level}", "-x", "ir"]))


def _source_of(owner: JavaClass, path: Path) -> str:
    """The file that a class's line numbers refer to, if the class names one."""
    name = PurePosixPath(owner.source).name
    if path.suffix == ".java" or not name:
        return str(path)
    in_package = PurePosixPath(owner.name).parent / name
    if path.suffix == ".jar":
        return f"{path}/{in_package}"
    return str(beside if (beside := path.parent / name).exists() else in_package)


def graphs_of_class(
    owner: JavaClass,
    path: Path,
    level: str,
    raw_registers: bool,
    scratch: Path,
    inlines: bool = True,
    variables: bool = False,
) -> list[FunctionGraph]:
    lowered = lower(owner, str(path), variables)
    if not lowered.methods:
        return []
    module, file = module_text(lowered, level, path, scratch, inlines), _source_of(owner, path)
    graphs = (
        graphs_with_variables(module, path, raw_registers)
        if variables
        else native.graphs_of_ir(CFile(path, text=module.encode()), raw_registers)
    )
    return [
        graph._replace(name=name, file=file, line=line)
        for graph, (name, line) in zip(graphs, lowered.methods, strict=True)
    ]
