"""The `id` of a function, which joins pairs, answers and records."""

import hashlib
import re
from dataclasses import replace
from pathlib import PurePath

from codegen_ll import native
from codegen_ll.data.fingerprint import fingerprint

_DATE_OR_TIME = re.compile(
    rb'"(\w{3} [ \d]\d \d{4}|(\w{3} \w{3} [ \d]\d )?\d\d:\d\d:\d\d( \d{4})?)"'
)
_PORTABLE_FLAGS = (
    *("-D__FILE__=__FILE_NAME__", "-D__BASE_FILE__=__FILE_NAME__"),
    *("-Xclang", "-source-date-epoch", "-Xclang", "0"),
)


def function_id(function: native.Function) -> str:
    """Such as `swap-5d1c0e9a7b3f2468`. Two functions are the same one if their ids are equal.

    It covers the file's base name, the line, the preprocessed definition, and the types, constants
    and offsets that it uses. So it does not depend on the folder, on the path by which a header was
    reached, or on the time of day. It depends on flags only if they change what the function says.
    """
    file_name = PurePath(function.file).name.encode()
    definition = _DATE_OR_TIME.sub(b'""', function.preprocessed)
    if b"/" + file_name in definition:  # __FILE__ has left a path in a string.
        definition = re.sub(rb'"[^"\n]*/(?=%s)' % re.escape(file_name), b'"', definition)
    digest = hashlib.blake2b(b"%s:%d:" % (file_name, function.line), digest_size=8)
    for part in (definition, b"%d" % fingerprint(function.tokens()), function.declared_values()):
        digest.update(b"%d:" % len(part) + part)
    return f"{function.name}-{digest.hexdigest()}"


def portable(file: native.CFile) -> native.CFile:
    """The file with `__FILE__` as its base name, and `__DATE__` and `__TIME__` fixed.

    References are then the same wherever and whenever they are made, so an answer to a pair from
    one machine can be checked on another.
    """
    return replace(file, flags=[*file.flags, *_PORTABLE_FLAGS])
