import ast
import re
import subprocess
import sys

import pytest
from conftest import EXAMPLE, ROOT

from codegen_ll.models.folder import SHIPPED

PACKAGE = ROOT / "codegen_ll"
# A room may import its own modules and those of the rooms listed before it.
SHARED = [
    "__init__", "system", "levels", "data", "_native", "native", "representations", "nn", "models",
    "runtime", "search", "training",
]  # fmt: skip
FAMILY_ROOMS = ["compact", "text", "eecs"]
ROOMS = [
    *SHARED, *FAMILY_ROOMS, "translation", "custom", "embedding", "driver", "preprocessing",
    "evaluation", "tasks", "cli", "__main__",
]  # fmt: skip
NATIVE_ROOMS = ["machine", "ir", "frontend", "encoder", "check", "graphs", "bindings"]


def modules():
    for path in [*PACKAGE.glob("*.py"), *PACKAGE.glob("*/**/*.py")]:
        yield path.relative_to(PACKAGE).parts[0].removesuffix(".py"), path


def imports_by_room():
    for room, path in modules():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("codegen_ll"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    yield room, name if name in ROOMS or "." in node.module else "__init__"


def test_imports_point_down():
    pairs = set(imports_by_room())
    assert ("preprocessing", "native") in pairs
    assert [pair for pair in pairs if ROOMS.index(pair[0]) < ROOMS.index(pair[1])] == []
    assert {room for room, imported in pairs if imported == "_native"} == {"native"}


def test_includes_point_down():
    pairs = {
        (path.parent.name, included)
        for path in (ROOT / "csrc").rglob("*.[ch]*")
        for included in re.findall(r'#include "([^/"]+)', path.read_text())
    }
    assert {room for room, _ in pairs} == set(NATIVE_ROOMS)
    assert [
        pair for pair in pairs if NATIVE_ROOMS.index(pair[0]) < NATIVE_ROOMS.index(pair[1])
    ] == []
    # The checker's verdict cannot depend on how training targets are made.
    assert ("check", "encoder") not in pairs


def test_shared_code_reaches_a_family_only_through_the_table():
    names_a_family = re.compile(r"\b(COMPACT|GRAPHS|PAPERS)\b|codegen_ll\.(compact|text|eecs)\b")
    rooms = {"nn", "models", "runtime", "search", "training", "translation"}
    naming = [
        path.relative_to(PACKAGE).as_posix()
        for room, path in modules()
        if room in rooms and names_a_family.search(path.read_text())
    ]
    assert naming == ["models/families.py"]


def test_training_needs_no_llvm(cli, data, tmp_path):
    cli("pack", data, "-o", tmp_path / "data.pack")
    script = (
        "import runpy, sys; sys.modules['codegen_ll._native'] = None;"
        "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    )

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True
        )

    trained = run(
        ROOT / "train.py", "data.pack", "-o", "run", "--preset", "tiny", "--max-steps", "2"
    )
    assert trained.returncode == 0, trained.stderr
    translated = run(ROOT / "translate.py", "a.c")
    assert translated.returncode == 2
    assert "needs the LLVM 19 extension" in translated.stderr


@pytest.mark.parametrize("name", ["O0", "Ossa", "O1", "eecs"])
def test_a_shipped_model_is_small_and_holds_no_pickle(name):
    files = [path for path in (SHIPPED / name).rglob("*") if path.is_file()]
    assert sum(file.stat().st_size for file in files) <= (15e6 if name == "eecs" else 25e6)
    assert {file.suffix for file in files} == {".json", ".safetensors", ".npy", ".onnx"}
    assert not any(b"site-packages" in file.read_bytes() for file in files)


def without(module, *arguments, cwd):
    script = (
        f"import sys; sys.modules[{module!r}] = None;"
        "from codegen_ll.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize(
    "arguments",
    [
        ["translate", "-O1", "--fallback", "clang"],
        ["evaluate"],
        ["embed", "-o", "a.npz"],
        ["preprocess", "-o", "data"],
    ],
    ids=lambda words: words[0],
)
def test_the_shipped_models_need_no_torch(arguments, tmp_path):
    done = without("torch", *arguments, EXAMPLE, cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_a_missing_extra_is_named(data, tmp_path):
    done = without("torch", "train", data, "-o", "run", cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr.endswith("pip install 'codegen_ll[train]'\n")


def test_doctor_tells_what_is_broken_from_what_is_optional(tmp_path):
    lean, broken = (without(one, "doctor", cwd=tmp_path) for one in ("torch", "codegen_ll._native"))
    assert (lean.returncode, broken.returncode) == (0, 1)
    assert "ok       translate -O1" in lean.stdout
    assert "missing  extra: train" in lean.stdout
    assert "BROKEN   translate -O0      this needs the LLVM 19 extension" in broken.stdout
