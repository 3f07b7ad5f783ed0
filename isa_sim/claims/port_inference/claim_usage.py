"""What the syntax of a claim shows about the names in it: their ranks, directions and formats."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from isa_sim.claims.clauses import MAXIMIZE_KIND, Clause, Clauses
from isa_sim.claims.evaluator import parse_lets
from isa_sim.claims.let_definitions import LetDefinition
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.numbers.formats import Format, find_format
from isa_sim.support.errors import Error

_CLAIM_KINDS = ("expect", "refute", MAXIMIZE_KIND)


class NameUse(NamedTuple):
    """An occurrence of a global name in `clause`, or in a `let` that `clause` uses."""

    clause: Clause
    fragment: SourceFragment
    node: ast.Name
    rank: int  # the number of indices that follow the name
    is_called: bool

    @property
    def name_fragment(self) -> SourceFragment:
        location = self.fragment.locate_node(self.node)
        return SourceFragment(self.node.id, self.fragment.source, location.line, location.column)


class Equality(NamedTuple):
    """A comparison `NAME[...] == other` in a claim, in either order."""

    name: str
    other: ast.expr
    is_left: bool  # whether the name is the left operand
    other_name: str | None  # set if `other` is only a port or an element too


class ClaimUsage:
    """The uses of global names in the claim and the assumptions of `clauses`. Invalid clauses are skipped."""

    def __init__(self, clauses: Clauses, custom_formats: Mapping[str, Format]) -> None:
        self._custom_formats = custom_formats
        self.definitions: dict[str, LetDefinition] = {}
        self.syntax_errors: list[Error] = []
        self.uses: dict[str, list[NameUse]] = {}
        self.names_by_clause: dict[Clause, set[str]] = {}
        self.local_names: set[str] = set()  # the loop variables and the parameters of each `let`
        self._comparisons: list[ast.Compare] = []
        self._set_clauses = clauses.get_by_kind("set")
        try:
            self.definitions = parse_lets(clauses, set())
        except Error as error:
            self.syntax_errors.append(error)
        for clause in clauses.get_by_kind("assume", *_CLAIM_KINDS):
            try:
                self._scan_clause(clause)
            except Error as error:
                self.syntax_errors.append(error)

    def _scan_clause(self, clause: Clause) -> None:
        """Record each name that `clause` uses where no loop and no parameter of a `let` binds it."""
        stack: list[tuple[SourceFragment, ast.AST, frozenset[str], int, bool]]
        stack = [(clause.body, clause.body.expression, frozenset(), 0, False)]
        names, visited = self.names_by_clause.setdefault(clause, set()), set()
        while stack:
            fragment, node, bound, rank, is_called = stack.pop()
            if isinstance(node, ast.Name):
                if node.id in bound:
                    continue
                if (definition := self.definitions.get(node.id)) is None:
                    names.add(node.id)
                    self.uses.setdefault(node.id, []).append(NameUse(clause, fragment, node, rank, is_called))
                elif (definition, rank) not in visited and rank <= 2:
                    visited.add((definition, rank))
                    self.local_names.update(parameters := definition.parameters or ())
                    body = definition.body
                    stack.append((body, body.expression, bound.union(parameters), rank, False))
            elif isinstance(node, ast.Subscript):
                index_count = len(node.slice.elts) if isinstance(node.slice, ast.Tuple) else 1
                stack.append((fragment, node.slice, bound, 0, False))
                stack.append((fragment, node.value, bound, rank + index_count, False))
            elif isinstance(node, ast.ListComp | ast.GeneratorExp):
                for loop in node.generators:
                    stack.append((fragment, loop.iter, bound, 1, False))
                    bound |= {loop.target.id} if isinstance(loop.target, ast.Name) else set()
                    stack += [(fragment, test, bound, 0, False) for test in loop.ifs]
                self.local_names |= bound
                stack.append((fragment, node.elt, bound, 0, False))
            else:
                if isinstance(node, ast.Compare) and clause.kind != "assume":
                    self._comparisons.append(node)
                callee = node.func if isinstance(node, ast.Call) else None
                # The only argument of a reduction is a list.
                is_reduction = getattr(callee, "id", None) in ("min", "max", "sum", "len", "all", "any")
                child_rank = int(is_reduction and isinstance(node, ast.Call) and len(node.args) == 1)
                for child in reversed(list(ast.iter_child_nodes(node))):
                    stack.append(
                        (fragment, child, bound, child_rank * (child is not callee), child is callee)
                    )

    @cached_property
    def names_in_set_values(self) -> set[str]:
        values = (clause.body.text.partition("=")[2] for clause in self._set_clauses)
        return {name for value in values for name in re.findall(r"\b[A-Za-z_]\w*", value)}

    def get_rank(self, name: str) -> int:
        """Return the greatest number of indices that follow `name`."""
        return max((use.rank for use in self.uses.get(name, ())), default=0)

    def is_assumed(self, name: str) -> bool:
        return any(use.clause.kind == "assume" for use in self.uses.get(name, ()))

    @cached_property
    def equalities(self) -> list[Equality]:
        equalities = []
        for node in self._comparisons:
            if len(node.ops) == 1 and isinstance(node.ops[0], ast.Eq):
                left, right = self._unwrap_operand(node.left), self._unwrap_operand(node.comparators[0])
                for operand, other in ((left, right), (right, left)):
                    if name := self._find_element_name(operand):
                        equalities.append(
                            Equality(name, other, operand is left, self._find_element_name(other))
                        )
        return equalities

    def _unwrap_operand(self, node: ast.expr) -> ast.expr:
        """Return the expression that `node` denotes, without `bits(...)` and with each `let` expanded."""
        for _ in range(len(self.definitions) + 2):
            callee = node.func if isinstance(node, ast.Call) else node
            name = callee.id if isinstance(callee, ast.Name) else ""
            if name in self.definitions:
                node = self.definitions[name].body.expression
            elif name == "bits" and isinstance(node, ast.Call) and node.args:
                node = node.args[0]
        return node

    def _find_element_name(self, node: ast.expr) -> str | None:
        while isinstance(node, ast.Subscript):
            node = node.value
        is_global = isinstance(node, ast.Name) and node.id in self.uses and node.id not in ("inf", "nan")
        return node.id if isinstance(node, ast.Name) and is_global else None

    def reads_name(self, root: ast.expr, name: str) -> bool:
        """Return whether `name` occurs in `root`, or in a `let` that `root` uses."""
        names = [node.id for node in ast.walk(root) if isinstance(node, ast.Name)]
        for used_name in names:
            if definition := self.definitions.get(used_name):
                nodes = ast.walk(definition.body.expression)
                names += {node.id for node in nodes if isinstance(node, ast.Name)}.difference(names)
        return name in names

    def list_result_formats(self, name: str) -> list[Format]:
        """Return the formats to which the claim rounds the values that it equates with the port `name`."""
        others = (equality.other for equality in self.equalities if equality.name == name)
        return list(dict.fromkeys(fmt for other in others for fmt in self._iter_outer_formats(other)))

    def _iter_outer_formats(self, root: ast.expr) -> Iterator[Format]:
        """Yield the format of each outermost rounding in the branches of `root`."""
        nodes = [root]
        for node in nodes:
            node = self._unwrap_operand(node)
            if isinstance(node, ast.IfExp):
                nodes += [branch for branch in (node.body, node.orelse) if branch not in nodes]
            elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                callee = node.args[0] if node.func.id == "frombits" and node.args else node.func
                name = callee.id if isinstance(callee, ast.Name) else ""
                with suppress(Error):  # the evaluator reports an invalid format
                    if fmt := self._custom_formats.get(name) or find_format(name):
                        yield fmt
