import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from codegen_ll import native
from codegen_ll.cli import main
from codegen_ll.translation import Translator

ROOT = Path(__file__).parent.parent
PROGRAMS = sorted((ROOT / "tests" / "programs").glob("*.c"))
EXAMPLE = ROOT / "examples" / "sort.c"
COMMAND = [sys.executable, "-m", "codegen_ll"]

TINY = ["--preset", "tiny", "--tokens-per-batch", "256"]

# The tests' tensors are small, and weights are the same bit for bit only on as many threads.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)
# The tests run on the CPU wherever they run. benchmarks/gpu.py checks a GPU.
os.environ["CUDA_VISIBLE_DEVICES"] = ""


def weights(run):
    return (run / "model.safetensors").read_bytes()


def wait_until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


def compiled(text, level=0, **options):
    return native.compile_c(native.CFile(Path("test.c"), text=text.encode()), level, **options)


def output_of(source, folder, *flags):
    """Builds a C or IR file with the real Clang, and runs it."""
    program = folder / f"{source.name}.exe"
    subprocess.run([native.CLANG_PATH, "-w", *flags, source, "-o", program, "-lm"], check=True)
    return subprocess.run([program], check=True, capture_output=True, timeout=20).stdout


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. Returns its exit status, stdout and stderr."""

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return (status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def translator():
    return Translator()


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    sources = [PROGRAMS[0].parent, EXAMPLE.parent]
    assert main(["preprocess", *map(str, sources), "--valid", "examples", "-o", str(folder)]) == 0
    return folder


@pytest.fixture(scope="session")
def untrained(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("untrained")
    arguments = ["--preset", "tiny", "--max-steps", "1", "--learning-rate", "1e-9"]
    assert main(["train", str(data), "-o", str(folder), *arguments]) == 0
    return folder


QUICK = {
    "beam",
    "compact",
    "difference",
    "exact",
    "explain",
    "identity",
    "lexers",
    "slicing",
    "ssa",
    "structure",
}


def pytest_collection_modifyitems(items):
    # The longest file goes first, so that the other workers do not wait for it at the end.
    items.sort(key=lambda item: item.path.stem != "test_slurm")
    for item in items:
        if item.path.stem.removeprefix("test_") in QUICK:
            item.add_marker(pytest.mark.quick)
