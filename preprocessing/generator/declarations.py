"""The types, globals and prototypes of one random file."""

from dataclasses import dataclass, field, replace
from itertools import count
from random import Random


@dataclass(frozen=True)
class Type:
    kind: str
    """integer, bits, real, complex, atomic, pointer, array, record, function or void."""
    name: str
    inner: "Type | None" = field(default=None, compare=False)
    """The pointee, the element, the result, or the value of an atomic."""
    members: list[tuple[str, "Type"]] = field(default_factory=list, compare=False)
    """A record's fields, or a function's parameters."""
    variadic: bool = False
    length: int = 0
    """Of an array."""


Variable = tuple[str, Type]
VOID, CHAR = Type("void", "void"), Type("integer", "char")
INT, LONG, DOUBLE = Type("integer", "int"), Type("integer", "long"), Type("real", "double")
INTEGERS = {
    "int": 26, "unsigned": 10, "long": 8, "unsigned long": 12, "long long": 3, "char": 6,
    "unsigned long long": 3, "unsigned char": 9, "signed char": 1, "short": 4,
    "unsigned short": 5, "_Bool": 3, "enum choice": 2,
}  # fmt: skip
# The probability that a file uses each feature heavily. `loose` imitates old C and code whose
# declarations were inferred: integers stand for pointers, and functions have no prototypes.
_SPECIALITIES = {
    "real": 0.25, "records": 0.25, "loose": 0.15, "bits": 0.16, "unions": 0.2, "volatile": 0.06,
    "atomic": 0.04, "long double": 0.03, "wide": 0.02, "complex": 0.02, "unaligned": 0.02,
}  # fmt: skip
_PRELUDE = """\
void *memcpy(void *, const void *, unsigned long), *memmove(void *, const void *, unsigned long);
void *memset(void *, int, unsigned long);
void release(void *);
_Noreturn void die(const char *, ...);
int printf(const char *, ...);
double fabs(double), floor(double), ceil(double), sqrt(double), round(double), trunc(double);
double rint(double), fmin(double, double), fmax(double, double), copysign(double, double);
double pow(double, double), fmod(double, double);
float fabsf(float), floorf(float), ceilf(float), sqrtf(float);
enum choice { FIRST, SECOND };
typedef union { void *any; int *words; } __attribute__((transparent_union)) address_argument;
int submit(int, address_argument, unsigned);"""


