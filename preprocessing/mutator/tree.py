"""A real function as a tree of spans of its text, with the types that Clang gives them."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from codegen_ll import native
from codegen_ll.native import CFile

ENCODING = "latin-1"
"""Clang's offsets count bytes, and this encoding has one character for each."""
CASES = ("CaseStmt", "DefaultStmt")
_QUOTED = "|".join(rf"{quote}(?:\\.|[^{quote}\\])*{quote}" for quote in "\"'")
_TOKEN = re.compile(rf"{_QUOTED}|\w+|->|[^\w\s]")
_NAME = re.compile(rf"{_QUOTED}|(?:\.|->)\s*\w+|(\w+)")
_ENDS_BEFORE_SEMICOLON = (
    "ReturnStmt", "BreakStmt", "ContinueStmt", "GotoStmt", "IndirectGotoStmt", "DoStmt",
    "GCCAsmStmt", "ExprStmt",
)  # fmt: skip


def count_tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


def names_in(text: str) -> set[str]:
    """The identifiers that could name a variable: those outside quotes that are not members."""
    return set(_NAME.findall(text))


@dataclass(slots=True, eq=False)
class Node:
    """csrc/frontend/syntax.h describes the fields. An expression statement is an `ExprStmt`."""

    kind: str
    parent: "Node | None"
    begin: int
    end: int
    name: str = ""
    type: str = ""
    category: str = ""
    role: str = ""
    is_assignable: bool = False
    children: "list[Node]" = field(default_factory=list)

    def declaring(self, name: str = "") -> str:
        """A declaration of `name` with this node's type. Without a name, the type for a cast."""
        return self.type.replace("@", name)

    def ancestors(self) -> "Iterator[Node]":
        node = self.parent
        while node:
            yield node
            node = node.parent

    def substatements(self) -> "list[Node]":
        return [child for child in self.children if child.role == "statement"]


class Tree:
    """The syntax tree of the last function that `c` defines."""

    def __init__(self, c: str) -> None:
        self.text, self.nodes = c.replace("\n", " "), list[Node]()
        for row in native.syntax_of(CFile(Path("slice.c"), text=c.encode(ENCODING))):
            self._add(Node(row[0], self.nodes[row[1]] if row[1] >= 0 else None, *row[2:]))
        self.function = self.nodes[0]
        *self.parameters, self.body = self.function.children
        self.declarations = c[: self.function.begin]
        self.variables = [node for node in self.nodes if node.kind in ("Var", "ParmVar")]

    def _add(self, node: Node) -> None:
        self.nodes.append(node)
        if node.role == "statement" and node.category:
            statement = Node("ExprStmt", node.parent, node.begin, node.end, role="statement")
            statement.children.append(node)
            node.parent, node.role, node = statement, "effect", statement
        if node.parent:
            node.parent.children.append(node)
        if node.kind in _ENDS_BEFORE_SEMICOLON:
            node.end = self.text.index(";", node.end) + 1
            for outer in node.ancestors():
                if outer.end >= node.end:
                    break
                outer.end = node.end

    def written(self, node: Node) -> str:
        return self.text[node.begin : node.end]

    @cached_property
    def statements(self) -> list[Node]:
        """In the order of the text, without the body and those in statement expressions."""
        found, pending = [], self.body.substatements()[::-1]
        while pending:
            found.append(pending.pop())
            pending += found[-1].substatements()[::-1]
        return found

    @cached_property
    def sizes(self) -> list[int]:
        """The number of tokens in each of `statements`, not counting its substatements."""
        return [count_tokens(self.own_text(statement)) for statement in self.statements]

    def own_text(self, statement: Node) -> str:
        parts, at = [], statement.begin
        for inner in statement.substatements():
            parts.append(self.text[at : inner.begin])
            at = inner.end
        return "".join(parts) + self.text[at : statement.end]

    def statement_after(self, semicolons: int) -> int:
        """The index in `statements` of the one that the next `;` ends, after skipping this many."""
        tokens = _TOKEN.finditer(self.text, self.body.begin, self.body.end)
        ends = [self.body.begin, *(token.end() for token in tokens if token[0] == ";")]
        following = ends[min(semicolons + 1, len(ends) - 1)]
        begins = [statement.begin for statement in self.statements]
        return max(bisect_left(begins, following) - 1, 0)

    def visible_at(self, node: Node) -> dict[str, Node]:
        """The variables in scope, by name."""
        return {
            variable.name: variable
            for variable in self.variables
            if variable.end <= node.begin < scope_of(variable).end
        }


def scope_of(variable: Node) -> Node:
    return next(outer for outer in variable.ancestors() if outer.kind != "DeclStmt")
