"""Chooses torch's device, and explains why a GPU cannot be used."""

import os
import shutil
import subprocess

import torch

from codegen_ll.system.errors import InputError

_OLDEST_DRIVER = {12: 525, 13: 580}
"""The oldest driver for each major version of CUDA, from NVIDIA's compatibility table."""
_BUILDS = "pytorch.org/get-started lists the builds"


def _driver_version() -> str | None:
    """Returns None if there is no NVIDIA GPU, or if CUDA_VISIBLE_DEVICES hides it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True)
    return answer.stdout.split()[0] if answer.stdout[:1].isdigit() else None


def why_gpu_is_unusable() -> str | None:
    """Explains why torch finds no CUDA device. Returns None if the machine has no GPU."""
    if not (driver := _driver_version()):
        return None
    build = f"torch {torch.__version__}"
    if not torch.version.cuda:
        return f"{build} was built without CUDA; install a CUDA build of it ({_BUILDS})"
    oldest, major = (
        _OLDEST_DRIVER.get(int(torch.version.cuda.split(".")[0]), 0),
        driver.split(".")[0],
    )
    if int(major) >= oldest:
        return f"{build} cannot start CUDA {torch.version.cuda} on NVIDIA driver {driver}"
    older = [cuda for cuda, needed in _OLDEST_DRIVER.items() if needed <= int(major)]
    advice = f", or install torch's build for CUDA {max(older)} ({_BUILDS})" if older else ""
    return (
        f"{build} is built for CUDA {torch.version.cuda}, which needs NVIDIA driver {oldest} or "
        f"later, and this machine has {driver}; update the driver{advice}"
    )


def device_named(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        problem = why_gpu_is_unusable()
        raise InputError("torch finds no CUDA device" + (f": {problem}" if problem else ""))
    return torch.device(name)
