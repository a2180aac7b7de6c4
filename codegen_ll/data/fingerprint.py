"""What makes two functions duplicates."""

import hashlib

from codegen_ll.data.arrays import Array

# The columns of format version 1. Stored fingerprints stay comparable when others are added.
_COLUMNS = 6


def fingerprint(tokens: Array) -> int:
    """Equal for functions whose typed tokens are the same, whatever their names."""
    return int.from_bytes(hashlib.blake2b(tokens[:, :_COLUMNS].tobytes(), digest_size=8).digest())
