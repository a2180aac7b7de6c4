"""Progress bars."""

from threading import RLock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm as Bar
else:
    from tqdm import tqdm

    class Bar(tqdm):
        """tqdm's own lock is shared among processes, and starts a second Python to track it."""

        _lock = RLock()


__all__ = ["Bar"]
