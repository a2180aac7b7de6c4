"""Builds the extension against LLVM and Clang 19. The rest of the package is in pyproject.toml.

LLVM_CONFIG names the llvm-config to use. CODEGEN_LL_NO_LLVM=1 leaves the extension out, for a
machine that only trains. CODEGEN_LL_BUNDLE=1 links LLVM in and adds Clang's own headers, for a
wheel that needs neither.
"""

import os
import shutil
import subprocess
from pathlib import Path

from pybind11.setup_helpers import ParallelCompile, Pybind11Extension
from setuptools import setup
from setuptools.command.build_ext import build_ext

LLVM_MAJOR = "19"
BUNDLE = bool(os.environ.get("CODEGEN_LL_BUNDLE"))
OTHER_MACHINES = shutil.ignore_patterns(
    "arm*", "altivec.h", "*hexagon*", "riscv*", "*_wrappers", "*cuda*", "vecintrin.h"
)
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


def dynamic_linking(libraries: Path) -> dict[str, list[str]]:
    clang = next(libraries.glob(f"libclang-cpp.so.{LLVM_MAJOR}*"), None)
    if not clang:
        raise SystemExit(f"{libraries} has no libclang-cpp. {ADVICE}")
    return {
        "extra_objects": [str(clang)],
        "libraries": [f"LLVM-{LLVM_MAJOR}"],
        "runtime_library_dirs": [str(libraries)],
    }


def static_linking(libraries: Path) -> dict[str, list[str]]:
    archives = [
        *libraries.glob("libclang[A-Z]*.a"),
        *libraries.glob("libLLVM*.a"),
        *libraries.glob("libPolly*.a"),
    ]
    group = ["-Wl,--start-group", *sorted(map(str, archives)), "-Wl,--end-group"]
    trimmed = ["-Wl,--gc-sections,--exclude-libs,ALL,--as-needed,--strip-all", "-static-libstdc++"]
    return {"extra_link_args": [*trimmed, *group, "-lz", "-lzstd"]}


def resources() -> Path:
    return Path(llvm_config("--libdir"), "clang", LLVM_MAJOR)


def extension() -> Pybind11Extension:
    version, libraries = llvm_config("--version"), Path(llvm_config("--libdir"))
    if not version.startswith(f"{LLVM_MAJOR}."):
        raise SystemExit(f"Found LLVM {version} in {libraries}. {ADVICE}")
    return Pybind11Extension(
        "codegen_ll._native",
        sorted(map(str, Path("csrc").glob("*/*.cpp"))),
        depends=sorted(map(str, Path("csrc").glob("*/*.h"))),
        include_dirs=["csrc"],
        cxx_std=20,
        define_macros=[
            ("CLANG_PATH", '"clang-19"' if BUNDLE else f'"{llvm_config("--bindir")}/clang"'),
            ("CLANG_RESOURCE_DIR", '""' if BUNDLE else f'"{resources()}"'),
        ],
        extra_compile_args=["-O2", "-g0", "-isystem", llvm_config("--includedir")],
        library_dirs=[str(libraries)],
        **(static_linking if BUNDLE else dynamic_linking)(libraries),
    )


class BuildWithHeaders(build_ext):
    def run(self) -> None:
        super().run()
        if BUNDLE:
            headers = Path(self.build_lib, "codegen_ll", "clang", "include")
            shutil.copytree(
                resources() / "include", headers, ignore=OTHER_MACHINES, dirs_exist_ok=True
            )


ParallelCompile("CODEGEN_LL_BUILD_JOBS").install()
setup(
    ext_modules=[] if os.environ.get("CODEGEN_LL_NO_LLVM") else [extension()],
    cmdclass={"build_ext": BuildWithHeaders},
)
