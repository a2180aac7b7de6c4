"""The types, globals and prototypes of one random file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from random import Random


@dataclass(frozen=True)
class Type:
    kind: str
    """integer, bits, real, complex, atomic, pointer, array, record, function or void."""
    name: str
    inner: "Type | None" = None
    """The pointee, the element, the result, or the value of an atomic."""
    members: tuple[tuple[str, "Type"], ...] = ()
    """A record's fields, or a function's parameters."""
    variadic: bool = False


Variable = tuple[str, Type]
VOID, INT, LONG = Type("void", "void"), Type("integer", "int"), Type("integer", "long")
_INTEGERS = {
    "int": 30, "unsigned": 10, "long": 8, "unsigned long": 14, "long long": 5, "char": 4,
    "unsigned long long": 4, "unsigned char": 8, "signed char": 1, "short": 2,
    "unsigned short": 4, "_Bool": 3,
}  # fmt: skip
_SPECIALITIES = ("real", "long double", "wide", "complex", "volatile", "atomic", "bits", "records")


class Declarations:
    def __init__(self, random: Random) -> None:
        self.random, self._serial = random, count()
        self.rich_in = set(random.sample(_SPECIALITIES, random.choice((0, 1, 1, 2))))
        self.lines = [
            "void *memcpy(void *, const void *, unsigned long);",
            "void *memset(void *, int, unsigned long);",
            "void report(const char *, const char *, int), release(void *);",
            "_Noreturn void die(const char *, ...);",
            "int printf(const char *, ...);",
        ]
        self.records: list[Type] = []
        self._pointers: dict[Type, Type] = {}
        for _ in range(6):
            self.records.append(self._record())
        self.globals = [self._global(self.member_type()) for _ in range(5)]
        self.globals += [self._global(one) for one in (INT, *self.records[-2:])]
        self.functions = [self._function() for _ in range(10)]

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self._serial)}"

    def often(self, speciality: str, share: float) -> bool:
        return self.random.random() < (share if speciality in self.rich_in else share / 25)

    def _typedef(self, before: str, after: str = "") -> str:
        name = self.name("t")
        self.lines.append(f"typedef {before} {name}{after};")
        return name

    def integer(self) -> Type:
        if self.often("wide", 0.25):
            return Type("integer", self.random.choice(("__int128", "unsigned __int128")))
        return Type("integer", self.random.choices([*_INTEGERS], [*_INTEGERS.values()])[0])

    def number(self) -> Type:
        real = self.random.choice(("float", "double", "double"))
        if self.often("complex", 0.3):
            return Type("complex", f"_Complex {real}")
        if self.often("long double", 0.35):
            return Type("real", "long double")
        return Type("real", real) if self.often("real", 0.5) else self.integer()

    def pointer_to(self, target: Type) -> Type:
        if target not in self._pointers:
            self._pointers[target] = Type("pointer", self._typedef(f"{target.name} *"), target)
        return self._pointers[target]

    def value_type(self) -> Type:
        if self.records and self.often("records", 0.35):
            return self.random.choice(self.records)
        if self.random.random() < 0.35:
            plain = (Type("integer", "char"), VOID, self._qualified(self.number()))
            return self.pointer_to(self.random.choice([*plain, *self.records[-4:]]))
        return self.number()

    def _qualified(self, plain: Type) -> Type:
        if plain.kind == "integer" and "128" not in plain.name and self.often("atomic", 0.4):
            return Type("atomic", f"_Atomic({plain.name})", plain)
        if plain.kind != "record" and self.often("volatile", 0.35):
            return replace(plain, name=f"{plain.name} volatile")
        return plain

    def member_type(self) -> Type:
        chance = self.random.random()
        nested = self.records and chance < 0.14
        element = self.random.choice(self.records) if nested else self._qualified(self.value_type())
        if self.random.random() < 0.12:
            length = self.random.choice((2, 3, 4, 8, 16, 20, 64))
            return Type("array", self._typedef(element.name, f"[{length}]"), element)
        return element

    def _record(self) -> Type:
        random, members, text = self.random, [], []
        for _ in range(random.choice((1, 2, 2, 3, 4) if len(self.records) < 3 else (4, 6, 9))):
            name = self.name("m")
            if self.often("bits", 0.5):
                base = random.choice(
                    ("unsigned", "unsigned", "int", "unsigned long", "unsigned char")
                )
                members.append((name, Type("bits", base)))
                text.append(f"{base} {name} : {random.choice((1, 1, 2, 3, 4, 7, 8))};")
            else:
                members.append((name, self.member_type()))
                text.append(f"{members[-1][1].name} {name};")
        if len(text) > 3 and random.random() < 0.2:
            text[1:3] = [f"{random.choice(('union', 'struct'))} {{ {text[1]} {text[2]} }};"]
        keyword = "union" if random.random() < 0.12 else "struct"
        if "atomic" not in self.rich_in and random.random() < 0.1:
            keyword += " __attribute__((packed))"
        return Type("record", self._typedef(f"{keyword} {{ {' '.join(text)} }}"), None, (*members,))

    def _global(self, of: Type) -> Variable:
        name = self.name("g")
        self.lines.append(
            f"extern {'_Thread_local ' * (self.random.random() < 0.04)}{of.name} {name};"
        )
        return name, of

    def signature(self) -> Type:
        arity = self.random.choice((0, 1, 1, 2, 2, 2, 3, 3, 4, 6))
        parameters = tuple((self.name("p"), self.value_type()) for _ in range(arity))
        result = self.random.choice((VOID, INT, self.value_type()))
        return Type("function", "", result, parameters, arity > 0 and self.random.random() < 0.06)

    def _function(self) -> Variable:
        name, signature = self.name("f"), self.signature()
        declarator = f"(*{name})" if self.random.random() < 0.1 else name
        self.lines.append(f"extern {prototype(declarator, signature)};")
        return name, signature


def listed(parts: Sequence[str]) -> str:
    return ", ".join(parts)


def prototype(name: str, signature: Type) -> str:
    parameters = [f"{of.name} {own}" for own, of in signature.members] + [
        "..."
    ] * signature.variadic
    return f"{(signature.inner or VOID).name} {name}({listed(parameters) or 'void'})"
