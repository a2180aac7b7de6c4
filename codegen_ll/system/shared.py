"""Folders that several machines share."""

import os
from contextlib import suppress
from pathlib import Path


def refresh(folder: Path) -> None:
    """Lets this machine see the files that another has just put in `folder`.

    An NFS client caches names, and missing names too, until it sees that their folder has changed.
    Opening a folder makes it check (nfs(5): close-to-open consistency, lookupcache).
    """
    for one in (folder.resolve().parent, folder):
        with suppress(OSError):
            os.close(os.open(one, os.O_RDONLY))
