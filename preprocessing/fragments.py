"""Compiles data-set programs whose headers, macros or helper functions were stripped."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from codegen_ll.native import CFile
from codegen_ll.system.errors import CompileError

_C_HEADERS = "stdio.h stdlib.h string.h math.h ctype.h stdbool.h limits.h time.h"
_HEADERS = {
    "c": _C_HEADERS,
    "c++": f"{_C_HEADERS} iostream iomanip string algorithm vector map set queue",
}
LOOKS_LIKE_CPP = re.compile(rb"\b(cin|cout|std|new|class)\b")
_CLASHES = r"reference to|conflicting types for|redefinition of|non-object type.*|call to"
_MENDS = (
    (re.compile(r"error: use of undeclared identifier '(\w+)'"), "#define {0} 100\n"),
    (re.compile(r"error: unknown type name '(\w+)'"), "#define {0} int\n"),
    (re.compile(rf"error: (?:{_CLASHES}) '(\w+)'"), "#define {0} {0}_\n"),
)
_MOST_MENDINGS = 12
_HELPER = (
    b"#pragma OPENCL EXTENSION __cl_clang_variadic_functions : enable\nint helper(int, ...);\n"
)


def _program_mend(complaint: str) -> str:
    found = ((pattern.search(complaint), mend) for pattern, mend in _MENDS)
    return "".join(mend.format(name[1]) for name, mend in found if name)


def _mending[Result](read: Callable[[bytes], Result], mend: Callable[[str], str]) -> Result:
    """Retries `read`, passing it the definitions that `mend` makes for Clang's errors so far."""
    mends = ""
    for _ in range(_MOST_MENDINGS):
        try:
            return read(mends.encode())
        except CompileError as error:
            more = mend(error.first_line)  # Later errors may be caused by the first.
            if more in mends:
                raise
            mends += more
    return read(mends.encode())


def mended[Result](file: CFile, read: Callable[[CFile, str], Result]) -> Result:
    """Compiles a submission to an online judge, by calling `read(file, language)`.

    It adds the usual headers, defines a missing macro as 100, and appends an underscore to a name
    that clashes with the headers.
    """
    text = file.read()

    def read_as(language: str, mends: bytes) -> Result:
        before = "".join(f"#include <{header}>\n" for header in _HEADERS[language].split())
        own, flags = text, file.flags
        if language == "c++":
            before, flags = f"{before}using namespace std;\n", [*flags, "-std=gnu++11"]
            own = re.sub(rb"(?m)(\b(void|int)\s+|^\s*)main\s*\(", b"int main(", text)
        return read(replace(file, text=before.encode() + mends + own, flags=flags), language)

    first, second = ("c++", "c") if LOOKS_LIKE_CPP.search(text) else ("c", "c++")
    try:
        return _mending(partial(read_as, first), _program_mend)
    except CompileError:
        return _mending(partial(read_as, second), _program_mend)


def mended_kernel[Result](text: str, read: Callable[[CFile], Result]) -> Result:
    """Compiles a DevMap kernel, with stand-ins for its missing helpers and constants.

    The data set calls every kernel `A`, and a missing helper may have that name too, so the kernel
    is renamed.
    """
    own = re.sub(r"\bvoid\s+A\s*\(", "void own_kernel(", text.replace("__clc_", ""), count=1)

    def mend(complaint: str) -> str:
        found = _MENDS[0][0].search(complaint)
        if not found:
            return ""
        if re.search(rf"\b{found[1]}\s*\(", own):
            return f"#define {found[1]}(...) helper(0, ##__VA_ARGS__)\n"
        return f"__constant int {found[1]}{'[1]' * (f'{found[1]}[' in own)} = {{1}};\n"

    return _mending(
        lambda mends: read(CFile(Path("kernel.cl"), text=_HELPER + mends + own.encode())), mend
    )
