"""Process-wide settings for speed. Only the command line applies them, never the Python API."""

import atexit
import ctypes
import gc
import os

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_KEPT_BYTES, _LARGEST_FROM_HEAP = 1 << 30, 32 << 20
_OBJECTS_PER_COLLECTION = 100_000


def keep_freed_memory() -> None:
    """Stops glibc from returning each batch's memory to the kernel, which costs page faults."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, _LARGEST_FROM_HEAP)
    mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)


def tune_for_translating() -> None:
    """Must be called before numpy is imported."""
    # OpenBLAS starts a thread for each core, and each spins for a while. A search uses none.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Garbage collection over the imported packages' objects would take a tenth of a short run.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
