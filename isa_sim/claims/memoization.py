"""The keys and entries of the cache that evaluates each `let` and each reduction once per argument."""

import ast
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from isa_sim.ir.integers import ONE, ZERO, Int, disjoin
from isa_sim.language.expressions import DomainError
from isa_sim.language.source_fragment import SourceFragment
from isa_sim.language.values import Value
from isa_sim.support.errors import Location

_MAX_GUARDED_COPIES = 4096


class Comparison(NamedTuple):
    """An evaluation of the comparison `node` of `fragment`, which is reached where `guard` is true."""

    guard: Int
    fragment: SourceFragment
    node: ast.Compare
    operands: list[Value]
    outcome: Value


@dataclass
class CacheEntry:
    """The value of an expression, with what its evaluation recorded under a guard that is always true."""

    value: Value
    domain_errors: list[DomainError]
    comparisons: list[Comparison]
    _guarded_copy_count: int = 0

    def guard_domain_errors(self, guard: Int) -> list[DomainError]:
        """Return the domain errors of a use under `guard`.

        Separate errors are easier to decide. After many copies, those of one location are merged instead,
        because a copy of each error for each use takes quadratic time.
        """
        if guard is ONE:
            return self.domain_errors
        is_merged = self._guarded_copy_count > _MAX_GUARDED_COPIES
        errors = self._merged_errors if is_merged else self.domain_errors
        self._guarded_copy_count += len(errors)
        guarded_errors = (error._replace(condition=error.condition & guard) for error in errors)
        return [error for error in guarded_errors if error.condition is not ZERO]

    @cached_property
    def _merged_errors(self) -> list[DomainError]:
        conditions: dict[tuple[str, Location], list[Int]] = {}
        for error in self.domain_errors:
            conditions.setdefault((error.message, error.location), []).append(error.condition)
        return [DomainError(disjoin(group), *key) for key, group in conditions.items()]


class EvaluationCache:
    """Cache entries by key, and the keys of the lists that they were computed for."""

    def __init__(self) -> None:
        self.entries: dict[Hashable, CacheEntry] = {}
        self._tokens: dict[Hashable, object] = {}  # a token represents a list, and is faster to hash

    def get_token(self, item_keys: Hashable) -> object:
        return self._tokens.setdefault(item_keys, object())


class ValueKey(NamedTuple):
    """A key that is equal for two values only if they are interchangeable."""

    key: Hashable
    has_function: bool  # a function reports to its evaluator, so no other evaluator may call it


class KeyBuilder:
    """Builds the keys of values. Each list is traversed once, since claims cannot modify a list."""

    def __init__(self, cache: EvaluationCache) -> None:
        self._cache = cache
        self._list_keys: dict[int, tuple[ValueKey, list[Value]]] = {}  # holds each list, to reserve its `id`

    def build_key(self, value: Value) -> ValueKey:
        if isinstance(value, list):
            if id(value) not in self._list_keys:
                item_keys, has_function = self.build_key(tuple(value))
                self._list_keys[id(value)] = ValueKey(self._cache.get_token(item_keys), has_function), value
            return self._list_keys[id(value)][0]
        if isinstance(value, tuple):
            keys = [self.build_key(item) for item in value]
            return ValueKey(tuple([key.key for key in keys]), any(key.has_function for key in keys))
        if isinstance(value, partial):
            return ValueKey((value.func, self.build_key(value.args).key), True)
        return ValueKey((bool, value) if isinstance(value, bool) else value, callable(value))
