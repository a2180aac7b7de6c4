"""What makes two functions duplicates."""

import hashlib

from codegen_ll.data.arrays import Array


def fingerprint(tokens: Array) -> int:
    """Equal for functions that look the same to the model, which sees no names."""
    return int.from_bytes(hashlib.blake2b(tokens.tobytes(), digest_size=8).digest())
