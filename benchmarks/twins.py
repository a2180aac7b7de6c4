"""Edits to a generated file that are meant to leave most functions' compact tokens as they are."""

import re
from collections.abc import Callable
from random import Random

Edit = Callable[[str, Random], str]


def _replacing(pattern: str, *choices: str, share: float = 0.5) -> Edit:
    """Replaces a share of the matches, each by one of the templates."""

    def edit(c: str, random: Random) -> str:
        def replaced(found: re.Match[str]) -> str:
            return found.expand(random.choice(choices)) if random.random() < share else found[0]

        return re.sub(pattern, replaced, c, flags=re.MULTILINE)

    return edit


def _other_integers(c: str, random: Random) -> str:
    """A power of two stays one, and so does a mask of low bits."""

    def other(found: re.Match[str]) -> str:
        value, power = int(found[0]), 1 << random.randrange(2, 31)
        if value < 2:
            return found[0]
        if value.bit_count() == 1:
            return str(random.choice((2, power)))
        if (value + 1).bit_count() == 1:
            return str(power - 1)
        return str(random.choice((5, 6, 10, 100, 3 * power // 2, random.randrange(3, 1000))))

    start = c.rindex("\n", 0, c.index(" function"))
    number = r'(?<![\w.%"])(?<!case )\d+(?=[uUL]*\b)(?!\.)'
    return c[:start] + re.sub(number, other, c[start:])


def _attributes(*names: str) -> list[str]:
    return [rf"\1 __attribute__(({name}));" for name in names]


EDITS: dict[str, Edit] = {
    "integers": _other_integers,
    "reals": _replacing(r"\b(0\.5|100\.0|1e6)\b", "0.25", "2.0", "0.1", "1e40", "3.0"),
    "strings": _replacing(r'"(text|digits)"', '"x"', '"a longer text than that one"', r'"a\\0b"'),
    "array lengths": _replacing(
        r"^(typedef .*)\[\d+\];", *(rf"\1[{length}];" for length in (1, 2, 3, 5, 8, 17, 33, 300))
    ),
    "bit-field widths": _replacing(r"(m\d+):\d;", *(rf"\1:{width};" for width in range(1, 9))),
    "unused fields": _replacing(
        r"^((struct|union) .*) \};$",
        *(rf"\1 {one}; }};" for one in ("char pad", "long pad", "float pad", "int pad[40]")),
        share=0.3,
    ),
    "struct or union": _replacing(r"(?<=; )struct(?= \{)|(?<=; )union(?= \{)", "struct", "union"),
    "record attributes": _replacing(
        r"^((struct|union) .* \});$",
        *_attributes("packed", "aligned(16)", "aligned(64)"),
        share=0.3,
    ),
    "field attributes": _replacing(r"( m\d+);", *_attributes("packed", "aligned(16)"), share=0.1),
    "variable attributes": _replacing(
        r"^(extern .* g\d+);", *_attributes("weak", "aligned(32)", 'visibility("hidden")')
    ),
    "function attributes": _replacing(
        r"^(\w.* f\d+\(.*\));$",
        *_attributes("noreturn", "nothrow", "cold", "weak", "nonnull", "returns_twice", "leaf"),
        share=0.2,
    ),
    "linkage": _replacing(r"^extern ", "static ", ""),
    "storage classes": _replacing(
        r"^    (?!return|static|do|else)(?=[\w ]+ v\d+;)", "    static ", "    _Alignas(64) "
    ),
    "types of va_arg": _replacing(r"(va_arg\(rest, )(int|long)\)", r"\1int)", r"\1long)", share=1),
    "memory orders": _replacing(
        r"__ATOMIC_(RELAXED|SEQ_CST)", "__ATOMIC_RELAXED", "__ATOMIC_SEQ_CST"
    ),
    "assembly": _replacing(r'"pause"', '"nop"', '"mfence"'),
    "constants": _replacing(r"(const c\d+ = )(7|1\.5);", r"\g<1>100;", r"\g<1>3;", r"\g<1>127;"),
    "enumerators": _replacing(r"FIRST, SECOND", "FIRST = 5, SECOND = 1000", share=1),
    "typedef attributes": _replacing(
        r"^(typedef [\w ]+ \* t\d+);", *_attributes("may_alias", "aligned(4)"), share=0.05
    ),
}
