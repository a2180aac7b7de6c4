"""Lowers bytecode to LLVM IR. Arithmetic, arrays and control flow are instructions; the rest calls.

An array is a pointer to its first element, as in C, with its length in the four bytes before.
"""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from codegen_ll.embedding.java import arithmetic
from codegen_ll.embedding.java.builder import Builder, falls_through
from codegen_ll.embedding.java.classes import BRIDGE, STATIC, JavaClass, Method
from codegen_ll.embedding.java.symbols import (
    PRIMITIVES,
    Symbols,
    Value,
    abi_attribute,
    global_name,
    ir_type,
    signature,
)
from codegen_ll.system.errors import CompileError

_DESCRIPTORS = dict(zip("ilfdabcs", "IJFDLBCS", strict=True))  # by an opcode's first letter
_ELEMENTS = {name: descriptor for descriptor, name in PRIMITIVES.items()}
_WIDE = ("i64", "double")


def _type(letter: str) -> str:
    return ir_type(_DESCRIPTORS[letter])


class _Lowering(Builder):
    def __init__(self, method: Method, owner: JavaClass, symbols: Symbols) -> None:
        super().__init__(method, symbols)
        self.owner = owner
        self.operands: list[str] = []
        self.following = 0
        self.following_opcode = ""
        self.comparison: tuple[Value, Value, int] | None = None
        """An `lcmp`, `fcmp` or `dcmp` that is left for the jump after it."""

    @property
    def operand(self) -> int:
        return int(self.operands[0])

    def nop(self) -> None:
        pass

    def null(self) -> Value:
        return Value("ptr", "null")

    def small_constant(self, letter: str, digits: str) -> Value:
        number = int(digits.replace("m", "-"))
        type = _type(letter)
        return arithmetic.real(type, number) if letter in "fd" else Value(type, str(number))

    def immediate(self) -> Value:
        return Value("i32", str(self.operand))

    def _pooled(self, index: int) -> Value:
        """A number, or the address of what describes another constant."""
        constant = self.owner.pool[index]
        match constant.kind:
            case "Integer" | "Long":
                number = int.from_bytes(constant.data, signed=True)
                return Value(f"i{8 * len(constant.data)}", str(number))
            case "Float" | "Double":
                type = constant.kind.lower()
                return arithmetic.real(type, *struct.unpack(f">{type[0]}", constant.data))
            case "String" | "MethodType":
                return self.symbols.string(self.owner.text(index))
            case "Class":
                return self.symbols.of_class(self.owner.text(index))
        member = self.owner.member(constant.index(1) if constant.kind == "MethodHandle" else index)
        return self.symbols.external(f"handle {self.symbols.name_of(member)}")

    def pooled_constant(self) -> Value | None:
        kind = self.owner.pool[self.operand].kind
        if kind == "Dynamic":
            return self.invoke_dynamic()
        value = self._pooled(self.operand)
        return self.call(f"java.{kind.lower()}", "L", [value]) if value.type == "ptr" else value

    def load(self, letter: str) -> Value:
        type = _type(letter)
        return self.value(type, f"load {type}, {self.slot(self.operand, type)}")

    def store(self, letter: str) -> None:
        slot = self.slot(self.operand, _type(letter), self.following)
        self.do(f"store {self.stack.pop()}, {slot}")

    def increment(self) -> None:
        self.stack.append(self.value("i32", f"add {self.load('i')}, {self.operands[1]}"))
        self.store("i")

    def _element(self, letter: str) -> Value:
        array, index = self.pop(2)
        if self.handlers():
            self.call("java.check_index", "V", [array, index])
        if index.name.startswith("%"):
            index = self.cast("sext", index, "i64")
        return self.value(
            "ptr", f"getelementptr inbounds {_type(letter)}, {array}, i64 {index.name}"
        )

    def load_element(self, letter: str) -> Value:
        element = self.value(_type(letter), f"load {_type(letter)}, {self._element(letter)}")
        return self.widened(element, _DESCRIPTORS[letter])

    def store_element(self, letter: str) -> None:
        value = self.narrowed(self.stack.pop(), _DESCRIPTORS[letter])
        self.do(f"store {value}, {self._element(letter)}")

    def array_length(self) -> Value:
        array = self.stack.pop()
        if self.handlers():
            self.call("java.check_null", "V", [array])
        address = self.value("ptr", f"getelementptr inbounds i32, {array}, i64 -1")
        return self.value("i32", f"load i32, {address}, !invariant.load !{{}}")

    def new_array(self) -> Value:
        array_class = self.symbols.of_class(f"[{_ELEMENTS[self.operands[0]]}")
        return self.call("java.newarray", "L", [array_class, self.stack.pop()])

    def new_arrays(self) -> Value:
        lengths = self.pop(int(self.operands[1]))
        name = f"java.multianewarray.{len(lengths)}"
        return self.call(name, "L", [self._pooled(self.operand), *lengths])

    def _pop_words(self, words: int) -> list[Value]:
        """A long or a double counts as two words."""
        values: list[Value] = []
        while words > 0:
            values.insert(0, self.stack.pop())
            words -= 1 + (values[0].type in _WIDE)
        return values

    def drop(self, two: str) -> None:
        self._pop_words(int(two or 1))

    def duplicate(self, two: str, depth: str | None) -> None:
        top, under = self._pop_words(int(two or 1)), self._pop_words(int(depth or 0))
        self.stack += [*top, *under, *top]

    def swap(self) -> None:
        self.stack += self.pop(2)[::-1]

    def binary(self, name: str) -> Value:
        return arithmetic.binary(self, name, *self.pop(2))

    def negate(self) -> Value:
        return arithmetic.negation(self, self.stack.pop())

    def convert(self, source: str, target: str) -> Value:
        value = self.stack.pop()
        return arithmetic.conversion(self, value, _DESCRIPTORS[source], _DESCRIPTORS[target])

    def compare(self, nan: str) -> Value | None:
        left, right = self.pop(2)
        if_nan = 1 if nan == "g" else -1
        if re.fullmatch("if..", self.following_opcode) and self.following not in self.leaders:
            self.comparison = left, right, if_nan
            return None
        return arithmetic.three_way(self, left, right, if_nan)

    def _branch(self, condition: str, left: Value, right: Value, if_nan: int = 0) -> None:
        stays = arithmetic.failing(self, condition, left, right, if_nan)
        self.do(f"br {stays}, {self.edge(self.following)}, {self.edge(self.operand)}")

    def branch_on_zero(self, condition: str) -> None:
        compared, self.comparison = self.comparison, None
        self._branch(condition, *compared or (self.stack.pop(), Value("i32", "0"), 0))

    def branch_on_two(self, condition: str) -> None:
        left, right = self.pop(2)
        self._branch(condition, left, right)

    def branch_on_null(self, non: str | None) -> None:
        self._branch("ne" if non else "eq", self.stack.pop(), self.null())

    def goto(self) -> None:
        self.do(f"br {self.edge(self.operand)}")

    def switch(self) -> None:
        key = self.stack.pop()
        *cases, (_, default) = zip(self.operands[::2], self.operands[1::2], strict=True)
        # A tableswitch sends the gaps in its range to the default.
        table = [f"i32 {case}, {self.edge(int(to))}" for case, to in cases if to != default]
        self.do(f"switch {key}, {self.edge(int(default))} [{' '.join(table)}]")

    def leave(self, letter: str) -> None:
        result = signature(self.method.member.descriptor)[1]
        self.do(f"ret {self.narrowed(self.stack.pop(), result) if letter else 'void'}")

    def throw(self) -> None:
        self.call("java.athrow", "V", self.pop(1))
        self.do("unreachable")

    def _arguments(self, parameters: list[str]) -> list[Value]:
        arguments = []
        for value, descriptor in zip(self.pop(len(parameters)), parameters, strict=True):
            type, name = self.narrowed(value, descriptor)
            arguments.append(Value(type + abi_attribute(descriptor), name))
        return arguments

    def _result(self, name: str, result: str, arguments: list[Value]) -> Value | None:
        value = self.call(name, result, arguments)
        return None if result == "V" else self.widened(value, result)

    def access(self, verb: str, kind: str) -> Value | None:
        member = self.owner.member(self.operand)
        parameters = ["L"] * (kind == "field") + [member.descriptor] * (verb == "put")
        result = member.descriptor if verb == "get" else "V"
        name = f"{verb} {self.symbols.name_of(member)}"
        return self._result(name, result, self._arguments(parameters))

    def invoke(self, kind: str) -> Value | None:
        member = self.owner.member(self.operand)
        parameters, result = signature(member.descriptor)
        arguments = self._arguments(["L"] * (kind != "static") + parameters)
        # A method that may be overridden has a second symbol, so that it is never inlined.
        is_direct = kind in ("static", "special") or member in self.owner.never_overridden
        name = ("" if is_direct else "virtual ") + self.symbols.name_of(member)
        known = arithmetic.intrinsic(self, member, arguments)
        return known or self._result(name, result, arguments)

    def invoke_dynamic(self) -> Value | None:
        """The bootstrap's arguments follow the call's: a concatenation's text, a lambda's body."""
        member = self.owner.member(self.operand)
        parameters, result = signature(member.descriptor)
        fixed = self.owner.bootstrap_arguments[self.owner.pool[self.operand].index()]
        arguments = [*self._arguments(parameters), *map(self._pooled, fixed)]
        return self._result(f"dynamic {self.symbols.name_of(member)}", result, arguments)

    def with_class(self, opcode: str) -> Value | None:
        arguments = [*self.pop(opcode != "new"), self._pooled(self.operand)]
        return self._result(f"java.{opcode}", "Z" if opcode == "instanceof" else "L", arguments)

    def monitor(self, opcode: str) -> None:
        self.call(f"java.{opcode}", "V", self.pop(1))

    def _parameters(self) -> list[str]:
        descriptors = signature(self.method.member.descriptor)[0]
        declared, index = [], 0
        for descriptor in descriptors if self.method.flags & STATIC else ["L", *descriptors]:
            argument = Value(ir_type(descriptor), f"%argument{index}")
            declared.append(f"{argument.type} noundef{abi_attribute(descriptor)} {argument.name}")
            value = self.widened(argument, descriptor)
            self.do(f"store {value}, {self.slot(index, value.type)}")
            index += 1 + (value.type in _WIDE)
        return declared

    def _block(self, place: int) -> None:
        code = self.method.code
        while True:
            instruction, place = code[place], place + 1
            self.offset, opcode, self.operands = instruction
            if falls_through(instruction):
                self.following, self.following_opcode, _ = code[place]
            rule, groups = rule_for(opcode)
            if value := rule(self, *groups):
                self.stack.append(value)
            if opcode.startswith("if") or not falls_through(instruction):
                return
            if self.following in self.leaders:
                self.do(f"br {self.edge(self.following)}")
                return

    def lowered(self) -> str:
        parameters = ", ".join(self._parameters())
        places = {one.offset: place for place, one in enumerate(self.method.code)}
        if 0 in self.leaders:
            self.do(f"br {self.edge(0)}")
        else:
            self._block(0)
        while self.waiting:
            offset = self.waiting.pop()
            self.enter(offset)
            self._block(places[offset])
        member = self.method.member
        result, name = signature(member.descriptor)[1], global_name(self.symbols.name_of(member))
        head = f"define dso_local{abi_attribute(result)} {ir_type(result)} {name}({parameters}) #0"
        return self.definition(head)


