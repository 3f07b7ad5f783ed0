"""The `let` definitions of a claim, and the local names on which an expression's value depends."""

import ast
from dataclasses import dataclass
from typing import NamedTuple

from isa_sim.language.expressions import Scope
from isa_sim.language.source_fragment import SourceFragment

_ARITHMETIC_NODES = (ast.BinOp, ast.Name, ast.Constant, ast.operator, ast.expr_context)


@dataclass(frozen=True, eq=False)
class LetDefinition:
    """A `let` clause. `parameters` is None if it defines a value and not a function."""

    parameters: tuple[str, ...] | None
    body: SourceFragment


class Dependency(NamedTuple):
    """A part of an expression that reads the local `names`."""

    names: tuple[str, ...]
    invariant: ast.expr | None  # the part, if its value is the same in all iterations of the expression


class DependencyAnalysis:
    """Finds the local names that expressions read. A `let` in `global_names` reads those of its user."""

    def __init__(self, global_names: Scope) -> None:
        self._global_names = global_names
        self._read_cache: dict[tuple[ast.AST, str], bool] = {}
        self._dependency_cache: dict[tuple[ast.expr, tuple[str, ...]], list[Dependency]] = {}

    def reads_name(self, root: ast.AST, name: str) -> bool:
        """Return whether `root` uses `name` where no loop of `root` and no parameter of a `let` binds it."""
        if (root, name) not in self._read_cache:
            self._read_cache[root, name] = self._search_name(root, name)
        return self._read_cache[root, name]

    def _search_name(self, root: ast.AST, name: str) -> bool:
        stack, visited_definitions = [root], set[LetDefinition]()
        while stack:
            node = stack.pop()
            if isinstance(node, ast.Name):
                if node.id == name:
                    return True
                definition = self._global_names.get(node.id)
                if isinstance(definition, LetDefinition) and definition not in visited_definitions:
                    visited_definitions.add(definition)
                    stack += [] if name in (definition.parameters or ()) else [definition.body.expression]
            elif isinstance(node, ast.ListComp | ast.GeneratorExp):
                for loop in node.generators:
                    stack.append(loop.iter)
                    if isinstance(loop.target, ast.Name) and loop.target.id == name:
                        break
                    stack += loop.ifs
                else:
                    stack.append(node.elt)
            else:
                stack += ast.iter_child_nodes(node)
        return False

    def find_dependencies(self, root: ast.expr, local_names: tuple[str, ...]) -> list[Dependency]:
        """Return the parts of `root` through which it depends on `local_names`.

        In `max(x[i // 32 * 32 + k] for k in range(32))`, the only such part is `i // 32 * 32`.
        """
        if (root, local_names) not in self._dependency_cache:
            free_names = [name for name in local_names if self.reads_name(root, name)]
            self._dependency_cache[root, local_names] = self._split_expression(root, free_names)
        return self._dependency_cache[root, local_names]

    def _split_expression(self, root: ast.expr, free_names: list[str]) -> list[Dependency]:
        loop_targets = (node.target for node in ast.walk(root) if isinstance(node, ast.comprehension))
        loop_names = {target.id for target in loop_targets if isinstance(target, ast.Name)}
        stack: list[ast.AST] = [root]
        dependencies = []
        while stack:
            node = stack.pop()
            if not (names := tuple(name for name in free_names if self.reads_name(node, name))):
                continue
            if (
                isinstance(node, ast.expr)
                and all(isinstance(descendant, _ARITHMETIC_NODES) for descendant in ast.walk(node))
                and not any(self.reads_name(node, name) for name in loop_names)
            ):
                dependencies.append(Dependency(names, node))
            elif isinstance(node, ast.Name):
                dependencies.append(Dependency(names, None))
            else:
                stack += ast.iter_child_nodes(node)
        return dependencies
