"""The types and the globals of the IR module that a class is lowered to."""

import re
from typing import NamedTuple

from codegen_ll.embedding.java.classes import Member

_DESCRIPTOR = re.compile(r"\[*(?:[ZBCSIJFDV]|L[^;]+;)")
PRIMITIVES = {
    "Z": "boolean", "B": "byte", "C": "char", "S": "short", "I": "int", "J": "long", "F": "float",
    "D": "double", "V": "void",
}  # fmt: skip
_IR_TYPES = {
    "Z": "i1", "B": "i8", "C": "i16", "S": "i16", "I": "i32", "J": "i64", "F": "float",
    "D": "double", "V": "void", "L": "ptr", "[": "ptr",
}  # fmt: skip
EXTENSIONS = {"Z": "zext", "C": "zext", "B": "sext", "S": "sext"}
"""How each narrow type becomes the int that the JVM computes with."""


class Value(NamedTuple):
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def ir_type(descriptor: str) -> str:
    return _IR_TYPES[descriptor[0]]


def signature(descriptor: str) -> tuple[list[str], str]:
    """`(I[J)V` has the parameters `I` and `[J`, and the result `V`."""
    *parameters, result = _DESCRIPTOR.findall(descriptor)
    return parameters, result


def abi_attribute(descriptor: str) -> str:
    """As in C, a narrow argument or result is extended by whoever passes it."""
    return {"zext": " zeroext", "sext": " signext"}.get(EXTENSIONS.get(descriptor, ""), "")


def _short_name(descriptor: str) -> str:
    element = descriptor.lstrip("[")
    name = PRIMITIVES.get(element) or element[1:-1].rpartition("/")[2]
    return name + "[]" * (len(descriptor) - len(element))


def _escaped(text: str) -> str:
    return "".join(
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in text.encode()
    )


def global_name(name: str) -> str:
    return f'@"{_escaped(name)}"'


class Symbols:
    def __init__(self) -> None:
        self.declarations: dict[str, str] = {}
        self._names: dict[Member, str] = {}
        self._taken: set[str] = set()
        self._strings: dict[str, str] = {}

    def name_of(self, member: Member) -> str:
        """As in `util.Sort.swap(int[], int, int)`. If that is taken, the descriptor follows."""
        if member not in self._names:
            name = f"{member.owner.replace('/', '.')}.{member.name}".removeprefix(".")
            if member.descriptor.startswith("("):
                name += f"({', '.join(map(_short_name, signature(member.descriptor)[0]))})"
            self._names[member] = f"{name} {member.descriptor}" if name in self._taken else name
            self._taken.add(name)
        return self._names[member]

    def function(self, name: str, result: str, parameters: list[str]) -> str:
        symbol = global_name(name)
        declaration = f"declare {result} {symbol}({', '.join(parameters)})"
        if self.declarations.setdefault(symbol, declaration) == declaration:
            return symbol
        # Dynamic call sites of one name may differ in their bootstrap's arguments.
        return self.function(f"{name} {' '.join(parameters)}", result, parameters)

    def external(self, name: str) -> Value:
        """An object of the runtime's, such as a class."""
        symbol = global_name(name)
        self.declarations[symbol] = f"{symbol} = external global i8"
        return Value("ptr", symbol)

    def of_class(self, name: str) -> Value:
        return self.external(f"class {name.replace('/', '.')}")

    def string(self, text: str) -> Value:
        symbol = self._strings.setdefault(text, f"@.str.{len(self._strings)}")
        contents = f'[{len(text.encode()) + 1} x i8] c"{_escaped(text)}\\00"'
        self.declarations[symbol] = f"{symbol} = private unnamed_addr constant {contents}"
        return Value("ptr", symbol)
