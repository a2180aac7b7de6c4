"""Writes one method's blocks: its operand stack, local variables, jumps and calls."""

from collections import Counter, defaultdict
from itertools import count, pairwise

from codegen_ll.embedding.java.classes import Handler, Instruction, Method
from codegen_ll.embedding.java.symbols import EXTENSIONS, Symbols, Value, abi_attribute, ir_type

ENTRY = -1


def targets_of(instruction: Instruction) -> list[int]:
    if instruction.opcode.endswith("switch"):
        return [*map(int, instruction.operands[1::2])]
    return [int(instruction.operands[0])] if instruction.opcode.startswith(("if", "goto")) else []


def falls_through(instruction: Instruction) -> bool:
    return not instruction.opcode.endswith(("return", "switch", "goto", "athrow"))


class Builder:
    """Local variables are allocas, as at Clang's -O0. The stack exists only at compile time."""

    def __init__(self, method: Method, symbols: Symbols) -> None:
        self.method, self.symbols = method, symbols
        self.stack: list[Value] = []
        self.offset = ENTRY
        self.waiting: list[int] = []
        """Blocks that are jumped to, and are not yet written."""
        self._numbers = count()
        self._label = "entry"
        self._lines: list[str] = []
        self._blocks = {ENTRY: self._lines}
        self._slots: dict[str, str] = {}
        self._pads: dict[tuple[Handler, ...], list[str]] = {}
        self._edges: dict[int, list[tuple[str, list[Value]]]] = defaultdict(list)
        self._phis: dict[int, list[Value]] = {}
        jumps = Counter(target for one in method.code for target in targets_of(one))
        jumps.update(2 * [handler.target for handler in method.handlers])
        self.leaders = set(jumps)
        jumps[0] += 1
        for one, following in pairwise(method.code):
            jumps[following.offset] += falls_through(one)
            if one.opcode.startswith("if"):
                self.leaders.add(following.offset)
        self._joins = {offset for offset, edges in jumps.items() if edges > 1}

    def do(self, text: str) -> None:
        self._lines.append(f"  {text}")

    def _fresh(self, type: str) -> Value:
        return Value(type, f"%v{next(self._numbers)}")

    def value(self, type: str, text: str) -> Value:
        result = self._fresh(type)
        self.do(f"{result.name} = {text}")
        return result

    def cast(self, operation: str, value: Value, type: str) -> Value:
        return self.value(type, f"{operation} {value} to {type}")

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return self.value(if_true.type, f"select {condition}, {if_true}, {if_false}")

    def widened(self, value: Value, descriptor: str) -> Value:
        extension = EXTENSIONS.get(descriptor)
        return self.cast(extension, value, "i32") if extension else value

    def narrowed(self, value: Value, descriptor: str) -> Value:
        return self.cast("trunc", value, ir_type(descriptor)) if descriptor in EXTENSIONS else value

    def pop(self, number: int) -> list[Value]:
        return [self.stack.pop() for _ in range(number)][::-1]

    def slot(self, index: int, type: str, following: int = 0) -> str:
        """The JVM reuses a slot, and each type and each named variable gets its own alloca.

        A variable's scope begins after its first store, so a store gives the `following` offset.
        """
        names = (
            one.name
            for offset in (max(following, self.offset), self.offset)
            for one in self.method.variables
            if one.slot == index and 0 <= offset - one.start < one.length
        )
        name = f'%"{next(names, f"local{index}")}.{index}.{type}"'
        self._slots[name] = type
        return f"ptr {name}"

    def edge(self, target: int) -> str:
        """Notes a jump from the current block, with the current stack."""
        if not self._edges[target]:
            self.waiting.append(target)
        self._edges[target].append((self._label, [*self.stack]))
        return f"label %at{target}"

    def _begin(self, label: str) -> None:
        self._label = label
        self._lines.append(f"{label}:")

    def enter(self, offset: int) -> None:
        self._lines = self._blocks[offset] = []
        self._begin(f"at{offset}")
        self.stack = [*self._edges[offset][0][1]]
        if offset in self._joins:
            self._phis[offset] = [self._fresh(value.type) for value in self.stack]
            self.stack = [*self._phis[offset]]

    def handlers(self) -> tuple[Handler, ...]:
        """Those that cover the current instruction, in the order in which they are tried."""
        return tuple(one for one in self.method.handlers if one.start <= self.offset < one.end)

    def call(
        self, name: str, result: str, arguments: list[Value], *, may_throw: bool = True
    ) -> Value:
        """`result` is a descriptor. In a `try`, a call that may throw is an `invoke`."""
        returned = f"{abi_attribute(result)} {ir_type(result)}".lstrip()
        callee = self.symbols.function(name, returned, [one.type for one in arguments])
        value, text = self._fresh(ir_type(result)), ", ".join(map(str, arguments))
        assigned = "" if result == "V" else f"{value.name} = "
        if may_throw and (handlers := self.handlers()):
            pad, after = self._landing_pad(handlers), f"after{next(self._numbers)}"
            self.do(f"{assigned}invoke {returned} {callee}({text}) to label %{after} unwind {pad}")
            self._begin(after)
        else:
            self.do(f"{assigned}call {returned} {callee}({text})")
        return value

    def _landing_pad(self, handlers: tuple[Handler, ...]) -> str:
        if handlers not in self._pads:
            interrupted = self._lines, self._label, self.stack
            self._lines = self._pads[handlers] = []
            self._begin(f"pad{next(self._numbers)}")
            self._dispatch(handlers)
            self._lines, self._label, self.stack = interrupted
        return f"label %{self._pads[handlers][0].removesuffix(':')}"

    def _dispatch(self, handlers: tuple[Handler, ...]) -> None:
        pad = self.value("{ ptr, i32 }", "landingpad { ptr, i32 } catch ptr null")
        unwinding = self.value("ptr", f"extractvalue {pad}, 0")
        self.stack = [self.call("java.catch", "L", [unwinding], may_throw=False)]
        for handler in handlers:
            if not handler.catches:
                self.do(f"br {self.edge(handler.target)}")
                return
            arguments = [*self.stack, self.symbols.of_class(handler.catches)]
            fits = self.call("java.instanceof", "Z", arguments, may_throw=False)
            otherwise = f"next{next(self._numbers)}"
            self.do(f"br {fits}, {self.edge(handler.target)}, label %{otherwise}")
            self._begin(otherwise)
        self.call("java.athrow", "V", self.stack, may_throw=False)
        self.do("unreachable")

    def definition(self, head: str) -> str:
        for offset, phis in self._phis.items():
            edges = self._edges[offset]
            if any(len(stack) != len(phis) for _, stack in edges):
                raise ValueError(f"stacks of different depths meet at {offset}")
            for depth, phi in enumerate(phis):
                incoming = ", ".join(f"[{stack[depth].name}, %{label}]" for label, stack in edges)
                self._blocks[offset].insert(1 + depth, f"  {phi.name} = phi {phi.type} {incoming}")
        if self._pads:
            head += f" personality ptr {self.symbols.function('__gxx_personality_v0', 'i32', [])}"
        allocas = [f"  {name} = alloca {type}" for name, type in self._slots.items()]
        blocks = [*(self._blocks[offset] for offset in sorted(self._blocks)), *self._pads.values()]
        lines = (line for block in blocks for line in block)
        return "\n".join([f"{head} {{", "entry:", *allocas, *lines, "}"])