class Declarations:
    def __init__(self, random: Random) -> None:
        self.random, self._serial = random, count()
        self.rich_in = {name for name, chance in _SPECIALITIES.items() if random.random() < chance}
        self.lines = [_PRELUDE]
        self.records: list[Type] = []
        self.pointers: dict[Type, Type] = {}
        """The type of a pointer to each type, as far as the file has needed them."""
        self.callbacks = [self.pointer_to(self._function_type()) for _ in range(2)]
        for _ in range(7):
            self.records.append(self._record())
        self.globals = [self._global(self.member_type()) for _ in range(6)]
        self.globals += [self._global(one) for one in (INT, *self.records[-2:])]
        self.functions = [self._function() for _ in range(14)]
        self.constants = [self._constant() for _ in range(3)]

    def name(self, prefix: str) -> str:
        return f"{prefix}{next(self._serial)}"

    def often(self, speciality: str, share: float) -> bool:
        rarity = 1 if speciality in self.rich_in else _SPECIALITIES[speciality] / 3
        return self.random.random() < share * rarity

    def _typedef(self, before: str, after: str = "") -> str:
        name = self.name("t")
        self.lines.append(f"typedef {before} {name}{after};")
        return name

    def integer(self) -> Type:
        if self.often("wide", 0.25):
            return Type("integer", self.random.choice(("__int128", "unsigned __int128")))
        return Type("integer", self.random.choices([*INTEGERS], [*INTEGERS.values()])[0])

    def real(self) -> Type:
        name = self.random.choice(("float", "double", "double"))
        return Type("real", "long double" if self.often("long double", 0.5) else name)

    def number(self) -> Type:
        if self.often("complex", 0.3):
            return Type("complex", f"_Complex {self.random.choice(('float', 'double'))}")
        is_real = self.often("real", 0.5) or self.often("long double", 0.3)
        return self.real() if is_real else self.integer()

    def pointer_to(self, target: Type) -> Type:
        if target not in self.pointers:
            self.pointers[target] = Type("pointer", self._typedef(f"{target.name} *"), target)
        return self.pointers[target]

    def _array_of(self, element: Type) -> Type:
        length = self.random.choice((1, 2, 2, 3, 4, 8, 16, 20, 64))
        return Type("array", self._typedef(element.name, f"[{length}]"), element, length=length)

    def pointer(self) -> Type:
        chance = self.random.random()
        if chance < 0.1:
            return self.pointer_to(self.pointer())
        if chance < 0.13:
            return self.pointer_to(self._array_of(self.value_type()))
        plain = (CHAR, VOID, self._qualified(self.number()), self.number())
        return self.pointer_to(
            self.random.choice([*plain, *map(self._qualified, self.records[-5:])])
        )

    def value_type(self) -> Type:
        if self.records and self.often("records", 0.35):
            return self.random.choice(self.records[: self.random.choice((3, 3, 7))])
        return self.pointer() if self.random.random() < 0.42 else self.number()

    def _qualified(self, plain: Type) -> Type:
        if is_word(plain) and self.often("atomic", 0.4):
            return Type("atomic", f"_Atomic({plain.name})", plain)
        if self.often("volatile", 0.35):
            return replace(plain, name=f"{plain.name} volatile")
        if is_word(plain) and self.often("unaligned", 0.4):
            lowered = f" __attribute__((aligned({self.random.choice((1, 1, 2, 4))})))"
            return replace(plain, name=self._typedef(plain.name, lowered))
        return plain

    def member_type(self) -> Type:
        chance = self.random.random()
        if chance < 0.04:
            return self.random.choice(self.callbacks)
        nested = self.records and chance < 0.22
        element = self.random.choice(self.records) if nested else self._qualified(self.value_type())
        while self.random.random() < 0.13:
            element = self._array_of(element)
        return element

    def aggregate(self) -> Type:
        if self.random.random() < 0.4:
            return self.random.choice(self.records)
        return self._array_of(self.member_type())

    def _record(self) -> Type:
        """The first three are small, so that many of them are passed in registers."""
        random, is_small = self.random, len(self.records) < 3
        keyword = "union" if self.often("unions", 0.4) or random.random() < 0.08 else "struct"
        tag = self.name("s")
        record, text = Type("record", self._typedef(f"{keyword} {tag}")), []
        for _ in range(random.choice((1, 2, 2, 2, 3, 4) if is_small else (3, 4, 6, 9))):
            name, width = self.name("m"), ""
            follows_bits = bool(record.members) and record.members[-1][1].kind == "bits"
            if self.often("bits", 0.4) or (follows_bits and random.random() < 0.5):
                base = ("unsigned", "unsigned", "int", "unsigned long", "unsigned char", "short")
                of = Type("bits", random.choice(base))
                widths = [1, 1, 1, *range(2, 9), *(11, 16, 20, 24, 29, 31) * (of.name in base[:4])]
                width = f":{random.choice(widths)}"
            elif is_small and random.random() < 0.6:
                of = self.number()
            else:
                of = self.pointer_to(record) if random.random() < 0.1 else self.member_type()
            record.members.append((name, of))
            text.append(f"{of.name} {name}{width};")
        if len(text) > 3 and random.random() < 0.12:
            text[1:3] = [f"{random.choice(('union', 'struct'))} {{ {text[1]} {text[2]} }};"]
        packed = "atomic" not in self.rich_in and random.random() < 0.02
        self.lines.append(
            f"{keyword} {'__attribute__((packed)) ' * packed}{tag} {{ {' '.join(text)} }};"
        )
        return record

    def _global(self, of: Type) -> Variable:
        name = self.name("g")
        self.lines.append(
            f"extern {'_Thread_local ' * (self.random.random() < 0.02)}{of.name} {name};"
        )
        return name, of

    def _constant(self) -> Variable:
        """A `const` variable, which Clang may read without a load."""
        name, (other, its_type) = self.name("c"), self.random.choice(self.globals[6:])
        is_constant_address = f"extern {its_type.name} {other};" in self.lines
        of, value = self.random.choice(
            [(self.pointer_to(CHAR), '"text"'), (self.integer(), "7"), (self.real(), "1.5")]
            + [(self.pointer_to(its_type), f"&{other}")] * is_constant_address
        )
        self.lines.append(f"static {of.name} const {name} = {value};")
        return name, of

    def signature(self) -> Type:
        arity = self.random.choice((0, 1, 1, 2, 2, 3, 3, 4, 4, self.random.choice((5, 6, 8))))
        parameters = [(self.name("p"), self.value_type()) for _ in range(arity)]
        result = self.random.choice((VOID, INT, self.value_type(), self.value_type()))
        return Type("function", "", result, parameters, arity > 0 and self.random.random() < 0.06)

    def _function_type(self) -> Type:
        name, signature = self.name("t"), self.signature()
        self.lines.append(f"typedef {prototype(name, signature)};")
        return replace(signature, name=name)

    def _function(self) -> Variable:
        name, signature = self.name("f"), self.signature()
        if self.often("loose", 0.3 if signature.members else 1.5):
            self.lines.append(f"{(signature.inner or VOID).name} {name}();")
        else:
            self.lines.append(f"{prototype(name, signature)};")
        return name, signature


def is_word(one: Type) -> bool:
    """Whether the atomic and the overflow builtins take it."""
    return one.kind == "integer" and not any(odd in one.name for odd in ("128", "_Bool", "enum"))


def prototype(name: str, signature: Type) -> str:
    parameters = [f"{of.name} {own}" for own, of in signature.members]
    parameters += ["..."] * signature.variadic
    return f"{(signature.inner or VOID).name} {name}({', '.join(parameters) or 'void'})"
