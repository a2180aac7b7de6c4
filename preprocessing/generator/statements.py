"""One random function."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from codegen_ll.preprocessing.generator.declarations import (
    INT,
    VOID,
    Declarations,
    Type,
    prototype,
)
from codegen_ll.preprocessing.generator.expressions import Expressions
from codegen_ll.preprocessing.generator.places import kinds
from codegen_ll.preprocessing.generator.syntax import Expression

_LOOP_JUMPS = ("break;", "continue;")
_READS_OR_CALLS = re.compile(r"(?<!& )\b[fgpv]\d")


class Definition(Expressions):
    def __init__(
        self, file: Declarations, labels: int | None = None, signature: Type | None = None
    ) -> None:
        self.signature = signature or file.signature()
        super().__init__(file, list(self.signature.members))
        self.result = self.signature.inner or VOID
        if labels is None:
            labels = self.random.choice((0,) * 9 + (1, 2))
        self.labels = [file.name("l") for _ in range(labels)]
        self.unplaced_labels = list(self.labels)
        self.jumps = [f"goto {label};" for label in self.labels]
        """`break`, `continue` and `goto`, as far as they are allowed at this point."""
        # A function has deep expressions or deep statements, so that it stays short.
        self.expression_depth, self.statement_depth = self.random.choice(
            ((5, 0), (4, 0), (4, 1), (3, 1), (3, 1), (2, 2), (1, 3), (0, 4))
        )

    @contextmanager
    def _scope(self, *jumps: str) -> Iterator[None]:
        outer = self.variables, self.jumps
        self.variables, self.jumps = [*self.variables], [*self.jumps, *jumps]
        yield
        self.variables, self.jumps = outer

    def _depth(self) -> int:
        return self.expression_depth - self.random.choice((0, 0, 1))

    def _test(self) -> str:
        """Seldom a constant, which Clang folds, so that the branch teaches nothing."""
        while True:
            test = self.fitted(self.condition(self._depth()))
            if _READS_OR_CALLS.search(test) or self.random.random() < 0.15:
                return test

    def _effect(self) -> str:
        return f"{self.fitted(self.effect(self._depth()))};"

    def statement_expression(self, last: Callable[[], Expression]) -> Expression:
        outer = self.expression_depth, self.unplaced_labels
        self.expression_depth, self.unplaced_labels = 0, []  # No jump may lead into it.
        with self._scope():
            self.jumps = []
            first = self.one_of((1, self._declaration), (1, lambda: self._statement(1)))
            text = f"({{ {first} {self.fitted(last())}; }})"
        self.expression_depth, self.unplaced_labels = outer
        return Expression(text)

    def _declaration(self) -> str:
        name, chance = self.file.name("v"), self.random.random()
        of = self.file.member_type() if chance < 0.25 else self.file.value_type()
        if self.random.random() < 0.06:
            of = self.file.aggregate()
            text = f"{of.name} {name} = {self.braced(of, self.random.random() < 0.5)};"
        elif self.random.random() < 0.3:
            text = f"{'static ' * (chance > 0.9)}{of.name} {name};"
        elif of.kind == "record" and self.random.random() < 0.6:
            text = f"{of.name} {name} = {self.listed(self.value(of, self._depth()))};"
        else:
            text = f"{of.name} {name} = {self.initialiser(of, self._depth())};"
        self.variables.append((name, of))
        return text

    def _length(self) -> str:
        count = self.read(kinds("integer")) or Expression("4")
        is_plain = self.random.random() < 0.6
        return self.listed(count if is_plain else self.binary(count, "+ *", self.index(-1)))

    def _variable_array(self) -> str:
        name, element = self.file.name("v"), self.file.number()
        declared = f"{element.name} {name}[{self._length()}];"
        stored = f"{name}[{self.index(0).text}] = {self.initialiser(element)};"
        cleared = f"memset({name}, 0, sizeof {name});" * (self.random.random() < 0.3)
        return f"{{ {declared} {cleared} {stored} release({name}); }}"

    def _return(self) -> str:
        if self.result is VOID:
            return "return;"
        return f"return {self.fitted(self.converted(self.result, self._depth()))};"

    def _exit(self) -> str:
        return self.one_of(
            (3, self._return),
            (3 * bool(self.jumps), lambda: self.random.choice(self.jumps)),
            (0.5, lambda: f"{self.failure().text};"),
        )

    def _statements(self, depth: int, count: int) -> list[str]:
        return [
            self.one_of((1, self._declaration), (5, lambda: self._statement(depth)))
            for _ in range(count)
        ]

    def _block(self, depth: int, *jumps: str, exits: float = 0.1) -> str:
        with self._scope(*jumps):
            leaves = self.random.random() < exits
            if self.random.random() < 0.35:
                return self._exit() if leaves else self._statement(depth - 1)
            parts = self._statements(depth - 1, self.random.choice((1, 1, 1, 2, 2)) - leaves)
            return f"{{ {' '.join(parts)} {self._exit() if leaves else ''} }}"

    def _if(self, depth: int) -> str:
        text, chance = f"if ({self._test()}) {self._block(depth, exits=0.4)}", self.random.random()
        if chance < 0.17:
            return f"{text} else {self._if(depth)}"
        return f"{text} else {self._block(depth, exits=0.3)}" if chance < 0.42 else text

    def _for(self, depth: int) -> str:
        def maybe(make: Callable[[], str]) -> str:
            return make() if self.random.random() < 0.75 else ""

        with self._scope():
            start = self.one_of((1, self._declaration), (2, self._effect), (1, lambda: ";"))
            header = (
                f"{start.removeprefix('static ')} {maybe(self._test)}; {maybe(self._effect)[:-1]}"
            )
            return f"for ({header}) {self._block(depth, *_LOOP_JUMPS)}"

    def _loop(self, depth: int) -> str:
        def body() -> str:
            return self._block(depth, *_LOOP_JUMPS)

        return self.one_of(
            (4, lambda: self._for(depth)),
            (3, lambda: f"while ({self._test()}) {body()}"),
            (1, lambda: f"{self.random.choice(('while (1)', 'for (;;)'))} {body()}"),
            (1.5, lambda: f"do {body()} while ({self._test()});"),
            (3, lambda: f"do {body()} while (0);"),
        )

    def _switch(self, depth: int) -> str:
        random, subject = self.random, self.fitted(self.value(INT, min(self._depth(), 1)))
        labels = [f"case {value}:" for value in random.sample(range(40), random.randrange(1, 5))]
        if random.random() < 0.06:
            labels[0] = f"case 48 ... {random.randrange(49, 100)}:"
        if random.random() < 0.65:
            labels.insert(len(labels) if random.random() < 0.85 else 0, "default:")
        arms = []
        with self._scope("break;"):
            for label in labels:
                falls_at_once = label != labels[-1] and random.random() < 0.2
                body = "" if random.random() < 0.25 else self._block(depth)
                end = self.one_of((5, lambda: "break;"), (2, self._exit), (1, lambda: ""))
                arms.append(label if falls_at_once and not body else f"{label} {body + end or ';'}")
        return f"switch ({subject}) {{ {' '.join(arms)} }}"

    def _statement(self, depth: int) -> str:
        if self.unplaced_labels and self.random.random() < 0.08:
            return f"{self.unplaced_labels.pop()}: {self._statement(depth)}"
        deeper = depth > 0
        return self.one_of(
            (10 if depth < 2 else 5, self._effect),
            (0.35, lambda: ";"),
            (0.1, self._exit),
            (0.04, self.assembly),
            (7 * deeper, lambda: self._if(depth)),
            (3.5 * deeper, lambda: self._loop(depth)),
            (1 * deeper, lambda: self._switch(depth)),
            (0.4 * deeper, lambda: self._block(depth)),
            (0.05 * (not self.labels and self.expression_depth > 0), self._variable_array),
        )

    def _variadic_start(self) -> list[str]:
        last, self.has_rest = self.signature.members[-1][0], True
        name, of = self.file.name("v"), self.random.choice((INT, self.file.value_type()))
        first = f"{of.name} {name} = {self.listed(self.next_argument(of))};"
        self.variables.append((name, of))
        return [f"__builtin_va_list rest; __builtin_va_start(rest, {last});", first]

    def _leading_array(self) -> str:
        """A variable-length array that lives until the function returns."""
        name, element = self.file.name("v"), self.file.number()
        text = f"{element.name} {name}[{self._length()}];"
        self.variables.append((name, Type("array", "", element)))
        return text

    def _outermost_statements(self) -> list[str]:
        return self._statements(self.statement_depth, self.random.choice((1, 2, 2, 3, 3)))

    def _header(self) -> str:
        name, parameters = self.file.name("function"), self.signature.members
        if not parameters or self.signature.variadic or not self.file.often("loose", 0.2):
            return prototype(name, self.signature)
        names = ", ".join(own for own, _ in parameters)
        declared = " ".join(f"{of.name} {own};" for own, of in parameters)
        return f"{self.result.name} {name}({names}) {declared}"

    def text(self) -> str:
        takes_rest = self.signature.variadic and self.random.random() < 0.5
        lines = self._variadic_start() if takes_rest else []
        if not self.labels and self.file.often("loose", 0.15):
            lines += [self._leading_array(), self._declaration()]
        if len(self.labels) > 1 and self.random.random() < 0.15:
            table = ", ".join(f"&&{label}" for label in self.labels)
            lines.append(f"static void *const table[] = {{{table}}};")
            self.jumps = [f"goto *table[{self.index(-1).text}];"]
        lines += self._outermost_statements()
        while self.unplaced_labels:
            lines.append(f"{self.unplaced_labels.pop()}: {self._statement(0)}")
        lines += ["release(rest); __builtin_va_end(rest);"] * takes_rest
        if self.result is not VOID and self.random.random() < 0.95:
            lines.append(self._return())
        return "\n    ".join([f"{self._header()} {{", *lines]) + "\n}"
