"""Evaluation of each `let`, reduction and comprehension of a claim once per argument."""

import ast
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from isa_sim.claims.let_definitions import Dependency, DependencyAnalysis, LetDefinition
from isa_sim.claims.memoization import CacheEntry, Comparison, EvaluationCache, KeyBuilder
from isa_sim.language.expressions import Evaluator, Scope
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.language.values import Value
from isa_sim.numbers.formats import find_format
from isa_sim.support import limits
from isa_sim.support.errors import Error

_REDUCTION_NAMES = frozenset({"min", "max", "sum", "all", "any"})


class _PendingCall(NamedTuple):
    """An evaluation whose result belongs in the cache under `key`."""

    key: Hashable
    is_shareable: bool  # whether its arguments and the names that it uses mean the same in all evaluators
    evaluate: Callable[[], Value]


class _DeferredCall(Exception):
    """Unwinds a deep recursion, so that `call` can be evaluated first on a shallow stack."""

    def __init__(self, call: _PendingCall) -> None:
        self.call = call


class CachingEvaluator(Evaluator):
    """Expands each `let` with the indices that are in scope at its use, and caches the results.

    A result goes to `shared_cache` if each global name that it uses has its value in `shared_names`.
    """

    def __init__(self, names: Scope, shared_cache: EvaluationCache) -> None:
        super().__init__(names)
        self.shared_names, self._shared_cache = dict(self.names), shared_cache
        self.records_comparisons = False
        self.comparisons: list[Comparison] = []  # includes each one that uses a name that is not shared
        self._private_entries: dict[Hashable, CacheEntry] = {}
        self._dependencies, self._keys = DependencyAnalysis(self.names), KeyBuilder(shared_cache)
        self._active_call_count = 0
        self._reachable_node_cache: dict[SourceFragment, list[ast.AST]] = {}
        self._shareable_nodes: dict[ast.expr, bool] = {}

    def find_reachable_nodes(self, fragment: SourceFragment, node: ast.expr | None = None) -> list[ast.AST]:
        """Return the AST nodes of `fragment`, or of its subexpression `node`, and of each `let` it uses."""
        if node is None and fragment in self._reachable_node_cache:
            return self._reachable_node_cache[fragment]
        nodes, visited_definitions = list(ast.walk(node or fragment.expression)), set()
        for descendant in nodes:
            definition = self.names.get(descendant.id) if isinstance(descendant, ast.Name) else None
            if isinstance(definition, LetDefinition) and definition not in visited_definitions:
                visited_definitions.add(definition)
                nodes += ast.walk(definition.body.expression)
        return nodes if node else self._reachable_node_cache.setdefault(fragment, nodes)

    def resolve_let(self, node: ast.Name, definition: LetDefinition, scope: Scope) -> Value:
        """Return the value or the function that `definition`, which `node` names, denotes in `scope`."""
        # Pass on only indices: a parameter of the caller must not shadow a global name in the body.
        index_names = sorted(name for name in scope if name not in self.names)
        indices = tuple(
            (name, scope[name]) for name in index_names if self._dependencies.reads_name(node, name)
        )
        function = partial(self._expand_let, definition, indices)
        return function() if definition.parameters is None else function

    def _expand_let(
        self, definition: LetDefinition, indices: tuple[tuple[str, Value], ...], /, *args: Value
    ) -> Value:
        """Evaluate the body of `definition` with `args`, and with the caller's `indices`."""
        parameters, body = definition.parameters or (), definition.body
        if len(args) != len(parameters):
            raise Error(f"wrong argument count: this `let` takes ({', '.join(parameters)}), got {len(args)}")
        scope = dict([*indices, *zip(parameters, args, strict=True)])
        evaluate = partial(self.evaluate_fragment, body, scope)
        call = self._build_call(body.expression, (definition, *scope), tuple(scope.values()), evaluate)
        return self.use_entry(self._find_entry(call) or self._cache_let_call(call))

    def _cache_let_call(self, call: _PendingCall) -> CacheEntry:
        """Evaluate `call` and return its new cache entry.

        To bound the stack depth, a deep recursion is unwound and evaluated in segments, innermost first.
        """
        if self._active_call_count and self._depth > limits.MAX_NESTING_DEPTH // 2:
            raise _DeferredCall(call)
        pending_calls = [call]
        while pending_calls:
            self._active_call_count += 1
            try:
                entry = self._cache_call(pending_calls[-1])
                pending_calls.pop()
            except _DeferredCall as deferred:
                if self._active_call_count > 1:
                    raise
                pending_calls.append(deferred.call)
                limits.check_limit(
                    len(pending_calls), limits.MAX_NESTING_DEPTH, "levels of nesting in calls of a `let`"
                )
            finally:
                self._active_call_count -= 1
        return entry

    def _evaluate_once[N: ast.expr](
        self, handler: Callable[[N, Scope], Value], node: N, scope: Scope
    ) -> Value:
        """Return `handler(node, scope)`, which is cached by the parts of `node` that depend on `scope`."""
        local_names = tuple(scope)
        dependencies = self._dependencies.find_dependencies(node, local_names)
        arguments = tuple(self._evaluate_dependency(dependency, scope) for dependency in dependencies)
        call = self._build_call(node, (node, local_names), arguments, partial(handler, node, scope))
        return self.use_entry(self._find_entry(call) or self._cache_call(call))

    def _evaluate_dependency(self, dependency: Dependency, scope: Scope) -> int | tuple[Value, ...]:
        """Return the value of `dependency` if it is a static integer, and else those of its names."""
        arguments = tuple(scope[name] for name in dependency.names)
        if dependency.invariant and all(type(argument) is int for argument in arguments):
            with suppress(Error):  # the enclosing expression may never evaluate this part
                entry = self.capture_evaluation(partial(self.evaluate_node, dependency.invariant, scope))
                if type(entry.value) is int and not entry.domain_errors:
                    return entry.value
        return arguments

    def _build_call(
        self, node: ast.expr, identity: Hashable, arguments: tuple[Value, ...], evaluate: Callable[[], Value]
    ) -> _PendingCall:
        """Return the call that evaluates `node`, whose result depends only on `identity` and `arguments`."""
        key, has_function = self._keys.build_key(arguments)
        return _PendingCall((identity, key), self._is_shareable(node) and not has_function, evaluate)

    def _is_shareable(self, node: ast.expr) -> bool:
        if node not in self._shareable_nodes:
            self._shareable_nodes[node] = all(
                self.names.get(name.id) is self.shared_names.get(name.id)
                for name in self.find_reachable_nodes(self.fragment, node)
                if isinstance(name, ast.Name)
            )
        return self._shareable_nodes[node]

    def _find_entry(self, call: _PendingCall) -> CacheEntry | None:
        shared_entry = self._shared_cache.entries.get(call.key) if call.is_shareable else None
        return shared_entry or self._private_entries.get(call.key)

    def _cache_call(self, call: _PendingCall) -> CacheEntry:
        entry = self.capture_evaluation(call.evaluate)
        if not self._keys.build_key(entry.value).has_function and call.is_shareable:
            entry.comparisons = []  # none of them involves a private name, such as an output
            self._shared_cache.entries[call.key] = entry
        else:
            self._private_entries[call.key] = entry
        return entry

    def capture_evaluation(self, evaluate: Callable[[], Value]) -> CacheEntry:
        """Call `evaluate` without a guard, and return what it records instead of keeping it."""
        outer_state = self.guard_terms, self.domain_errors, self.comparisons
        self.guard_terms, self.domain_errors, self.comparisons = [], [], []
        try:
            value = evaluate()
            comparisons = {(item.guard, item.node, item.outcome): item for item in self.comparisons}
            return CacheEntry(value, list(dict.fromkeys(self.domain_errors)), list(comparisons.values()))
        finally:
            self.guard_terms, self.domain_errors, self.comparisons = outer_state

    def use_entry(self, entry: CacheEntry) -> Value:
        """Record the domain errors and comparisons of `entry` under the guard, and return its value."""
        if entry.domain_errors:
            self.domain_errors += entry.guard_domain_errors(self.guard)
        self.comparisons += [item._replace(guard=item.guard & self.guard) for item in entry.comparisons]
        return entry.value

    def compare_operands(self, node: ast.Compare, operands: list[Value]) -> Value:
        outcome = super().compare_operands(node, operands)
        if self.records_comparisons:
            self.comparisons.append(Comparison(self.guard, self.fragment, node, operands, outcome))
        return outcome

    def on_Compare(self, node: ast.Compare, scope: Scope) -> Value:
        """Cache an operand that is a call, since a claim is evaluated again with other outputs."""
        operands = [
            self._evaluate_once(self.evaluate_node, operand, scope)
            if isinstance(operand, ast.Call) and self._is_expensive_call(operand)
            else self.evaluate_node(operand, scope)
            for operand in (node.left, *node.comparators)
        ]
        return self.compare_operands(node, operands)

    def _is_expensive_call(self, node: ast.Call) -> bool:
        """Return whether `node` converts to a format, and has the same value in all evaluators."""
        return (
            isinstance(node.func, ast.Name) and bool(find_format(node.func.id)) and self._is_shareable(node)
        )

    def on_ListComp(self, node: ast.ListComp | ast.GeneratorExp, scope: Scope) -> Value:
        return self._evaluate_once(super().on_ListComp, node, scope)

    on_GeneratorExp = on_ListComp

    def on_Call(self, node: ast.Call, scope: Scope) -> Value:
        if isinstance(node.func, ast.Name) and node.func.id in _REDUCTION_NAMES and len(node.args) == 1:
            return self._evaluate_once(super().on_Call, node, scope)
        return super().on_Call(node, scope)
