"""Say what works in this installation, and how to mend the rest.

example: codegen-ll doctor
"""

import shutil
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from codegen_ll.levels import LADDER, Level
from codegen_ll.system.errors import EXTRAS, InputError, require_extra

_SAMPLE = b"#include <stddef.h>\nsize_t next(size_t n) { return n + 1; }\n"


def add_arguments(parser: ArgumentParser) -> None:
    """`doctor` has no options."""


def _front_end(text: bytes = _SAMPLE, advice: str = "install codegen_ll again") -> str:
    from codegen_ll import native

    unit = native.try_compiling(native.CFile(Path("doctor.c"), text=text))
    if isinstance(unit, InputError):
        raise InputError(f"{unit.first_line}; {advice}")
    return f"LLVM {native.LLVM_VERSION}"


def _translates(level: Level) -> str:
    from codegen_ll.translation import CFile, Translator

    if not Translator(level=level).translate(CFile(Path("doctor.c"), text=_SAMPLE)).ok:
        raise InputError("the shipped model got a simple function wrong; install codegen_ll again")
    return "a sample function is exact"


def _embeds() -> str:
    from codegen_ll.embedding import CFile, Embedder

    vectors = Embedder().embed(CFile(Path("doctor.c"), text=_SAMPLE)).vectors
    return f"vectors of {vectors.shape[1]} numbers"


def _java() -> str:
    from codegen_ll.embedding import CFile, Embedder
    from codegen_ll.embedding.java.jdk import find_javac

    javac = find_javac()
    sample = b"package doctor; class A { int next(int n) { return n + 1; } }"
    Embedder().embed(CFile(Path("doctor.java"), text=sample))
    return str(javac)


def _clang() -> str:
    from codegen_ll.driver import clang_program

    return clang_program()


def _program(name: str, advice: str) -> str:
    if path := shutil.which(name):
        return path
    raise InputError(f"{name} is not on the PATH; {advice}")


def _gpu() -> str:
    require_extra("train")
    import torch

    from codegen_ll.runtime.devices import why_gpu_is_unusable

    if not torch.cuda.is_available():
        absent = f"torch {torch.__version__} finds no CUDA device; everything runs on the CPU"
        raise InputError(why_gpu_is_unusable() or absent)
    return torch.cuda.get_device_name()


def _extra(name: str) -> str:
    require_extra(name)
    return "installed"


_NEEDED: dict[str, Callable[[], str]] = {
    "Clang's front end": _front_end,
    **{f"translate -O{level}": partial(_translates, level) for level in LADDER},
    "embed": _embeds,
}
_OPTIONAL: dict[str, Callable[[], str]] = {
    "system headers": partial(
        _front_end, b"#include <stdio.h>\n", "install libc6-dev or glibc-devel"
    ),
    "cc": _clang,
    "Java": _java,
    **{f"extra: {name}": partial(_extra, name) for name in EXTRAS},
    "GPU": _gpu,
    "--slurm": partial(_program, "sbatch", "submit from a cluster's login node"),
    "csmith": partial(_program, "csmith", "install csmith and libcsmith-dev"),
}


def run(arguments: Namespace) -> int:
    status = 0
    for name, check in (_NEEDED | _OPTIONAL).items():
        try:
            print(f"ok       {name:19}{check()}")
        except InputError as error:
            print(f"{'BROKEN' if name in _NEEDED else 'missing':9}{name:19}{error}")
            status |= name in _NEEDED
    return status
