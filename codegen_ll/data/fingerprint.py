"""Fingerprints, by which duplicate functions are found."""

import hashlib

from codegen_ll.data.arrays import Array

# Only the columns of format version 1 are hashed, so that adding one keeps old fingerprints valid.
_COLUMNS = 6


def fingerprint(tokens: Array) -> int:
    """Equal for functions whose typed tokens are the same, whatever their names."""
    return int.from_bytes(hashlib.blake2b(tokens[:, :_COLUMNS].tobytes(), digest_size=8).digest())