_Rule = Callable[..., Value | None]
# A rule is given its pattern's groups, and returns what is to be pushed.
_RULES: dict[str, _Rule] = {
    "nop": _Lowering.nop,
    "aconst_null": _Lowering.null,
    r"([ilfd])const_(m?\d)": _Lowering.small_constant,
    "[bs]ipush": _Lowering.immediate,
    "ldc2?": _Lowering.pooled_constant,
    "([ilfda])load": _Lowering.load,
    "([ilfda])store": _Lowering.store,
    "iinc": _Lowering.increment,
    "([ilfdabcs])aload": _Lowering.load_element,
    "([ilfdabcs])astore": _Lowering.store_element,
    "arraylength": _Lowering.array_length,
    "newarray": _Lowering.new_array,
    "multianewarray": _Lowering.new_arrays,
    "pop(2?)": _Lowering.drop,
    "dup(2?)(?:_x([12]))?": _Lowering.duplicate,
    "swap": _Lowering.swap,
    "[ilfd](add|sub|mul|div|rem|shl|shr|ushr|and|or|xor)": _Lowering.binary,
    "[ilfd]neg": _Lowering.negate,
    "([ilfd])2([ilfdbcs])": _Lowering.convert,
    "[lfd]cmp([lg]?)": _Lowering.compare,
    "if(..)": _Lowering.branch_on_zero,
    "if_[ia]cmp(..)": _Lowering.branch_on_two,
    "if(non)?null": _Lowering.branch_on_null,
    "goto": _Lowering.goto,
    "(?:table|lookup)switch": _Lowering.switch,
    "([ilfda]?)return": _Lowering.leave,
    "athrow": _Lowering.throw,
    "(get|put)(static|field)": _Lowering.access,
    "invoke(virtual|special|static|interface)": _Lowering.invoke,
    "invokedynamic": _Lowering.invoke_dynamic,
    "(new|anewarray|checkcast|instanceof)": _Lowering.with_class,
    "(monitorenter|monitorexit)": _Lowering.monitor,
}


