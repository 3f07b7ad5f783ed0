"""A canonical form of float computations, with which a body recognizes a sequence of instructions.

Every rewrite preserves the value. So two computations with one canonical form are equal, whichever
instructions, registers and modifiers they came from.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from isa_sim.ir.graph import Node
from isa_sim.ir.integers import (
    ONE,
    ZERO,
    Int,
    Variable,
    annotate_value,
    build_constant,
    build_variable,
    logical_not,
    select,
)
from isa_sim.ir.unspecified_functions import build_application
from isa_sim.numbers import reals
from isa_sim.numbers.formats import F32, FLOAT_FORMATS
from isa_sim.numbers.operations import rebuild_node
from isa_sim.numbers.reals import Real

_MAX_SELECTION_DEPTH = 4
_NAN_INSENSITIVE_OPS = ("real_add", "real_mul", "real_div", "real_lt")  # they ignore a NaN's sign and payload


def _iter_implied_values(condition: Int) -> Iterator[tuple[Int, Int]]:
    """Yield truth values with the constant that each has if `condition` is true."""
    stack, visited = [(condition, ONE)], set[Int]()
    while stack:
        node, value = stack.pop()
        if node.possible_bits != 1 or node.is_const or node in visited:
            continue
        visited.add(node)
        yield node, value
        stack.append((logical_not(node), logical_not(value)))
        if node.op == ("and" if value is ONE else "or"):
            stack += [(arg, value) for arg in node.args]


def _is_widening(node: Node) -> bool:
    """Return whether `node` is an f32 encoding that is annotated with the value that it was widened from."""
    return node.op == "annotated" and node.data is None and isinstance(node.args[1], Real)


def _canonicalize_operand(value: Real) -> Real:
    """Return a real that equals `value` except for the bits of a NaN, with any negation outermost."""
    if value.op == "negate":
        return reals.negate(_canonicalize_operand(value.args[0]))
    if value.op == "with_sign":
        return reals.replace_sign(_canonicalize_operand(value.args[0]), value.args[1])
    if value.op == "real_mul":
        for factor, other in (value.args, value.args[::-1]):
            if factor.op == "negate":
                return reals.negate(_canonicalize_operand(reals.multiply(factor.args[0], other)))
    if value.op != "decode" or not value.format.has_infinity or not value.format.signed:
        return value
    fmt, encoding = value.format, value.args[0]
    sign_mask = 1 << fmt.width - 1
    if encoding.op == "fields" and encoding.field_layout.xor_mask & sign_mask:
        return reals.negate(_canonicalize_operand(reals.decode_float(fmt, encoding ^ sign_mask)))
    if _is_widening(encoding) and fmt == F32:
        return _canonicalize_operand(encoding.args[1])
    if fmt == F32 and not encoding.possible_bits & 0xFFFF:
        return reals.decode_float(FLOAT_FORMATS["bf16"], encoding >> 16)
    return reals.decode_float(fmt, _replace_nans(encoding, build_constant(fmt.nan_encoding or 0)))


def _replace_nans(encoding: Int, quiet_nan: Int, depth: int = _MAX_SELECTION_DEPTH) -> Int:
    """Return `encoding` with `quiet_nan` in place of each arm of its selections that is a quiet NaN."""
    if encoding.op != "select" or not depth:
        return quiet_nan if encoding & quiet_nan is quiet_nan else encoding
    return select(encoding.args[0], *(_replace_nans(arm, quiet_nan, depth - 1) for arm in encoding.args[1:]))


class Canonicalizer:
    """Compares values in a lane in which all `premises` are true. It visits each node only once."""

    def __init__(self, *premises: Int) -> None:
        self._facts: dict[Node, Int] = {}  # the constant value of canonical conditions
        self._nodes: dict[Node, Any] = {}
        for premise in premises:
            self._facts |= _iter_implied_values(self._canonicalize_node(premise))

    def are_identical(self, left: Real, right: Real, premises: Sequence[Int] = ()) -> bool:
        """Return True only if `left` and `right` are equal or both NaN wherever all `premises` are true."""
        left, right = (_canonicalize_operand(self._canonicalize_node(value)) for value in (left, right))
        if left is right or not premises:
            return left is right
        return Canonicalizer(*[self._canonicalize_node(item) for item in premises]).are_identical(left, right)

    def list_arms(self, value: Int) -> list[Int]:
        """Return the arms of the first selection in `value` that the premises do not decide, if any."""
        while value.op == "select" and (condition := self._canonicalize_node(value.args[0])).is_const:
            value = value.args[1 if condition.lo else 2]
        return list(value.args[1:]) if value.op == "select" else []

    def _get_canonical_node(self, node: Node) -> Any:
        result = self._nodes.get(node)
        return result if result is None else self._facts.get(result, result)

    def _canonicalize_node[N: Node](self, root: N) -> N:
        nodes, stack = self._nodes, list[Node]([root])
        while stack:
            if (node := stack[-1]) in nodes:
                stack.pop()
                continue
            args = self._list_needed_arguments(node)
            if missing_args := [arg for arg in args if arg not in nodes]:
                stack += missing_args
            else:
                nodes[node] = _rebuild_canonically(node, list(map(self._get_canonical_node, args)))
        return self._get_canonical_node(root)  # type: ignore[no-any-return]

    def _list_needed_arguments(self, node: Node) -> Sequence[Node]:
        """Return the arguments of `node`, without an arm that is not selected."""
        if node.op == "from_lane":  # the other lane may be inactive
            return ()
        if node.op == "annotated" and not _is_widening(node):
            return node.args[:1]
        if node.op != "select":
            return node.args
        if (condition := self._get_canonical_node(node.args[0])) is None:
            return node.args[:1]
        return node.args[1:2] if condition is ONE else node.args[2:] if condition is ZERO else node.args


def _rebuild_canonically(node: Node, args: list[Any]) -> Node:
    """Return the canonical form of `node`, from those of the `args` that it needs."""
    if not args:
        return node
    if node.op in ("select", "annotated") and len(args) == 1:
        return args[0]  # type: ignore[no-any-return]
    if node.op == "annotated":
        return args[0] if args[0].is_const else annotate_value(*args)
    if node.op == "application":  # the function and the operand determine the result
        function = node.get_data(str)
        return build_application(build_variable(Variable(function, args[0].width)), args[1], function)
    if node.op in _NAN_INSENSITIVE_OPS:
        args = [_canonicalize_operand(arg) for arg in args]
    return rebuild_node(node, args)
