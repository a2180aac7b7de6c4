"""One random function."""

from codegen_ll.preprocessing.generator.declarations import (
    INT,
    LONG,
    VOID,
    Declarations,
    listed,
    prototype,
)
from codegen_ll.preprocessing.generator.expressions import Expressions, is_word, kinds

_FAILURES = ('report("a", "b", 7)', 'die("a")', "__builtin_trap()", "__builtin_unreachable()")
_ASSEMBLY = (
    '__asm__ volatile("" : : : "memory");',
    '__asm__ volatile("pause");',
    '__asm__("" : "+r"({}));',
    '__asm__ volatile("" : : "r"({}) : "memory");',
    '__asm__("mov %1, %0" : "=r"({}) : "r"({}));',
    '__asm__ volatile("" : "=m"({}) : "r"({}) : "cc");',
    '__asm__ volatile("" : "=a"({}) : "0"({}), "m"({}));',
)


class Definition(Expressions):
    def __init__(self, declarations: Declarations) -> None:
        self.signature = declarations.signature()
        super().__init__(declarations, list(self.signature.members))
        self.result = self.signature.inner or VOID
        self.jumps: list[str] = []
        """`break`, `continue` and `goto`, as far as they are allowed at this point."""
        self.labels = [declarations.name("l") for _ in range(self.random.choice((0,) * 9 + (1, 2)))]

    def _assignment(self) -> str | None:
        found = self.place(
            kinds("integer", "bits", "real", "complex", "atomic", "pointer", "record")
        )
        if not found:
            return None
        target, of = found
        if of.kind == "record" or self.random.random() < 0.55:
            return f"{target} = {self.of(of, self.random.choice((0, 1, 1, 2)))};"
        if of.kind != "complex" and self.random.random() < 0.3:
            return f"{target}{self.random.choice(('++', '--'))};"
        operators = {"pointer": "+ -", "real": "+ - * /", "complex": "+ -"}.get(
            of.kind, "+ + - | & ^ * << >>"
        )
        value = self.of(INT if of.kind == "pointer" else of, self.random.choice((0, 0, 1)))
        return f"{target} {self.random.choice(operators.split())}= {value};"

    def _declaration(self) -> str:
        name = self.file.name("v")
        of = self.file.member_type() if self.random.random() < 0.25 else self.file.value_type()
        braced = of.kind == "record" and self.random.random() < 0.5
        text = f"{of.name} {name} = {self.initialiser(of) if braced else self.of(of, 2)};"
        self.variables.append((name, of))
        return text

    def _variable_array(self) -> str:
        name, element = self.file.name("v"), self.file.number()
        length = self.at(kinds("integer"), "{} + 1") or "g"
        return (
            f"{{ {element.name} {name}[{length}]; {name}["
            f"{self._index()}] = {self.of(element, 0)}; release({name}); }}"
        )

    def _assertion(self) -> str:
        random, holds = self.random, self.condition()
        steps = [random.choice(_FAILURES[:2]), *random.sample(_FAILURES[1:], random.choice((0, 1)))]
        failure = listed(steps)
        return random.choice((
            f"(({holds}) ? (void)0 : ({failure}));",
            f"(({holds}) ? (void)0 : ({failure}));",
            f"(void)(({holds}) || ({failure}, 0));",
            f"do {{ if (!({holds})) {{ {'; '.join(steps)}; }} }} while (0);",
            f"if ({holds}) ({failure});",
            f"if ({holds}) {{ {self._simple()} }} else {{ {failure}; }}",
        ))  # fmt: skip

    def _return(self) -> str:
        return (
            "return;"
            if self.result is VOID
            else f"return {self.of(self.result, self.random.choice((0, 1, 2)))};"
        )

    def _simple(self) -> str:
        order = self.random.choice(("__ATOMIC_RELAXED", "__ATOMIC_SEQ_CST", "__ATOMIC_RELEASE"))
        atomics = self.file.often("atomic", 1)
        return self.one_of(
            (10, self._assignment),
            (5, lambda: f"{self.call(lambda _: True, 2)};"),
            (0.6, lambda: f'printf("a %d\\n", {self.of(self.file.value_type(), 1)});'),
            (0.2, lambda: self.random.choice(('printf("some text\\n");', 'printf("some text");'))),
            (0.4, lambda: self.at(kinds("record", "array"), "memset(&{}, 0, sizeof {});")),
            (
                0.3,
                lambda: self.at(
                    kinds("record", "integer", "real"),
                    f"memcpy(&{{}}, {self.pointer(None)}, sizeof {{}});",
                ),
            ),
            (3 * atomics, lambda: (update := self.atomic()) and f"{update};"),
            (
                2 * atomics,
                lambda: self.at(
                    kinds("atomic"), f"__c11_atomic_store(&{{}}, {self.integer(1)}, {order});"
                ),
            ),
            (
                1 * atomics,
                lambda: self.at(is_word, f"__atomic_store_n(&{{}}, {self.integer(1)}, {order});"),
            ),
            (0.3 * atomics, lambda: "__sync_synchronize();"),
            (0.1, lambda: f"__builtin_prefetch({self.pointer(None)});"),
            (0.15, lambda: self.at(is_word, self.random.choice(_ASSEMBLY))),
        )

    def _block(self, depth: int, *jumps: str, leaves: float = 0.0) -> str:
        outer_variables, outer_jumps = self.variables, self.jumps
        self.variables, self.jumps = [*outer_variables], [*outer_jumps, *jumps]
        leaving = self.random.random() < leaves
        parts = [
            self._statement(depth - 1) for _ in range(self.random.choice((1, 1, 1, 2, 3)) - leaving)
        ]
        if leaving:
            parts.append(self.random.choice([self._return(), *self.jumps]))
        self.variables, self.jumps = outer_variables, outer_jumps
        if (
            len(parts) == 1
            and not parts[0].startswith("if")
            and " v" not in parts[0]
            and self.random.random() < 0.5
        ):
            return parts[0]
        return f"{{ {' '.join(parts)} }}"

    def _loop(self, depth: int) -> str:
        counter, jumps = self.file.name("i"), ("break;", "continue;")
        form = self.random.random()
        if form < 0.5:
            of, limit = (
                self.random.choice((INT, INT, LONG, self.file.integer())),
                self._wrapped(self.integer(0)),
            )
            self.variables.append((counter, of))
            body = self._block(depth, *jumps)
            self.variables.pop()
            return f"for ({of.name} {counter} = 0; {counter} < {limit}; {counter}++) {body}"
        condition = self.one_of((8, self.condition), (1, lambda: self.random.choice("01")))
        body = self._block(depth, *jumps)
        if form < 0.6:
            return (
                f"for (;;) {{ {body} if ({self.condition()}) "
                f"{self.random.choice(('break;', self._return()))} }}"
            )
        return f"while ({condition}) {body}" if form < 0.85 else f"do {body} while ({condition});"

    def _switch(self, depth: int) -> str:
        labels = [
            f"case {value}:"
            for value in sorted(self.random.sample(range(40), self.random.choice((1, 2, 3, 4))))
        ]
        labels += ["default:"] * (self.random.random() < 0.6)
        arms = [
            (
                f"{label} {{ {self._block(depth, 'break;')} }} "
                f"{self.random.choice(('break;', 'break;', 'break;', self._return(), ''))}"
            )
            if label == labels[-1] or self.random.random() < 0.8
            else label
            for label in labels
        ]
        return f"switch ({self.integer(0)}) {{ {' '.join(arms)} }}"

    def _statement(self, depth: int) -> str:
        deeper = depth > 0
        return self.one_of(
            (12, self._simple),
            (4, self._declaration),
            (1, self._assertion),
            (5 * deeper, lambda: f"if ({self.condition()}) {self._block(depth, leaves=0.5)}"),
            (
                1.5 * deeper,
                lambda: (
                    f"if ({self.condition()}) {{ {self._block(depth, leaves=0.3)} }} else "
                    f"{self._block(depth, leaves=0.3)}"
                ),
            ),
            (1.2 * deeper, lambda: self._loop(depth)),
            (0.4 * deeper, lambda: self._switch(depth)),
            (0.4 * deeper, lambda: f"do {self._block(depth)} while (0);"),
            (0.15 * (not self.labels), self._variable_array),
        )

    def _variadic_start(self) -> list[str]:
        taken = [
            (self.file.name("v"), self.random.choice((INT, LONG, self.file.value_type())))
            for _ in range(self.random.choice((0, 1, 2)))
        ]
        self.variables += taken
        return [
            f"__builtin_va_list rest; __builtin_va_start(rest, {self.signature.members[-1][0]});",
            *(f"{of.name} {name} = __builtin_va_arg(rest, {of.name});" for name, of in taken),
            "release(rest); __builtin_va_end(rest);",
        ]

    def _header(self) -> str:
        name, parameters = self.file.name("function"), self.signature.members
        if not parameters or self.signature.variadic or self.random.random() < 0.96:
            return prototype(name, self.signature)
        declared = " ".join(f"{of.name} {own};" for own, of in parameters)
        return f"{self.result.name} {name}({listed([own for own, _ in parameters])}) {declared}"

    def text(self) -> str:
        lines = self._variadic_start() if self.signature.variadic else []
        self.jumps = [f"goto {label};" for label in self.labels]
        if len(self.labels) > 1 and self.random.random() < 0.3:
            table = listed([f"&&{label}" for label in self.labels])
            lines.append(f"static void *const table[] = {{{table}}};")
            self.jumps = [f"goto *table[{self._index()}];"]
        lines += [
            self._statement(2)
            for _ in range(self.random.choice((0, 1, 1, 2, 2, 3, 4)) + bool(self.labels))
        ]
        lines += [f"{label}: {self._simple()}" for label in self.labels]
        if self.result is not VOID or not lines:
            lines.append(self._simple() if self.result is VOID else self._return())
        return "\n    ".join([f"{self._header()} {{", *lines]) + "\n}"
