"""Random expressions over the variables that are in scope."""

from collections.abc import Callable

from codegen_ll.preprocessing.generator.declarations import (
    INT,
    Declarations,
    Type,
    Variable,
    listed,
)

Wanted = Callable[[Type], bool]
_TRIES = 12
_ORDERS = ("__ATOMIC_RELAXED", "__ATOMIC_SEQ_CST")
_BIT_BUILTINS = ("clz", "clzl", "clzll", "ctz", "ctzll", "popcount", "popcountll", "ffs", "abs",
                 "bswap16", "bswap32", "bswap64")  # fmt: skip
_REAL_BUILTINS = ("isnan", "isinf_sign", "isfinite", "signbit")


def kinds(*names: str) -> Wanted:
    return lambda one: one.kind in names


def is_word(one: Type) -> bool:
    """What the atomic builtins take."""
    return one.kind == "integer" and "128" not in one.name and "_Bool" not in one.name


class Expressions:
    def __init__(self, declarations: Declarations, variables: list[Variable]) -> None:
        self.file, self.random, self.variables = declarations, declarations.random, variables

    def one_of(self, *weighted: tuple[float, Callable[[], str | None]]) -> str:
        """A maker gives None where the scope has nothing that it could use."""
        while not (
            text := self.random.choices(
                [make for _, make in weighted], [weight for weight, _ in weighted]
            )[0]()
        ):
            pass
        return text

    def place(self, wanted: Wanted) -> Variable | None:
        """Something that can be assigned to."""
        random = self.random
        for _ in range(_TRIES):
            own = self.variables and random.random() < 0.75
            text, of = random.choice(self.variables if own else self.file.globals)
            while not (wanted(of) and (of.kind != "pointer" or random.random() < 0.7)):
                if of.kind == "record":
                    member, of = random.choice(of.members)
                    text = f"{text}.{member}"
                    continue
                inner = of.inner
                if of.kind not in ("pointer", "array") or not inner or inner.kind == "void":
                    break
                if of.kind == "pointer" and inner.kind == "record" and random.random() < 0.9:
                    member, of = random.choice(inner.members)
                    text = f"{text}->{member}"
                elif of.kind == "pointer" and random.random() < 0.4:
                    text, of = f"(*{text})", inner
                else:
                    text, of = f"{text}[{self._index()}]", inner
            else:
                return text, of
        return None

    def _index(self) -> str:
        counters = [name for name, of in self.variables if of.kind == "integer"]
        if not counters or self.random.random() < 0.4:
            return self.random.choice("001")
        return self.random.choice(counters) + self.random.choice(("", "", "", " + 1", " - 1", "++"))

    def at(self, wanted: Wanted, form: str = "{}") -> str | None:
        found = self.place(wanted)
        return found and form.replace("{}", found[0])

    def literal(self) -> str:
        random = self.random
        value = random.choice(
            (1, 1, 2, 1 << random.randrange(2, 16), random.randrange(3, 1000), 255)
        )
        return f"{value}{random.choice(('', '', '', '', '', 'u', 'L', 'UL'))}"

    def call(self, wanted: Wanted, depth: int) -> str | None:
        fitting = [(name, of) for name, of in self.file.functions if of.inner and wanted(of.inner)]
        if not fitting:
            return None
        name, signature = self.random.choice(fitting)
        types = [of for _, of in signature.members]
        types += [
            self.file.value_type() for _ in range(signature.variadic * self.random.randrange(3))
        ]
        return f"{name}({listed([self.of(one, depth - 1) for one in types])})"

    def _wrapped(self, text: str) -> str:
        return f"({text})" if " " in text else text

    def _binary(self, operand: Callable[[int], str], operators: str, depth: int) -> str:
        operator = self.random.choice(operators.split())
        left, right = operand(depth - 1), operand(depth - 1)
        if operator in ("<<", ">>") and self.random.random() < 0.8:
            right = str(self.random.choice((1, 2, 3, 4, 8, 16, 24)))
        return f"{self._wrapped(left)} {operator} {self._wrapped(right)}"

    def condition(self, depth: int = 2) -> str:
        compared = "== != < > <= >="
        return self.one_of(
            (8, lambda: self._binary(self.integer, compared, depth)),
            (
                3,
                lambda: (
                    f"{self._wrapped(self.integer(depth - 1))} "
                    f"{self.random.choice(compared.split())} 0"
                ),
            ),
            (
                1,
                lambda: (
                    self._binary(self.real, compared, 1) if self.file.often("real", 1) else None
                ),
            ),
            (
                5,
                lambda: self.at(
                    kinds("integer", "bits", "pointer", "atomic"), self.random.choice(("{}", "!{}"))
                ),
            ),
            (
                2,
                lambda: self.at(
                    kinds("pointer"), f"{{}} {self.random.choice(('==', '!='))} (void *)0"
                ),
            ),
            (
                2,
                lambda: self.at(
                    kinds("integer"), f"{self.random.choice(('', '!'))}({{}} & {self.literal()})"
                ),
            ),
            (2 * (depth > 0), lambda: self.call(kinds("integer", "pointer"), depth)),
            (
                5 * (depth > 1),
                lambda: self._binary(
                    self.condition, "&& ||", depth + self.random.choice((0, 0, 0, 1))
                ),
            ),
            (1 * (depth > 0), lambda: f"!({self.condition(depth - 1)})"),
            (
                0.6 * (depth > 0),
                lambda: (
                    f"__builtin_expect(!!({self.condition(depth - 1)}), {self.random.choice('01')})"
                ),
            ),
        )

    def atomic(self) -> str | None:
        order, value = self.random.choice(_ORDERS), self.integer(0)
        change = self.random.choice(("add", "add", "sub", "sub", "or", "and"))
        if self.random.random() < 0.55:
            fetch = f"__c11_atomic_fetch_{change}(&{{}}, {value}, {order})"
            exchange = f"__c11_atomic_exchange(&{{}}, {value}, {order})"
            forms = (f"__c11_atomic_load(&{{}}, {order})", exchange, fetch, fetch)
            return self.at(kinds("atomic"), self.random.choice(forms))
        forms = (
            f"__atomic_load_n(&{{}}, {self.random.choice((order, '__ATOMIC_ACQUIRE'))})",
            (
                f"__atomic_{self.random.choice((f'fetch_{change}', f'{change}_fetch'))}(&{{}}, "
                f"{value}, {order})"
            ),
            (
                f"__sync_{self.random.choice((f'fetch_and_{change}', f'{change}_and_fetch'))}"
                f"(&{{}}, {value})"
            ),
            (
                f"__sync_{self.random.choice(('bool', 'val'))}_compare_and_swap(&{{}}, "
                f"{value}, {self.integer(0)})"
            ),
        )
        return self.at(is_word, self.random.choice(forms))

    def _builtin(self, depth: int) -> str | None:
        random, operand = self.random, self.integer(depth - 1)
        overflow = f"__builtin_{random.choice(('add', 'sub', 'mul'))}_overflow({{}}, {{}}, &{{}})"
        return self.one_of(
            (4, lambda: f"__builtin_{random.choice(_BIT_BUILTINS)}({operand})"),
            (1, lambda: self.at(is_word, overflow)),
            (
                1,
                lambda: self.at(
                    kinds("real"),
                    (f"__builtin_{random.choice(_REAL_BUILTINS)}({{}})"),
                ),
            ),
            (
                1,
                lambda: (
                    f"({{ long kept = {operand}; kept "
                    f"{random.choice('<>')} {self.literal()} ? kept : 0; }})"
                ),
            ),
            (0.5, lambda: f"{self._wrapped(operand)} ?: {self.literal()}"),
        )

    def integer(self, depth: int) -> str:
        deeper = depth > 0
        return self.one_of(
            (9, lambda: self.at(kinds("integer", "bits", "atomic"))),
            (4, self.literal),
            (
                7 * deeper,
                lambda: self._binary(self.integer, "+ + + - - * / % & & | ^ << >>", depth),
            ),
            (2 * deeper, lambda: self.call(kinds("integer"), depth)),
            (
                1.5 * deeper,
                lambda: f"({self.file.integer().name}){self._wrapped(self.integer(depth - 1))}",
            ),
            (
                0.2 * deeper,
                lambda: f"({self.file.integer().name}){self._wrapped(self.real(depth - 1))}",
            ),
            (
                0.8 * deeper,
                lambda: (
                    self.condition(depth).join("()")
                    + f" ? {self.integer(depth - 1)} : {self._wrapped(self.integer(depth - 1))}"
                ),
            ),
            (0.5 * deeper, lambda: self._binary(self.integer, "== != < > && ||", depth)),
            (0.6 * deeper, lambda: f"{self.random.choice('-~!')}({self.integer(depth - 1)})"),
            (
                0.4,
                lambda: self.at(
                    kinds("integer", "bits"),
                    self.random.choice(("({}++)", "({}--)", "(++{})", "(--{})")),
                ),
            ),
            (
                0.2,
                lambda: self.at(
                    kinds("pointer"),
                    self.random.choice(
                        ("(unsigned long){}", f"((char *){{}} - {self.pointer(None)})")
                    ),
                ),
            ),
            (0.05, lambda: f'"0123456789abcdef"[{self._index()}]'),
            (4 * deeper, lambda: self.atomic() if self.file.often("atomic", 0.8) else None),
            (0.5 * deeper, lambda: self._builtin(depth)),
        )

    def real(self, depth: int) -> str:
        deeper = depth > 0
        return self.one_of(
            (9, lambda: self.at(kinds("real"))),
            (2, lambda: self.random.choice(("0.5", "1.0", "2.5f", "100.0", "1e6", "0.1L"))),
            (2, lambda: self.integer(0)),
            (7 * deeper, lambda: self._binary(self.real, "+ - * * /", depth)),
            (1 * deeper, lambda: self.call(kinds("real"), depth)),
            (
                1 * deeper,
                lambda: (
                    f"({self.random.choice(('float', 'double', 'long double'))})"
                    f"{self._wrapped(self.real(depth - 1))}"
                ),
            ),
            (
                1 * deeper,
                lambda: (
                    f"{self.random.choice(('-', '__builtin_fabs', '__builtin_floor'))}("
                    f"{self.real(depth - 1)})"
                ),
            ),
            (
                1,
                lambda: self.at(
                    kinds("complex"), self.random.choice(("(__real__ {})", "(__imag__ {})"))
                ),
            ),
        )

    def complex(self, depth: int) -> str:
        return self.one_of(
            (9, lambda: self.at(kinds("complex"))),
            (1, lambda: self.real(0)),
            (5 * (depth > 0), lambda: self._binary(self.complex, "+ + - - * /", depth)),
        )

    def pointer(self, of: Type | None, depth: int = 0) -> str:
        """Without a type, a `char *`."""
        name = of.name if of else "char *"
        return self.one_of(
            (9, lambda: self.at(lambda one: one == of)),
            (5, lambda: self.at(lambda one: bool(of) and one == (of or INT).inner, "&{}")),
            (
                2,
                lambda: self.at(lambda one: one.kind == "array" and one.inner == (of or INT).inner),
            ),
            (1, lambda: self.at(kinds("pointer", "array"), f"({name}){{}}")),
            (0.5, lambda: f"({name})0"),
            (2 * (depth > 0), lambda: self.call(lambda one: one == of, depth)),
            (
                2 * (depth > 0),
                lambda: (
                    f"{self.pointer(of)} {self.random.choice('++-')} "
                    f"{self._wrapped(self.integer(0))}"
                ),
            ),
            (
                0.5 * (depth > 0),
                lambda: f"({self.condition(0)}) ? {self.pointer(of)} : {self.pointer(of)}",
            ),
        )

    def initialiser(self, of: Type) -> str:
        if self.random.random() < 0.2:
            return "{0}"
        if of.kind == "array" and of.inner:
            parts = [self.of(of.inner, 0) for _ in range(self.random.choice((1, 2)))]
        elif self.random.random() < 0.6:
            chosen = self.random.sample(
                of.members, min(len(of.members), self.random.choice((1, 2, 3)))
            )
            parts = [f".{name} = {self.of(member, 0)}" for name, member in chosen]
        else:
            parts = [self.of(member, 0) for _, member in of.members[: 1 + (len(of.members) < 4)]]
        return f"{{{listed(parts)}}}"

    def of(self, wanted: Type, depth: int) -> str:
        match wanted.kind:
            case "real":
                return self.real(depth)
            case "complex":
                return self.complex(depth)
            case "pointer":
                return self.pointer(wanted, depth)
            case "array":
                return self.initialiser(wanted)
            case "record":
                return self.one_of(
                    (6, lambda: self.at(lambda one: one == wanted)),
                    (3 * (depth > 0), lambda: self.call(lambda one: one == wanted, depth)),
                    (1, lambda: f"({wanted.name}){self.initialiser(wanted)}"),
                )
        return (
            self.random.choice(("0", "-1")) if self.random.random() < 0.15 else self.integer(depth)
        )
