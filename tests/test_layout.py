import ast
import subprocess
import sys

from conftest import ROOT

from codegen_ll.models.stored import shipped_folder

PACKAGE = ROOT / "codegen_ll"
# A part may import its own modules and the parts listed before it.
PARTS = [
    "__init__", "errors", "slurm", "files", "shards", "_native", "native", "representations",
    "packing", "models", "search", "training", "translation", "driver", "preprocessing",
    "evaluation", "cli", "__main__",
]  # fmt: skip


def imports_by_part():
    for path in [*PACKAGE.glob("*.py"), *PACKAGE.glob("*/*.py")]:
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("codegen_ll"):
                for name in node.module.split(".")[1:2] or [alias.name for alias in node.names]:
                    yield part, name if name in PARTS or "." in node.module else "__init__"


def test_imports_point_down():
    pairs = set(imports_by_part())
    assert ("preprocessing", "native") in pairs
    assert [pair for pair in pairs if PARTS.index(pair[0]) < PARTS.index(pair[1])] == []
    assert {part for part, imported in pairs if imported == "_native"} == {"native"}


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


def test_the_shipped_model_is_small_and_holds_no_pickle():
    files = list(shipped_folder(0).iterdir())
    assert sum(file.stat().st_size for file in files) <= 25e6
    assert {file.suffix for file in files} == {".json", ".safetensors", ".npy", ".md"}
