"""A compile_commands.json means to us what its commands mean to the real Clang."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from codegen_ll import native
from codegen_ll.preprocessing import sources
from codegen_ll.system.errors import CompileError, InputError

FILES = {
    "probe.c": """#if __has_include(<level.h>)
        #include <level.h>
        #endif
        #ifndef LEVEL
        #define LEVEL 0
        #endif
        enum small { ONE };
        const int facts[] = {
            LEVEL, (char)200, sizeof(enum small), sizeof "??-", __STDC_VERSION__,
        #ifdef __AVX2__
            1,
        #endif
        #ifdef __FAST_MATH__
            2,
        #endif
        #ifdef _REENTRANT
            3,
        #endif
        };
        int fact(int index) { return facts[index]; }""",
    "inc/level.h": "#define LEVEL 5\n",
    "inc/other.h": "#define LEVEL 6\n",
    "root/usr/include/level.h": "#define LEVEL 7\n",
    "options": "-D 'LEVEL=(3 + 5)' @inc/options",
    "inc/options": "-funsigned-char",
}


@pytest.fixture
def build(tmp_path, monkeypatch):
    """The build's folder. The tests run in another, which has a header of the same name."""
    for name, text in FILES.items():
        (tmp_path / "build" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "build" / name).write_text(text)
    (tmp_path / "other.h").write_text("#error the wrong header")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "build"


def entry(command, file="probe.c"):
    return {"directory": ".", "file": file, "command": command}


def listed(build, *entries):
    (build / "compile_commands.json").write_text(json.dumps(entries))
    with sources.listed([build / "compile_commands.json"]) as files:
        return [source.file for source in files]


def facts_in(ir):
    return re.search(r"@facts = .* x i32\] (\[.*\])", ir)[1]


def ours(file):
    return facts_in(native.compile_c(file).finish()[0])


def clangs(build, flags):
    command = [native.CLANG_PATH, *shlex.split(flags), "-w", "-S", "-emit-llvm", "-o-", "probe.c"]
    return facts_in(subprocess.check_output(command, cwd=build, text=True))


@pytest.mark.parametrize(
    "flags",
    [
        "@options",
        "-Wp,-DLEVEL=1 -ULEVEL",
        "-Wp,-Iinc",
        "-Xpreprocessor -imacros -Xpreprocessor inc/other.h",
        "-Xclang -include -Xclang inc/other.h",
        "-Iinc -include other.h",
        "--include-directory=inc",
        "-isystem inc",
        "-iprefix inc/ -iwithprefix .",
        "--sysroot root",
        "--sysroot=root -nostdinc -I=/usr/include",
        "--std=c99",
        "-trigraphs",
        "-funsigned-char -fshort-enums",
        "-mavx2",
        "-march=haswell -m64 --target=x86_64-linux-gnu",
        "-Ofast",
        "-Ofast -O2 -pthread",
        "-D 'LEVEL=1 + 1' -Wall -Werror -Wp,-MD,deps -g3 -flto -pipe -lm -shared -Wl,-z,now",
    ],
)
def test_a_flag_means_what_it_does_to_clang(build, flags):
    (file,) = listed(build, entry(f"ccache x86_64-linux-gnu-gcc-12 {flags} -o probe.o -c probe.c"))
    assert ours(file) == clangs(build, flags) != clangs(build, "")


def test_the_level_is_ours_and_a_precompiled_header_is_read_as_text(build):
    header = ["-O2", "-x", "c-header", "inc/other.h", "-o", "inc/other.h.pch"]
    subprocess.run([native.CLANG_PATH, *header], cwd=build, check=True)
    (build / "probe.c").write_text(FILES["probe.c"] + "\n#ifdef __OPTIMIZE__\n#error\n#endif")
    spellings = [
        "-include inc/other.h",
        "-include-pch inc/other.h.pch",
        "-Xclang -include-pch -Xclang inc/other.h.pch -Xclang -include -Xclang inc/other.h",
    ]
    for file in listed(build, *(entry(f"cc -O2 -g {one} -c probe.c") for one in spellings)):
        ir = native.compile_c(file).finish()[0]
        assert facts_in(ir).startswith("[i32 6,")
        assert "!dbg" not in ir


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        (entry("cc -fconserve-stack probe.c"), "-fconserve-stack"),
        (entry("cc -fplugin=absent.so probe.c"), "-fplugin=absent.so"),
        (entry("cc -Wp,-fpass-plugin=absent.so probe.c"), "-fpass-plugin=absent.so"),
        (entry("cc -Xclang -load -Xclang absent.so probe.c"), "-load absent.so"),
        (entry("cc -Xclang -dependency-dot -Xclang graph probe.c"), "-dependency-dot"),
        (entry("cc -fmodules probe.c"), "-fmodules"),
        (entry("cc --config ./options probe.c"), "--config"),
        (entry("cc --coverage probe.c"), "--coverage"),
        (entry("cc -fopenmp --offload-arch=native probe.c"), "--offload-arch"),
        (entry("cc -m32 probe.c"), "-m32"),
        (entry("cc -mcpu=cortex-m4 probe.c"), "-mcpu="),
        (entry("cc -x c++ probe.c"), "-x c++"),
        (entry("g++ probe.c"), "g++"),
        (entry("arm-none-eabi-gcc probe.c"), "arm-none-eabi-gcc"),
        (entry("cl.exe /DLEVEL=1 probe.c"), "cl.exe"),
        (entry("cc @absent probe.c"), "absent"),
        (entry("cc probe.c -D"), "-D"),
        (entry("cc '-DLEVEL probe.c"), "quotation"),
        ({"directory": ".", "file": "probe.c"}, "command"),
        ({"directory": ".", "file": "probe.c", "arguments": "cc probe.c"}, "list"),
        ({"directory": "."}, "names no file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_entry_is_named_and_costs_only_itself(build, bad, named):
    refused, good = listed(build, entry("cc '", "start.S"), bad, entry("cc -DLEVEL=9 probe.c"))
    with pytest.raises(CompileError) as error:
        native.compile_c(refused)
    assert named in error.value.first_line.partition("error:")[2]
    assert ours(good).startswith("[i32 9,")


def test_a_database_writes_no_file(cli, build):
    flags = (
        "-MD -MF deps -MJ entry -Wp,-MMD,deps -Xclang -dependency-file -Xclang deps -save-temps "
        "--serialize-diagnostics dia -fsave-optimization-record -ftime-trace -fstack-usage "
        "-gsplit-dwarf -save-stats -fproc-stat-report=times -ffile-prefix-map=/=/elsewhere/"
    )
    listed(build, entry(f"cc {flags} -c probe.c -o probe.o"))
    before = set(build.parent.rglob("*"))
    assert cli("embed", build / "compile_commands.json", "-O2", "-o", "index.npz")[0] == 0
    assert set(build.parent.rglob("*")) - before == {Path("index.npz").resolve()}


def test_another_json_file_is_refused(build):
    (build / "settings.json").write_text("{}")
    with pytest.raises(InputError, match="is not a compile_commands"):
        sources.listed([build / "settings.json"]).__enter__()
