"""Statically checks the names in a spec's expressions and statements, in every branch."""

import ast
import inspect
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial

from isa_sim.language.builtin_functions import round_to_format
from isa_sim.language.expressions import Scope
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.language.statements import BodyEvaluator, SpecFunction, get_format_attributes
from isa_sim.numbers.formats import FORMAT_NAMES, find_format, resolve_format
from isa_sim.numbers.rounding import DIRECTIONS
from isa_sim.specs.intrinsics import INTRINSIC_NAMES, Intrinsics
from isa_sim.specs.migration import Migration
from isa_sim.specs.schema import FORMAT_VERSION
from isa_sim.support.errors import Error, format_suggestion, locate_errors

_FORMAT_ATTRIBUTES = get_format_attributes(resolve_format("f32")) | get_format_attributes(
    resolve_format("u8")
)
Definitions = Mapping[str, Sequence[ast.expr]]


def walk_trees(trees: Iterable[ast.AST]) -> Iterator[ast.AST]:
    return (node for tree in trees for node in ast.walk(tree))


def find_free_names(trees: Sequence[ast.AST]) -> list[ast.Name]:
    """Return the uses of names that `trees` neither assign nor declare as parameters."""
    nodes = list(walk_trees(trees))
    local_names = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local_names |= {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    return [node for node in nodes if isinstance(node, ast.Name) and node.id not in local_names]


def find_alternatives(node: ast.expr, definitions: Definitions) -> Iterator[ast.expr]:
    """Return the expressions that `node` selects from, through conditionals, tables and `definitions`."""
    match node:
        case ast.IfExp(body=when_true, orelse=when_false):
            parts = [when_true, when_false]
        case ast.Subscript(value=ast.Dict(values=parts) | ast.List(elts=parts) | ast.Tuple(elts=parts)):
            pass
        case ast.Name(id=name) if name in definitions:
            parts = list(definitions[name])
            definitions = {key: values for key, values in definitions.items() if key != name}
        case _:
            yield node
            return
    for part in parts:
        yield from find_alternatives(part, definitions)


def get_literal_text(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


@cache
def get_builtins() -> Scope:
    return BodyEvaluator({}).names


class NameChecker:
    """Checks the syntax trees of one spec file, to which `migration` has been applied."""

    def __init__(self, functions: Scope, state_names: Collection[str], migration: Migration) -> None:
        self._functions, self._state_names, self._migration = functions, state_names, migration

    def check_names(
        self, fragment: SourceFragment, trees: Sequence[ast.AST], valid_names: Collection[str]
    ) -> None:
        """Raise an `Error` if a free name in `trees` is neither in `valid_names` nor a format."""
        for node in find_free_names(trees):
            if node.id not in valid_names and not find_format(node.id):
                name = self._migration.restore_variable(node.id)
                hint = self._format_name_hint(name, valid_names)
                raise Error(f"unknown name `{name}`", fragment.locate_node(node), hint)

    def _format_name_hint(self, name: str, valid_names: Collection[str]) -> str | None:
        """Return the hint for the unknown `name`, using the names of the spec file's format version."""
        migration = self._migration
        if migration.is_unavailable(name):
            return f"The bundled function `{name}` requires `version: {FORMAT_VERSION}` in this file."
        return format_suggestion(name, [*map(migration.restore_variable, valid_names), *FORMAT_NAMES])

    def check_usage(
        self,
        fragment: SourceFragment,
        trees: Sequence[ast.AST],
        entry_names: Collection[str],
        let_definitions: Definitions,
    ) -> None:
        """Check the syntax, attributes and calls in `trees`. `entry_names` shadow the global names."""
        nodes, definitions = (
            list(walk_trees(trees)),
            {name: list(values) for name, values in let_definitions.items()},
        )
        for node in nodes:
            if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
                definitions.setdefault(target.id, []).append(node.value)
        free_names = {node.id for node in find_free_names(trees)}.difference(entry_names)
        for node in nodes:
            if not isinstance(node, ast.expr | ast.stmt) or (
                isinstance(node, ast.FunctionDef) and node in trees
            ):
                continue
            with locate_errors(fragment.locate_node(node)):
                if not isinstance(node, ast.Slice) and not hasattr(
                    BodyEvaluator, f"on_{type(node).__name__}"
                ):
                    raise Error(f"unsupported syntax: `{type(node).__name__}` is not part of the language")
                if isinstance(node, ast.Attribute) and node.attr not in _FORMAT_ATTRIBUTES:
                    raise Error(
                        f"unknown format attribute `{node.attr}`",
                        hint=format_suggestion(node.attr, _FORMAT_ATTRIBUTES),
                    )
                if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                    callee = node.func.id if node.func.id in free_names else None
                    self._check_keywords(fragment, node, callee, definitions)
                    if callee and node.args:
                        for argument in find_alternatives(node.args[0], definitions):
                            self._check_first_argument(callee, argument)

    def _check_keywords(
        self, fragment: SourceFragment, call: ast.Call, callee: str | None, definitions: Definitions
    ) -> None:
        valid_keywords = self._get_keywords(callee) if call.keywords else []
        for keyword in call.keywords:
            if keyword.arg not in valid_keywords:
                hint = format_suggestion(str(keyword.arg), valid_keywords)
                raise Error(f"unknown keyword argument `{keyword.arg}`", fragment.locate_node(keyword), hint)
            if keyword.arg == "round" and callee not in self._functions:
                for text in map(get_literal_text, find_alternatives(keyword.value, definitions)):
                    if text and text not in DIRECTIONS:
                        raise Error(
                            f"unknown rounding mode `{text}`",
                            fragment.locate_node(keyword),
                            format_suggestion(text, DIRECTIONS),
                        )

    def _get_keywords(self, callee: str | None) -> list[str]:
        """Return the parameter names of `callee`. None denotes a variable, which must hold a format."""
        function = self._functions.get(callee or "") or get_builtins().get(callee or "")
        if isinstance(function, SpecFunction):
            return [parameter.arg for parameter in function.definition.args.args]
        if callee in INTRINSIC_NAMES:
            function = partial(getattr(Intrinsics, callee or ""), None)
        return list(inspect.signature(function if callable(function) else round_to_format).parameters)

    def _check_first_argument(self, callee: str, argument: ast.expr) -> None:
        """Check a literal `argument` if `callee` expects a type name or a state register name."""
        text = get_literal_text(argument)
        if callee in ("format", "element", "count") and text:
            (self._functions.get(callee) or get_builtins()[callee])(text)
        if callee in ("state", "set_state") and (text or isinstance(argument, ast.JoinedStr)):
            parts = argument.values if isinstance(argument, ast.JoinedStr) else [argument]
            pattern = "".join(re.escape(text) if (text := get_literal_text(part)) else ".*" for part in parts)
            if not any(re.fullmatch(pattern, name) for name in self._state_names):
                name = get_literal_text(argument) or ast.unparse(argument)
                raise Error(
                    f"unknown state register `{name}`", hint=format_suggestion(name, self._state_names)
                )
