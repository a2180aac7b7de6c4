"""Random lvalues: variables, and the members, elements and pointees that they lead to."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from codegen_ll.preprocessing.generator.declarations import INT, Declarations, Type, Variable
from codegen_ll.preprocessing.generator.syntax import Expression, Syntax

Wanted = Callable[[Type], bool]
Place = tuple[Expression, Type]
_TRIES, _MOST_HOPS = 10, 6


def kinds(*names: str) -> Wanted:
    return lambda one: one.kind in names


def points_at_data(one: Type) -> bool:
    return one.kind == "pointer" and bool(one.inner and one.inner.kind not in ("void", "function"))


class Places(Syntax, ABC):
    stepped_share = 0.08
    """Of the pointers that are followed, as in `*p++`."""

    def __init__(self, file: Declarations, variables: list[Variable]) -> None:
        super().__init__(file.random)
        self.file, self.variables = file, variables

    @abstractmethod
    def value(self, of: Type, depth: int) -> Expression: ...

    def literal(self) -> Expression:
        random = self.random
        large = 1 << random.randrange(2, 31)
        value = random.choice((1, 1, 1, 2, large, large - 1, random.randrange(3, 1000), 255))
        if random.random() < 0.05:  # Without a suffix, these are `unsigned` or `long`.
            return Expression(self.pick("0x80000000 0xffff0000 0xffffffff 0xff00000000 3000000000"))
        return Expression(f"{value}{random.choice(('', '', '', '', '', '', 'u', 'L', 'UL'))}")

    def some_pointer(self) -> Type:
        """Usually the type of a variable, as a value of any other type needs a cast."""
        own = [of for _, of in self.variables if of.kind == "pointer"]
        return (
            self.random.choice(own) if own and self.random.random() < 0.75 else self.file.pointer()
        )

    def index(self, depth: int) -> Expression:
        counters = [name for name, of in self.variables if of.kind == "integer"]
        return self.one_of(
            (3, lambda: Expression(self.pick("0 0 1 1 2"))),
            (4 * bool(counters), lambda: Expression(self.random.choice(counters))),
            (3 * (depth >= 0), lambda: self.value(INT, min(depth, 1) - (depth == 0))),
        )

    def _route(self, of: Type, wanted: Wanted) -> list[Variable] | None:
        """A path to a wanted type: members, and unnamed steps that dereference or subscript."""
        route: list[Variable] = []
        while len(route) < _MOST_HOPS:
            if wanted(of) and (of.kind not in ("pointer", "record") or self.random.random() < 0.7):
                return route
            if of.kind == "record":
                route.append(self.random.choice(of.members))
            elif of.inner and (of.kind == "array" or points_at_data(of)):
                route.append(("", of.inner))
            else:
                break
            of = route[-1][1]
        return None

    def _followed(
        self, place: Expression, of: Type, route: list[Variable], depth: int, is_lvalue: bool = True
    ) -> Place:
        chance = self.random.random
        while route:
            (member, inner), *route = route
            if member and chance() < 0.04:
                place = self.suffixed(self.prefixed("&", place), f"->{member}")
            elif member:
                place = self.suffixed(place, f".{member}")
            else:
                is_array = of.kind == "array"
                if is_lvalue and not is_array and chance() < self.stepped_share:
                    place = self.stepped(place)
                elif chance() < 0.05:
                    place = self.binary(place, "+ + -", self.index(depth - 1))
                elif is_array and chance() < 0.06:
                    place = self.prefixed("*", self.prefixed("&", place))
                if inner.kind == "record" and route and chance() < (0.1 if is_array else 0.8):
                    (member, inner), *route = route
                    place = self.suffixed(place, f"->{member}")
                elif chance() < (0.07 if is_array else 0.5):
                    place = self.prefixed("*", place)
                else:
                    place = self.suffixed(place, f"[{self.fitted(self.index(depth - 1))}]")
            of, is_lvalue = inner, True
        return place, of

    def place(self, wanted: Wanted, depth: int = 0) -> Place | None:
        """An lvalue that starts at a variable or, if `depth` > 0, at any pointer expression."""
        random = self.random
        for _ in range(_TRIES):
            if depth > 0 and random.random() < 0.12:
                of = self.some_pointer()
                if route := self._route(of, wanted):
                    start = self.value(of, depth - 1)
                    return self._followed(start, of, route, depth, is_lvalue=False)
                continue
            own = self.variables and random.random() < 0.9
            name, of = random.choice(self.variables if own else self.file.globals)
            if (route := self._route(of, wanted)) is not None:
                return self._followed(Expression(name), of, route, depth)
        return None

    def at(
        self, wanted: Wanted, use: Callable[[Expression], Expression], depth: int = 0
    ) -> Expression | None:
        found = self.place(wanted, depth)
        return found and use(found[0])

    def read(self, wanted: Wanted, depth: int = 0) -> Expression | None:
        return self.at(wanted, lambda place: place, depth)

    def address(self, wanted: Wanted, depth: int = 0) -> Expression | None:
        found = self.place(wanted, depth)
        if not found or (found[0].text.startswith("*") and self.random.random() < 0.9):
            return None  # Only macros lead to `&*p`.
        return self.prefixed("&", found[0])
