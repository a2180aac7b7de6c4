"""Builds the extension against LLVM and Clang 19. The rest of the package is in pyproject.toml.

LLVM_CONFIG names the llvm-config to use. CODEGEN_LL_NO_LLVM=1 leaves the extension out, for a
machine that only trains.
"""

import os
import shutil
import subprocess
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup

LLVM_MAJOR = "19"
ADVICE = (
    f"codegen_ll needs LLVM and Clang {LLVM_MAJOR} with their headers. `./run` installs them; "
    "or set LLVM_CONFIG to their llvm-config."
)


def llvm_config(option: str) -> str:
    names = (os.environ.get("LLVM_CONFIG"), f"llvm-config-{LLVM_MAJOR}", "llvm-config")
    program = next((name for name in names if name and shutil.which(name)), None)
    if not program:
        raise SystemExit(ADVICE)
    return subprocess.check_output([program, option], text=True).strip()


def extension() -> Pybind11Extension:
    version, libraries = llvm_config("--version"), Path(llvm_config("--libdir"))
    clang_library = next(libraries.glob(f"libclang-cpp.so.{LLVM_MAJOR}*"), None)
    if not version.startswith(f"{LLVM_MAJOR}.") or not clang_library:
        raise SystemExit(f"Found LLVM {version} in {libraries}. {ADVICE}")
    return Pybind11Extension(
        "codegen_ll._native",
        sorted(map(str, Path("csrc").glob("*.cpp"))),
        depends=sorted(map(str, Path("csrc").glob("*.h"))),
        cxx_std=20,
        define_macros=[
            ("CLANG_PATH", f'"{llvm_config("--bindir")}/clang"'),
            ("CLANG_RESOURCE_DIR", f'"{libraries}/clang/{LLVM_MAJOR}"'),
        ],
        extra_compile_args=["-O2", "-isystem", llvm_config("--includedir")],
        extra_objects=[str(clang_library)],
        libraries=[f"LLVM-{LLVM_MAJOR}"],
        library_dirs=[str(libraries)],
        runtime_library_dirs=[str(libraries)],
    )


ParallelCompile("CODEGEN_LL_BUILD_JOBS").install()
setup(ext_modules=[] if os.environ.get("CODEGEN_LL_NO_LLVM") else [extension()])
