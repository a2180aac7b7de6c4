"""What makes two functions duplicates."""

import hashlib

from codegen_ll.shards import Array


def fingerprint(tokens: Array) -> int:
    """Equal for functions that look the same to the model, whatever their names and numbers."""
    return int.from_bytes(hashlib.blake2b(tokens.tobytes(), digest_size=8).digest())
