"""A class, as `javap -v -p` lists it. Chapter 4 of the JVM specification has the terms."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

_PRIVATE, STATIC, _FINAL, BRIDGE = 0x2, 0x8, 0x10, 0x40
# The bytes that follow a constant's tag. The other kinds have four, and Utf8 has its own length.
_CONSTANT_SIZES = {"Long": 8, "Double": 8, "MethodHandle": 3} | dict.fromkeys(
    ("Class", "String", "MethodType", "Module", "Package"), 2
)
_POOL_OFFSET = 10
_RESERVED = {"202": "breakpoint", "254": "impdep1", "255": "impdep2"}
_CONSTANT = re.compile(r"^ *#(\d+) = (\w+)", re.MULTILINE)
_MEMBER = re.compile(r"^  (\S.*);\n    descriptor: (.*)\n    flags: \((\w+)\)", re.MULTILINE)
_CODE = re.compile(r"^    Code:\n +stack=.*\n((?: +(?:-?\d+:|default:|\}).*\n)+)", re.MULTILINE)
_INSTRUCTION = re.compile(r" *(\d+): (\w+) *(\{[^}]*\}|[^/\n]*).*\n")
_HANDLER = re.compile(r"^ +(\d+) +(\d+) +(\d+) +(?:any|Class \"?(.*?)\"?)$", re.MULTILINE)
_VARIABLE = re.compile(r"^ +(\d+) +(\d+) +(\d+) +(\w+)   \S+$", re.MULTILINE)
_BOOTSTRAP = re.compile(r"^  \d+: #\d+.*\n    Method arguments:\n((?:      .*\n)*)", re.MULTILINE)


class Instruction(NamedTuple):
    offset: int
    opcode: str
    """A wide form has its plain name: `iload` for `wide iload`, `goto` for `goto_w`."""
    operands: list[str]
    """Numbers, but for `newarray`. A switch has pairs of key and target, and `default` last."""


class Handler(NamedTuple):
    start: int
    end: int
    target: int
    catches: str
    """A class, or nothing for `finally`."""


class Variable(NamedTuple):
    start: int
    length: int
    slot: int
    name: str


class Member(NamedTuple):
    owner: str
    name: str
    descriptor: str


@dataclass
class Method:
    member: Member
    flags: int
    code: list[Instruction]
    handlers: list[Handler]
    line: int
    """That of its first statement; 0 if the class has no line numbers."""
    variables: list[Variable]
    """Empty unless the class was compiled with -g."""


@dataclass(frozen=True)
class Constant:
    kind: str
    data: bytes

    def index(self, place: int = 0) -> int:
        return int.from_bytes(self.data[place : place + 2])


@dataclass
class JavaClass:
    pool: dict[int, Constant]
    name: str = ""
    source: str = ""
    methods: list[Method] = field(default_factory=list)
    """Those that have code."""
    bootstrap_arguments: list[list[int]] = field(default_factory=list)

    @cached_property
    def never_overridden(self) -> set[Member]:
        return {one.member for one in self.methods if one.flags & (_PRIVATE | _FINAL)}

    def text(self, index: int) -> str:
        """Of a Utf8 constant, or of one that points to a Utf8, as a class or a string does."""
        constant = self.pool[index]
        data = (constant if constant.kind == "Utf8" else self.pool[constant.index()]).data
        # Class files write NUL as two bytes, and encode each half of a surrogate pair.
        halves = data.replace(b"\xc0\x80", b"\0").decode(errors="surrogatepass")
        return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def member(self, index: int) -> Member:
        """A field or a method. A dynamic call site or constant has no owner."""
        constant = self.pool[index]
        signature = self.pool[constant.index(2)]
        owner = "" if constant.kind.endswith("Dynamic") else self.text(constant.index())
        return Member(owner, self.text(signature.index()), self.text(signature.index(2)))


def _pool(listing: str, data: bytes) -> dict[int, Constant]:
    """Takes each value from the file, as javap drops the spaces at the end of a string."""
    pool, offset = {}, _POOL_OFFSET
    for index, kind in _CONSTANT.findall(listing):
        start, size = offset + 1, _CONSTANT_SIZES.get(kind, 4)
        if kind == "Utf8":
            start, size = start + 2, int.from_bytes(data[start : start + 2])
        offset = start + size
        pool[int(index)] = Constant(kind, data[start:offset])
    return pool


def _instruction(offset: str, opcode: str, operands: str) -> Instruction:
    opcode = opcode.removesuffix("_w")
    if opcode == "bytecode":  # javap has no name for it.
        opcode = _RESERVED.get(operands.strip(), operands.strip())
    if operands.startswith("{"):
        operands = operands.partition("\n")[2]
    if short := re.fullmatch(r"(.load|.store)_(\d)", opcode):
        opcode, operands = short.groups()
    return Instruction(int(offset), opcode, re.findall(r"-?\w+", operands))


def _method_name(declaration: str, owner: str, texts: set[str]) -> str:
    words = declaration.partition("(")[0].split(" ")
    if words[-1] == "{}":
        return "<clinit>"
    modifiers = re.sub(r"<.*>|\b(public|protected|private|strictfp)\b", "", " ".join(words[:-1]))
    if words[-1] == owner.replace("/", ".") and not modifiers.strip():
        return "<init>"
    # Other languages than Java allow spaces in a name.
    endings = (" ".join(words[start:]) for start in range(1, len(words)))
    return next((name for name in endings if name in texts), words[-1])


def parse_class(listing: str, data: bytes) -> JavaClass:
    """Raises LookupError or ValueError if the class is damaged."""
    head, _, rest = listing.partition("\n{\n")
    body, _, tail = f"\n{rest}".partition("\n}\n")
    found = JavaClass(_pool(head, data))
    found.name = found.text(int(re.findall(r"^  this_class: #(\d+)", head, re.MULTILINE)[0]))
    found.source = "".join(re.findall(r'^SourceFile: "(.*)"', tail, re.MULTILINE)[:1])
    found.bootstrap_arguments = [
        [*map(int, re.findall(r"^      #(\d+)", arguments, re.MULTILINE))]
        for arguments in _BOOTSTRAP.findall(tail)
    ]
    texts = {found.text(index) for index, one in found.pool.items() if one.kind == "Utf8"}
    parts = _MEMBER.split(f"{body}\n")
    for start in range(1, len(parts), 4):
        declaration, descriptor, flags, attributes = parts[start : start + 4]
        if code := _CODE.search(attributes):
            lines = re.findall(r"^        line (\d+): \d+$", attributes, re.MULTILINE)
            handlers = _HANDLER.findall(attributes.partition("LocalVariable")[0])
            variables = _VARIABLE.findall(attributes.partition("LocalVariableTable:")[2])
            method = Method(
                Member(found.name, _method_name(declaration, found.name, texts), descriptor),
                int(flags, 16),
                [_instruction(*one) for one in _INSTRUCTION.findall(code[1])],
                [Handler(int(a), int(b), int(c), catches) for a, b, c, catches in handlers],
                int(lines[0]) if lines else 0,
                [Variable(int(a), int(b), int(c), name) for a, b, c, name in variables],
            )
            found.methods.append(method)
    return found
