"""A random function that is rich in control flow and in scalar variables, as SSA form needs."""

from codegen_ll.preprocessing.generator.declarations import INT, Declarations, Type, Variable
from codegen_ll.preprocessing.generator.places import Place, Wanted
from codegen_ll.preprocessing.generator.statements import Definition
from codegen_ll.preprocessing.generator.syntax import Expression


class FlowDefinition(Definition):
    """A few variables are set on some paths, in nested loops, and read after the paths join.

    Its expressions are shallow, so most of its tokens go to branches, loops and jumps.
    """

    def __init__(self, file: Declarations) -> None:
        super().__init__(file, labels=file.random.choice((0, 0, 0, 0, 1, 1, 2)))
        self.expression_depth, self.statement_depth = self.random.choice(((0, 3), (0, 4), (1, 3)))
        self.spare_parentheses = 0
        self._scalars: list[Variable] = []

    def place(self, wanted: Wanted, depth: int = 0) -> Place | None:
        fitting = [(name, of) for name, of in self._scalars if wanted(of)]
        if fitting and self.random.random() < 0.75:
            name, of = self.random.choice(fitting)
            return Expression(name), of
        return super().place(wanted, depth)

    def address(self, wanted: Wanted, depth: int = 0) -> Expression | None:
        """Seldom that of a variable, which would then stay in memory."""
        found = super().address(wanted, depth)
        is_variable = found and any(found.text == f"& {name}" for name, _ in self.variables)
        return None if is_variable and self.random.random() < 0.85 else found

    def _effect(self) -> str:
        """Assignments have an operator or a call in them, so that their values differ."""
        depth = self.random.choice((0, 1, 1))
        assigned = self.random.random() < 0.7 and self.assignment(self._is_scalar, depth + 1)
        return f"{self.fitted(assigned or self.effect(depth))};"

    def _is_scalar(self, of: Type) -> bool:
        return any(of == own for _, own in self._scalars)

    def _scalar(self) -> str:
        file = self.file
        name = file.name("v")
        of = self.random.choice((INT, INT, INT, file.number(), file.number(), self.some_pointer()))
        value = f" = {self.initialiser(of, -1)}" if self.random.random() < 0.65 else ""
        self._scalars.append((name, of))
        self.variables.append((name, of))
        return f"{of.name} {name}{value};"

    def _outermost_statements(self) -> list[str]:
        random, depth = self.random, self.statement_depth
        self._scalars = [one for one in self.variables if one[1].kind == "integer"][:1]
        lines = [self._scalar() for _ in range(random.choice((1, 2, 2, 3, 4)))]
        lines.append(
            self.one_of(
                (5, lambda: self._loop(depth)),
                (3, lambda: self._if(depth)),
                (1.5, lambda: self._switch(depth)),
            )
        )
        lines += self._statements(depth - 2, random.choice((0, 1, 1)))
        # A variable that is left out here may be dead after its last store.
        read = [Expression(name) for name, _ in self._scalars if random.random() < 0.6]
        return [*lines, f"""{self.called("printf", Expression('""'), *read).text};"""]