@cache
def rule_for(opcode: str) -> tuple[_Rule, tuple[str | None, ...]]:
    """There is none for `jsr` and `ret`, which Java 7 forbade, or for the reserved opcodes."""
    for pattern, rule in _RULES.items():
        if match := re.fullmatch(pattern, opcode):
            return rule, match.groups()
    raise NotImplementedError(opcode)


def _is_boilerplate(method: Method) -> bool:
    """A bridge method, or a constructor such as javac writes for a class that has none."""
    opcodes = [one.opcode for one in method.code]
    is_default = method.member.name == "<init>" and opcodes == ["aload", "invokespecial", "return"]
    return is_default or bool(method.flags & BRIDGE)


@dataclass(frozen=True)
class Lowered:
    text: str
    """A module without a target, whose definitions have the attribute group #0."""
    methods: list[tuple[str, int]]
    """The name and the source line of each definition, in order."""


def lower(owner: JavaClass, place: str, variables: bool = False) -> Lowered:
    """`place` names the file in an error. With `variables`, allocas have the source's names."""
    symbols, definitions = Symbols(), []
    methods = [method for method in owner.methods if not _is_boilerplate(method)]
    try:
        names = [symbols.name_of(method.member) for method in methods]
        for method in methods:
            shown = method if variables else replace(method, variables=[])
            definitions.append(_Lowering(shown, owner, symbols).lowered())
    except NotImplementedError as opcode:
        name = names[len(definitions)]
        raise CompileError(f"{place}: error: {name} has the unsupported opcode {opcode}") from None
    except (LookupError, ValueError):
        raise CompileError(f"{place}: error: the bytecode of {owner.name} is damaged") from None
    defined = set(map(global_name, names))
    declarations = [text for symbol, text in symbols.declarations.items() if symbol not in defined]
    lines = [method.line for method in methods]
    return Lowered("\n".join([*definitions, *declarations, ""]), [*zip(names, lines, strict=True)])
