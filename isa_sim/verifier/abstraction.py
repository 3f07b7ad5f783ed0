"""Over-approximation of a condition's float arithmetic, which the solver can often prove unsatisfiable."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import starmap

from isa_sim.ir.demanded_bits import find_variables
from isa_sim.ir.graph import Node, sort_topologically
from isa_sim.ir.integers import (
    ONE,
    ZERO,
    Int,
    Variable,
    build_variable,
    conjoin,
    disjoin,
    equal,
    logical_not,
    maximum,
    minimum,
)
from isa_sim.numbers import real_to_int
from isa_sim.numbers.operations import substitute_nodes
from isa_sim.numbers.real_to_int import IntegerRounding
from isa_sim.numbers.reals import Real

_MAX_SPLIT_VARIABLES = 4
_MAX_GROUP_SIZE = 16  # each pair of queries in a group produces a lemma
_MAX_COMPARISON_DEPTH = 16  # the number of operations between two roundings that are compared


def abstract_float_arithmetic(condition: Int) -> Int:
    """Replace each query on a non-constant sum, product or quotient in `condition` by a fresh variable.

    A query is a real-to-integer node, such as a rounding. If the program and the claim compute the same
    product, the proof rarely depends on its value. The result over-approximates `condition`, so only
    unsatisfiability carries over.
    """
    cases = [case & conjoin(generate_congruence_lemmas(case)) for case in _split_cases(condition)]
    fresh_variables = {
        node: build_variable(Variable(f"query {node.serial}", (node.hi - node.lo).bit_length())) + node.lo
        for case in cases
        for node in _find_expensive_queries(case)
    }
    return disjoin(substitute_nodes(cases, fresh_variables)) if fresh_variables else condition


def has_float_arithmetic(condition: Int) -> bool:
    """Return whether `condition` has an operation that needs a float adder, multiplier or divider."""
    return bool(_find_expensive_queries(condition))


def _split_cases(condition: Int) -> list[Int]:
    """Specialize `condition` for each assignment to its first few unspecified selector bits.

    An example of such a bit is whether a multiplication is fused with an addition.
    """
    selectors = [node.args[0] for node in sort_topologically([condition]) if node.op == "real_select"]
    flags = [node for node in find_variables(selectors) if node.variable.kind == "open" and node.width == 1]
    assignments = itertools.product([ZERO, ONE], repeat=min(len(flags), _MAX_SPLIT_VARIABLES))
    return [
        substitute_nodes([condition], dict(zip(flags, assignment, strict=False)))[0]
        for assignment in assignments
    ]


def _find_expensive_queries(condition: Int) -> dict[Int, int]:
    """Map each query on expensive arithmetic in `condition` to its nesting depth among such queries."""
    expensive_reals: set[Node] = set()
    depths: dict[Node, int] = {}
    query_depths = {}
    for node in sort_topologically([condition]):
        depths[node] = max((depths[arg] for arg in node.args), default=0)
        has_expensive_argument = any(arg in expensive_reals for arg in node.args)
        if isinstance(node, Real) and (has_expensive_argument or _is_expensive_operation(node)):
            expensive_reals.add(node)
        elif node.op in real_to_int.QUERY_LOWERINGS and has_expensive_argument:
            query_depths[node] = depths[node] = depths[node] + 1
    return query_depths


def _is_expensive_operation(node: Real) -> bool:
    return node.op in ("real_mul", "real_add", "real_div", "approximation") and all(
        not arg.is_constant and arg.bounds.precision > 1 for arg in node.args
    )


def generate_congruence_lemmas(condition: Int) -> Iterator[Int]:
    """Yield lemmas stating that equal queries on equal operands in `condition` have equal results.

    Fresh variables would lose this property. Hash-consing does not supply it: a device and a claim encode
    NaN differently, so they share no node from the second operation on.
    """
    groups, build_equality = defaultdict(list), _EqualityBuilder()
    for node, depth in _find_expensive_queries(condition).items():
        groups[node.op, node.data, depth].append(node)
    for group in groups.values():
        for left, right in itertools.combinations(group[:_MAX_GROUP_SIZE], 2):
            premise = conjoin(starmap(build_equality, zip(left.args, right.args, strict=True)))
            if left.op != "is_nan":  # the result of any other query on a NaN may depend on its sign
                premise &= logical_not(
                    disjoin(real_to_int.is_nan(arg) for arg in left.args if isinstance(arg, Real))
                )
            yield logical_not(premise) | conjoin(
                starmap(equal, zip(_get_defined_parts(left), _get_defined_parts(right), strict=True))
            )


def _get_defined_parts(query: Int) -> list[Int]:
    """Return the defined parts of `query`: for a rounded integer that overflows, the sign and low bits."""
    if query.op != "rounded_integer":
        return [query]
    bound = 1 << query.get_data(IntegerRounding).width
    return [minimum(maximum(query, -bound), bound), query & bound - 1]


class _EqualityBuilder:
    """A memoizing builder of a cheap sufficient condition for two nodes to be equal, or both NaN."""

    def __init__(self) -> None:
        self._cache: dict[tuple[Node, Node], Int] = {}

    def __call__(self, left: Node, right: Node, depth: int = 0) -> Int:
        if (left, right) not in self._cache:
            self._cache[left, right] = ONE if left is right else self._compare_nodes(left, right, depth)
        return self._cache[left, right]

    def _compare_nodes(self, left: Node, right: Node, depth: int) -> Int:
        if isinstance(left, Int) and isinstance(right, Int):
            return equal(left, right)
        is_comparable = (left.op, left.data) == (right.op, right.data) and depth < _MAX_COMPARISON_DEPTH
        if not (isinstance(left, Real) and isinstance(right, Real) and is_comparable):
            return ZERO
        if left.op == "decode":
            return real_to_int.is_identical(left, right)
        orders = [right.args, right.args[::-1]] if left.op in ("real_add", "real_mul") else [right.args]
        return disjoin(
            conjoin(starmap(partial(self, depth=depth + 1), zip(left.args, order, strict=True)))
            for order in orders
        )
