"""Explains each rounding of a step: the exact value, the two adjacent representable values and the result."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

from isa_sim.debugger.graph_summary import ROUNDING_OPS
from isa_sim.debugger.partial_evaluation import PartialEvaluator
from isa_sim.debugger.records import Note
from isa_sim.ir.bit_fields import shift_bits
from isa_sim.ir.graph import Node
from isa_sim.ir.integers import Int, all_ones
from isa_sim.numbers.approximations import Approximation
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.formatting import decode_constant, format_value
from isa_sim.numbers.real_to_int import FloatRounding, IntegerRounding, get_rounding_data
from isa_sim.numbers.reals import Real
from isa_sim.numbers.softfloat import evaluate_constant, get_sign_bit_index

_OPERATOR_SYMBOLS = {"real_add": "+", "real_mul": "*", "real_div": "/"}
_DIRECTED_REASONS = {"zero": "round toward zero", "down": "round down", "up": "round up"}
_TIE_REASONS = {"even": "ties to even", "away": "ties away from zero"}


def find_roundings(
    root: Int, evaluate: PartialEvaluator, has_rounding: Callable[[Node], bool]
) -> Iterator[tuple[int, Int]]:
    """Yield each rounding node in the selected arms of `root`, with the index of a bit that it affects.

    `has_rounding` returns whether a node depends on any rounding, so that `evaluate` is called only for the
    conditions that matter.
    """
    visited: set[tuple[Node, int]] = set()

    def visit_node(
        node: Any, demanded_mask: int, shift: int, bit_index: int | None
    ) -> Iterator[tuple[int, Int]]:
        if (node, demanded_mask) in visited or not (node is root or has_rounding(node)):
            return
        visited.add((node, demanded_mask))
        if node.op in ("select", "real_select") and has_rounding(node):
            selected_arm = node.args[1 if evaluate(node.args[0]).lo else 2]
            yield from visit_node(selected_arm, demanded_mask, shift, bit_index)
        elif node.op == "annotated":
            yield from visit_node(node.args[0], demanded_mask, shift, bit_index)
        elif node.op == "fields" and bit_index is None:
            for source, (field_shift, mask) in zip(node.args, node.field_layout.fields, strict=True):
                if mask & demanded_mask:
                    source_mask = shift_bits(mask & demanded_mask, -field_shift)
                    yield from visit_node(source, source_mask, shift + field_shift, None)
        elif node.op != "from_lane":
            if bit_index is None:
                bit_index = (demanded_mask & -demanded_mask).bit_length() - 1 + shift
            for argument in node.args:
                yield from visit_node(argument, -1, 0, bit_index)
            if node.op in ROUNDING_OPS and (node, 0) not in visited:
                visited.add((node, 0))
                yield bit_index, node

    return visit_node(root, -1, 0, None)


def _format_formula(real: Real, evaluate: PartialEvaluator, parent_op: str = "") -> str:
    """Format `real` with the values of its operands, in parentheses if `parent_op` requires them."""
    if real.op == "real_select":
        return _format_formula(real.args[1 if evaluate(real.args[0]).lo else 2], evaluate, parent_op)
    if isinstance(real.data, Approximation):
        prefix = "approximate " if real.data.evaluate else ""
        return f"{prefix}{real.data.function}({_format_formula(real.args[0], evaluate)})"
    if real.op not in _OPERATOR_SYMBOLS:
        return format_value(evaluate_constant(evaluate(real)))

    def compute_sort_key(operand: Real) -> tuple[bool, bool, bool, Fraction | float]:
        """Rank `operand`: products first, subtracted terms last, and otherwise by decreasing magnitude.

        The IR does not preserve the source order of commutative operands.
        """
        value = evaluate_constant(evaluate(operand))
        is_sum = real.op == "real_add"
        return (
            operand.op == "negate",
            operand.op != "real_mul",
            is_sum and value < 0,
            -max(value, -value) if value == value else 0,
        )

    operands = real.args if real.op == "real_div" else sorted(real.args, key=compute_sort_key)
    left, right = (_format_formula(operand, evaluate, real.op) for operand in operands)
    is_subtraction = real.op == "real_add" and right.startswith("-")
    text = f"{left} - {right[1:]}" if is_subtraction else f"{left} {_OPERATOR_SYMBOLS[real.op]} {right}"
    return (
        f"({text})"
        if parent_op == "real_div" or (real.op == "real_add" and parent_op == "real_mul")
        else text
    )


def _compute_ulp(magnitude: Fraction, fmt: FloatFormat | None) -> Fraction:
    """Return the distance between the values of `fmt` around `magnitude`, or 1 if `fmt` is None."""
    if fmt is None or not magnitude:
        return Fraction(1)
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    exponent -= Fraction(2) ** exponent > magnitude
    return Fraction(2) ** max(exponent - fmt.mantissa_bits, fmt.min_ulp_exponent)


def _evaluate_rounding(node: Int, evaluate: PartialEvaluator) -> Fraction | float | None:
    """Return the result of the rounding `node`, or None if it overflows."""
    result = evaluate(node).lo
    if node.op == "rounded_integer":
        return Fraction(result) if abs(result) < 1 << node.get_data(IntegerRounding).width else None
    fmt = node.get_data(FloatRounding).format
    magnitude_bits = result & all_ones(get_sign_bit_index(fmt))
    if magnitude_bits > fmt.max_magnitude:
        return None
    magnitude = decode_constant(fmt, magnitude_bits << fmt.padding)
    return -magnitude if result >> get_sign_bit_index(fmt) else magnitude


def build_rounding_note(node: Int, evaluate: PartialEvaluator, label: str) -> Note:
    """Return the note that explains the rounding `node`, whose result is named `label`."""
    exact = evaluate_constant(evaluate(node.args[0]))
    formula, exact_text = _format_formula(node.args[0], evaluate), format_value(exact)
    prefix = f"{label}: {exact_text}" if formula == exact_text else f"{label}: {formula} = {exact_text}"
    rounding = get_rounding_data(node)
    fmt, direction = rounding.format if isinstance(rounding, FloatRounding) else None, rounding.direction
    format_name = fmt.name if fmt else "an integer"
    details: dict[str, Any] = {
        "element": label,
        "formula": formula,
        "exact": exact_text,
        "result_format": format_name,
        "direction": direction,
    }
    if isinstance(exact, float):
        return Note("rounding", f"{prefix}, which needs no rounding", details | {"rounded": exact_text})
    rounded, ulp = _evaluate_rounding(node, evaluate), _compute_ulp(abs(exact), fmt)
    if rounded is None:
        limit = "the integer range"
        if fmt:
            maximum = decode_constant(fmt, fmt.max_magnitude << fmt.padding)
            limit = f"the maximum {format_name}, {format_value(maximum)}"
        return Note("rounding", f"{prefix} exceeds {limit}", details | {"rounded": None})
    details |= {"rounded": format_value(rounded)}
    lower = math.floor(exact / ulp) * ulp
    fraction = (exact - lower) / ulp
    if rounded == exact:
        return Note("rounding", f"{prefix}, exact {'in' if fmt else 'as'} {format_name}", details)
    if fmt and not fmt.subnormals and abs(exact) < decode_constant(fmt, 0):
        minimum_text = format_value(decode_constant(fmt, 0))
        return Note("rounding", f"{prefix} is below the minimum {format_name}, {minimum_text}", details)
    if direction == "stochastic":
        remainder_text = format_value(fraction if exact > 0 else 1 - fraction)
        random_text = format_value(Fraction(evaluate(node.args[1]).lo, 1 << rounding.random_bits))
        comparison = ">=" if (rounded > exact) == (exact > 0) else "<"
        reason = f"remainder {remainder_text} + random {random_text} {comparison} 1 ulp"
    else:
        reason = _DIRECTED_REASONS.get(direction) or (
            _TIE_REASONS[direction] if 2 * fraction == 1 else "round to nearest"
        )
    details |= {"lower": format_value(lower), "upper": format_value(lower + ulp), "fraction": float(fraction)}
    interval = f"between {details['lower']} and {details['upper']}"
    text = f"{prefix} rounds to {details['rounded']}\n{interval}: {reason}"
    return Note("rounding", text, details | {"reason": reason})
