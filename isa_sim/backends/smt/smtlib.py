"""Translates the IR to SMT-LIB. Each integer becomes a bit-vector as wide as its range."""

from collections.abc import Sequence
from itertools import batched

from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import Int, all_ones, compute_range_width
from isa_sim.numbers.lowering import lower_reals
from isa_sim.support.deadline import poll_deadline

_MODULAR_OPERATORS = {
    "add": "bvadd",
    "sub": "bvsub",
    "mul": "bvmul",
    "and": "bvand",
    "or": "bvor",
    "xor": "bvxor",
}


def _format_bits(node: Int, low_bit: int, width: int) -> str:
    """Return a term for `width` bits of `node` from `low_bit`, with sign or zero extension as needed."""
    if node.is_const:
        return f"(_ bv{node.lo >> low_bit & all_ones(width)} {width})"
    term, extension_bits = f"n{node.serial}", low_bit + width - node.width
    if extension_bits > 0:
        term = f"((_ {'zero' if node.lo >= 0 else 'sign'}_extend {extension_bits}) {term})"
    return (
        term
        if low_bit == 0 and extension_bits >= 0
        else f"((_ extract {low_bit + width - 1} {low_bit}) {term})"
    )


def _format_fields(node: Int) -> str:
    layout, xor_mask = node.field_layout
    runs = []
    for source, (distance, mask) in zip(node.args, layout, strict=True):
        while mask:
            low_bit = (mask & -mask).bit_length() - 1
            length = (~(mask >> low_bit) & (mask >> low_bit) + 1).bit_length() - 1
            runs.append((low_bit, length, _format_bits(source, low_bit - distance, length)))
            mask &= ~(all_ones(length) << low_bit)
    parts, next_bit = [], 0
    for low_bit, length, term in [
        *sorted(runs),
        (max(node.width, *(low_bit + length for low_bit, length, _ in runs)) + 1, 0, ""),
    ]:
        parts += [f"(_ bv0 {low_bit - next_bit})"] * (low_bit > next_bit) + [term] * (length > 0)
        next_bit = low_bit + length
    word = f"((_ extract {node.width - 1} 0) (concat {' '.join(reversed(parts))}))"
    return f"(bvxor {word} (_ bv{xor_mask & all_ones(node.width)} {node.width}))" if xor_mask else word


def _format_term(node: Int) -> str:
    poll_deadline(node.serial)

    def format_operands(width: int, args: Sequence[Int] = node.args) -> str:
        return " ".join(_format_bits(arg, 0, width) for arg in args)

    def truncate_term(term: str) -> str:
        return f"((_ extract {node.width - 1} 0) {term})"

    if node.op in _MODULAR_OPERATORS:
        return f"({_MODULAR_OPERATORS[node.op]} {format_operands(node.width)})"
    lower_bound = min(value.lo for value in (node, *node.args))
    common_width = compute_range_width(lower_bound, max(value.hi for value in (node, *node.args)))
    is_less = f"({'bvult' if lower_bound >= 0 else 'bvslt'} {format_operands(common_width)})"
    match node.op:
        case "fields":
            return _format_fields(node)
        case "select":
            condition = format_operands(1, node.args[:1])
            return f"(ite (= {condition} #b1) {format_operands(node.width, node.args[1:])})"
        case "lt":
            return f"(ite {is_less} #b1 #b0)"
        case "eq":
            return f"(bvcomp {format_operands(common_width)})"
        case "min" | "max":
            arms = node.args if node.op == "min" else node.args[::-1]
            return f"(ite {is_less} {format_operands(node.width, arms)})"
        case "signed":
            return format_operands(node.source_width)
        case "lookup":
            index, entries = node.args[0], node.get_data(tuple)
            terms = [
                f"(_ bv{entry & all_ones(node.width)} {node.width})" for entry in entries[: index.hi + 1]
            ]
            for bit in range(index.width):
                is_set = f"(= {_format_bits(index, bit, 1)} #b1)"
                terms = [f"(ite {is_set} {pair[-1]} {pair[0]})" for pair in batched(terms, 2)]
            return terms[0]
        case "bit_length":
            term = f"(_ bv0 {node.width})"
            for bit in range(node.args[0].width):
                term = (
                    f"(ite (= {_format_bits(node.args[0], bit, 1)} #b1) (_ bv{bit + 1} {node.width}) {term})"
                )
            return term
        case _:
            right_shift = "bvlshr" if lower_bound >= 0 else "bvashr"
            name = {"shl": "bvshl", "shr": right_shift, "div": "bvudiv"}[node.op]
            return truncate_term(f"({name} {format_operands(common_width)})")


def to_smtlib(roots: Sequence[Int]) -> tuple[str, list[str], list[Int]]:
    """Return the SMT-LIB declarations for `roots`, a Boolean term for each root, and the free variables."""
    roots = lower_reals(roots)
    nodes = sort_topologically(roots)
    variables = [node for node in nodes if node.op == "var"]
    lines = [f"(declare-const n{node.serial} (_ BitVec {node.width}))" for node in variables]
    lines += [
        f"(define-const n{node.serial} (_ BitVec {node.width}) {_format_term(node)})"
        for node in nodes
        if node.args
    ]
    return "\n".join(lines), [f"(= {_format_bits(root, 0, 1)} #b1)" for root in roots], variables
