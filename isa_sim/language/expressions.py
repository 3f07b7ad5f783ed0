"""Evaluation of expressions to IR. A data-dependent conditional evaluates both of its branches."""

import ast
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import cache, partial
from types import NoneType
from typing import NamedTuple

from isa_sim.ir.bits import select_by_index
from isa_sim.ir.integers import ZERO, Int, conjoin, less_than, logical_not
from isa_sim.language import operators, values
from isa_sim.language.builtin_functions import build_builtins, round_to_format
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.language.values import Value
from isa_sim.numbers import formats, reals
from isa_sim.support import limits
from isa_sim.support.deadline import check_deadline
from isa_sim.support.errors import Error, Location, format_suggestion

Scope = dict[str, Value]

_STEPS_PER_CHECK = 1024


class DomainError(NamedTuple):
    """A condition on the inputs under which the expression at `location` is undefined."""

    condition: Int
    message: str
    location: Location


@cache
def _find_handlers(evaluator_type: type) -> dict[type, Callable[..., Value]]:
    """Return the `on_X` methods of `evaluator_type` by their AST node type X."""
    method_names = [name for name in dir(evaluator_type) if name.startswith("on_")]
    return {getattr(ast, name[3:]): getattr(evaluator_type, name) for name in method_names}


class Evaluator:
    """Translates expressions to IR and collects their domain errors. `on_X` handles the AST node type X."""

    def __init__(self, names: Scope) -> None:
        self.names = build_builtins(self.record_domain_error) | names
        self.domain_errors: list[DomainError] = []
        self.guard_terms: list[tuple[Int, bool]] = []  # each enclosing condition, with its assumed value
        self.fragment: SourceFragment
        self._current_node: ast.expr | ast.stmt | None = None
        self._depth = self._step_count = 0
        self._handlers = _find_handlers(type(self))  # type: ignore[arg-type]

    @property
    def guard(self) -> Int:
        """The condition under which the current expression is evaluated. Few expressions need it."""
        return conjoin(term if is_true else logical_not(term) for term, is_true in self.guard_terms)

    def evaluate_fragment(
        self, fragment: SourceFragment, scope: Scope, node: ast.expr | None = None
    ) -> Value:
        """Evaluate the expression in `fragment`, or its subexpression `node`, with the locals in `scope`."""
        with self.enter_fragment(fragment):
            return self.evaluate_node(node or fragment.expression, scope)

    @contextmanager
    def enter_fragment(self, fragment: SourceFragment) -> Iterator[None]:
        """Resolve source locations against `fragment` within the context."""
        if not self._depth:
            self._step_count = 0
        outer_fragment, self.fragment = getattr(self, "fragment", fragment), fragment
        try:
            yield
        finally:
            self.fragment = outer_fragment

    def evaluate_branch[N, R](
        self, condition: Int, is_true: bool, handler: Callable[[N, Scope], R], branch: N, scope: Scope
    ) -> R:
        """Return `handler(branch, scope)`, under the guard that `condition` has the value `is_true`."""
        self.guard_terms.append((condition, is_true))
        try:
            return handler(branch, scope)
        finally:
            self.guard_terms.pop()

    def record_domain_error(self, condition: Int, message: str) -> None:
        """Record with `message` that the current node is undefined if `condition` and the guard hold."""
        if condition is not ZERO and (guarded_condition := condition & self.guard) is not ZERO:
            assert self._current_node
            location = self.fragment.locate_node(self._current_node)
            self.domain_errors.append(DomainError(guarded_condition, message, location))

    def evaluate_node(
        self, node: ast.expr | ast.stmt, scope: Scope, handler: Callable[..., Value] | None = None
    ) -> Value:
        """Evaluate `node`, by default with the `on_X` method of its type, or else with `handler`.

        Enforce the limits, and locate unlocated errors at `node`.
        """
        if handler is None:  # half of all nodes are leaves that cannot fail, so these need no bookkeeping
            if type(node) is ast.Name and node.id in scope:
                return scope[node.id]
            if type(node) is ast.Constant and type(node.value) in (int, str, bool):
                return node.value
        outer_node, self._current_node = self._current_node, node
        self._depth += 1
        self._step_count += 1
        try:
            if self._depth > limits.MAX_NESTING_DEPTH or not self._step_count % _STEPS_PER_CHECK:
                check_deadline()
                limits.check_limit(self._depth, limits.MAX_NESTING_DEPTH, "levels of nesting")
                limits.check_limit(self._step_count, limits.MAX_EVALUATION_STEPS, "steps of evaluation")
            if handler:
                return handler(node, scope)
            return self._handlers.get(type(node), Evaluator.reject_syntax)(self, node, scope)
        except Error as error:
            error.location = error.location or self.fragment.locate_node(node)
            raise
        finally:
            self._current_node = outer_node
            self._depth -= 1

    def reject_syntax(self, node: ast.AST, scope: Scope) -> Value:
        raise Error(f"unsupported syntax: this `{type(node).__name__}` node is not part of the language")

    def evaluate_condition(self, node: ast.expr, scope: Scope) -> Int | bool:
        """Evaluate `node` as a condition. Static integers, strings, None and lists convert as in Python."""
        value = self.evaluate_node(node, scope)
        if isinstance(value, (int, str, list, NoneType)):
            return bool(value)
        return self.require_condition(node, value)

    def require_condition(self, node: ast.expr, value: Value) -> Int:
        """Convert `value`, which is that of `node`, to a node that is 0 or 1."""
        if isinstance(value, Int) and value.possible_bits == 1:
            return value
        condition: Int = self.evaluate_node(node, {}, lambda *_: values.require_condition(value))
        return condition

    def on_Constant(self, node: ast.Constant, scope: Scope) -> Value:
        value: object = node.value
        if isinstance(value, (int, str, NoneType)):
            return value
        return reals.from_number(value) if isinstance(value, Fraction) else self.reject_syntax(node, scope)

    def on_Name(self, node: ast.Name, scope: Scope) -> Value:
        """Return the value of `node`, which is not in `scope`."""
        if node.id in self.names:
            return self.names[node.id]
        if fmt := formats.find_format(node.id):
            return fmt
        formats.reject_ambiguous_name(node.id)
        hint = format_suggestion(node.id, [*scope, *self.names, *formats.FORMAT_NAMES])
        raise Error(f"unknown name `{node.id}`", hint=hint)

    def on_List(self, node: ast.List | ast.Tuple, scope: Scope) -> Value:
        return [self.evaluate_node(item, scope) for item in node.elts]

    on_Tuple = on_List

    def on_ListComp(self, node: ast.ListComp | ast.GeneratorExp, scope: Scope) -> Value:
        loop_scopes = self.iter_loop_scopes(node.generators, scope)
        return [self.evaluate_node(node.elt, loop_scope) for loop_scope in loop_scopes]

    on_GeneratorExp = on_ListComp

    def iter_loop_scopes(self, loops: list[ast.comprehension], scope: Scope) -> Iterator[Scope]:
        """Yield `scope` extended with the loop variables, for each iteration of the nested `loops`."""
        if not loops:
            yield scope
            return
        loop = loops[0]
        limits.check_limit(len(loops), limits.MAX_NESTING_DEPTH, "loops")
        if not isinstance(loop.target, ast.Name) or loop.is_async:
            raise Error(
                f"unsupported loop over `{self.fragment.get_node_text(loop.target)}`: "
                "expected a single loop variable and no `async`",
                self.fragment.locate_node(loop.target),
            )
        items = self.evaluate_node(
            loop.iter, scope, lambda node, _: values.require_sequence(self.evaluate_node(node, scope))
        )
        for item in items:
            self.evaluate_node(loop.target, scope, lambda *_: None)  # each iteration counts as a step
            loop_scope = scope | {loop.target.id: item}
            filter_results = (
                self.evaluate_node(
                    test, loop_scope, lambda *args: values.require_constant(self.evaluate_condition(*args))
                )
                for test in loop.ifs
            )
            if all(filter_results):
                yield from self.iter_loop_scopes(loops[1:], loop_scope)

    def on_UnaryOp(self, node: ast.UnaryOp, scope: Scope) -> Value:
        if isinstance(node.op, ast.Not):
            return operators.negate_condition(self.evaluate_condition(node.operand, scope))
        operand = self.evaluate_node(node.operand, scope)
        if isinstance(node.op, ast.Invert):
            return operators.apply_binary_operator(ast.BitXor, operand, -1, self.record_domain_error)
        return operators.negate_value(operand) if isinstance(node.op, ast.USub) else operand

    def on_BinOp(self, node: ast.BinOp, scope: Scope) -> Value:
        left, right = self.evaluate_node(node.left, scope), self.evaluate_node(node.right, scope)
        return operators.apply_binary_operator(type(node.op), left, right, self.record_domain_error)

    def on_BoolOp(self, node: ast.BoolOp, scope: Scope) -> Value:
        short_circuit_value = isinstance(node.op, ast.Or)
        is_undecided: Int | None = None  # the condition that no earlier operand has short-circuited
        for operand in node.values:
            condition = (
                self.evaluate_condition(operand, scope)
                if is_undecided is None
                else self.evaluate_branch(is_undecided, True, self.evaluate_condition, operand, scope)
            )
            if condition is short_circuit_value:
                return short_circuit_value
            if isinstance(condition, Int):
                continues = logical_not(condition) if short_circuit_value else condition
                is_undecided = continues if is_undecided is None else is_undecided & continues
        return not short_circuit_value if is_undecided is None else is_undecided ^ short_circuit_value

    def on_Compare(self, node: ast.Compare, scope: Scope) -> Value:
        operands = [self.evaluate_node(operand, scope) for operand in (node.left, *node.comparators)]
        return self.compare_operands(node, operands)

    def compare_operands(self, node: ast.Compare, operands: list[Value]) -> Value:
        """Apply the operators of `node` to the values of its `operands`."""
        result: Int | bool = True
        for op, left, right in zip(node.ops, operands, operands[1:], strict=False):
            if type(op) not in operators.COMPARISONS:
                raise Error("the `is` operator is not part of the language", hint="Use `==`.")
            outcome = operators.COMPARISONS[type(op)](left, right)
            result = outcome if result is True else result & outcome
        return result

    def on_IfExp(self, node: ast.IfExp, scope: Scope) -> Value:
        condition = self.evaluate_condition(node.test, scope)
        if isinstance(condition, bool):
            return self.evaluate_node(node.body if condition else node.orelse, scope)
        if_true = self.evaluate_branch(condition, True, self.evaluate_node, node.body, scope)
        if_false = self.evaluate_branch(condition, False, self.evaluate_node, node.orelse, scope)
        return values.select_value(condition, if_true, if_false)

    def on_Subscript(self, node: ast.Subscript, scope: Scope) -> Value:
        value = self.evaluate_node(node.value, scope)
        for index_node in node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]:
            value = self.evaluate_subscript(value, index_node, scope)
        return value

    def evaluate_subscript(self, container: Value, index_node: ast.expr, scope: Scope) -> Value:
        """Return `container[index_node]`. A data-dependent index selects among all entries."""
        if isinstance(container, values.NUMERIC_TYPES):
            raise Error(f"cannot index {values.describe_value(container)}: expected a list or an array port")
        table = values.require_sequence(container)
        index = self.evaluate_node(index_node, scope)
        if type(index) is int and 0 <= index < len(table):
            return table[index]
        index = values.require_integer(index)
        is_out_of_range = less_than(index, 0) | less_than(len(table) - 1, index)
        if index.is_const or not table:
            if is_out_of_range.lo:
                location = self.fragment.locate_node(index_node)
                raise Error(f"index {index.lo} is outside 0..{len(table) - 1}", location)
            return table[index.lo]
        self.record_domain_error(is_out_of_range, f"the index is outside 0..{len(table) - 1}")
        limits.check_limit(len(table), limits.MAX_CLAIM_ELEMENTS, "entries in a table")
        return select_by_index(table, index, values.select_value)

    def on_Call(self, node: ast.Call, scope: Scope) -> Value:
        function = self.evaluate_node(node.func, scope)
        if not callable(function):
            if not isinstance(function, values.FORMAT_TYPES):
                raise Error(f"cannot call {values.describe_value(function)}: expected a function or a format")
            function = partial(round_to_format, function, self.record_domain_error)
        args = [self.evaluate_node(arg, scope) for arg in node.args]
        keywords = {str(keyword.arg): self.evaluate_node(keyword.value, scope) for keyword in node.keywords}
        try:
            return function(*args, **keywords)
        except TypeError:
            self._check_arguments(node, inspect.signature(function), args, keywords)
            raise

    def _check_arguments(
        self, node: ast.Call, signature: inspect.Signature, args: list[Value], keywords: Scope
    ) -> None:
        """Raise `Error` if the `args` and `keywords` of the call `node` do not match `signature`."""
        for keyword in node.keywords:
            if keyword.arg not in signature.parameters:
                hint = format_suggestion(str(keyword.arg), signature.parameters)
                location = self.fragment.locate_node(keyword)
                raise Error(f"unknown option `{keyword.arg}`", location, hint) from None
        try:
            signature.bind(*args, **keywords)
        except TypeError as error:
            raise Error(f"`{self.fragment.get_node_text(node.func)}`: {error}") from None
