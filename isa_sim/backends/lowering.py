"""Lowers unbounded integers to 32-bit words. A value has as many limbs as its range needs, lowest first."""

from collections.abc import Callable, Iterable

from isa_sim.backends import host_cpu
from isa_sim.backends.word_ir import WORD_MASK, Word, WordBuilder, WordOp
from isa_sim.ir.bit_fields import shift_bits
from isa_sim.ir.graph import sort_topologically
from isa_sim.ir.integers import Int, compute_range_width
from isa_sim.ir.lane_masks import find_reduced_value
from isa_sim.numbers import hostfloat
from isa_sim.numbers.formats import F32
from isa_sim.numbers.hostfloat import HostFloats
from isa_sim.numbers.lowering import lower_reals

Limbs = list[Word]


def count_limbs(width: int) -> int:
    return (width + 31) // 32


class Lowering:
    """Adds the word operations for IR nodes to `builder`. `bind_variable` returns the limbs of a variable.

    Each IR operation has a method `_lower_<op>`, which takes the node, its limb count and its operands.
    """

    def __init__(
        self, builder: WordBuilder, bind_variable: Callable[[Int], Limbs], floats: HostFloats | None = None
    ) -> None:
        self.builder, self._bind_variable = builder, bind_variable
        self._floats = floats or host_cpu.get_host_floats()
        self._limbs: dict[Int, Limbs] = {}

    def lower_roots(self, roots: Iterable[Int]) -> list[Int]:
        """Lower `roots`, and return their integer-only equivalents, which `get_limbs` accepts."""
        roots = lower_reals(roots, self._floats)
        for node in sort_topologically(roots, self._limbs):
            count = count_limbs(node.width)
            if node.op in hostfloat.HOST_OPERATIONS:
                self._limbs[node] = [self.builder(node.op, *(self.get_limbs(arg, 1)[0] for arg in node.args))]
            else:
                self._limbs[node] = getattr(self, f"_lower_{node.op}")(node, count, *node.args)[:count]
        return roots

    def get_limbs(self, node: Int, count: int) -> Limbs:
        """Return the two's complement value of `node`, truncated or extended to `count` limbs."""
        limbs = self._limbs[node]
        return (
            limbs[:count]
            if count <= len(limbs)
            else limbs + [self._build_sign_limb(node)] * (count - len(limbs))
        )

    def _build_sign_limb(self, node: Int) -> Word:
        if node.lo >= 0 or node.hi < 0:
            return self.builder.add_constant(-(node.hi < 0))
        return self.builder("sar", self._limbs[node][-1], self.builder.add_constant(31))

    def _lower_const(self, node: Int, count: int) -> Limbs:
        return [self.builder.add_constant(node.lo >> 32 * index) for index in range(count)]

    def _lower_var(self, node: Int, count: int) -> Limbs:
        return self._bind_variable(node)

    def _lower_lane(self, node: Int, count: int, *_: Int) -> Limbs:
        return [
            self.builder("and", self.builder.add_leaf("row"), self.builder.add_constant(node.wave_size - 1))
        ]

    def _lower_from_lane(self, node: Int, count: int, value: Int, lane: Int) -> Limbs:
        return [
            self.builder.intern_op(WordOp("from_lane", (limb, *self.get_limbs(lane, 1)), (node.wave_size,)))
            for limb in self.get_limbs(value, count)
        ]

    def _lower_load(self, node: Int, count: int, *args: Int) -> Limbs:
        *lane_distance, offset = (self.get_limbs(arg, 1)[0] for arg in args)
        chunks = [(start, min(4, node.byte_count - start)) for start in range(0, node.byte_count, 4)]
        if not lane_distance:
            return [self.builder.intern_op(WordOp("load", (offset,), chunk)) for chunk in chunks]
        return [
            self.builder.intern_op(WordOp("load_other_row", (offset, *lane_distance), (start << 3 | size,)))
            for start, size in chunks
        ]

    def _lower_lookup(self, node: Int, count: int, index: Int) -> Limbs:
        # Inactive lanes hold arbitrary words, which can be outside the range of `index`.
        table, builder = node.get_data(tuple), self.builder
        safe_index = builder("umin", *self.get_limbs(index, 1), builder.add_constant(len(table) - 1))
        return [builder.intern_op(WordOp("lookup", (safe_index,), table))]

    def _lower_fields(self, node: Int, count: int, *sources: Int) -> Limbs:
        layout, xor_mask = node.field_layout
        result = [self.builder.zero] * count
        for source, (distance, mask) in zip(sources, layout, strict=True):
            low_bit = (mask & -mask).bit_length() - 1
            for index in range(low_bit // 32, min(count, count_limbs(mask.bit_length()))):
                if limb_mask := mask >> 32 * index & WORD_MASK:
                    result[index] = self.builder(
                        "or", result[index], self._extract_word(source, 32 * index - distance, limb_mask)
                    )
        return [
            self.builder("xor", limb, self.builder.add_constant(xor_mask >> 32 * index))
            for index, limb in enumerate(result)
        ]

    def _extract_word(self, source: Int, low_bit: int, mask: int) -> Word:
        """Return the 32 bits of `source` that start at `low_bit`, ANDed with `mask`."""
        word, possible_bits = self.builder.zero, 0
        for index in {low_bit // 32, (low_bit + 31) // 32}:
            distance = 32 * index - low_bit
            limb_bits = (
                shift_bits(source.possible_bits >> 32 * index & WORD_MASK, distance) & WORD_MASK
                if index >= 0
                else 0
            )
            if limb_bits & mask:
                limb = self.get_limbs(source, index + 1)[index]
                word = self.builder(
                    "or",
                    word,
                    self.builder(
                        "shl" if distance >= 0 else "shr", limb, self.builder.add_constant(abs(distance))
                    ),
                )
                possible_bits |= limb_bits
        return self.builder("and", word, self.builder.add_constant(mask)) if possible_bits & ~mask else word

    def _lower_bitwise(self, node: Int, count: int, a: Int, b: Int) -> Limbs:
        return [
            self.builder(node.op, x, y)
            for x, y in zip(self.get_limbs(a, count), self.get_limbs(b, count), strict=True)
        ]

    _lower_and = _lower_or = _lower_xor = _lower_bitwise

    def _add_limbs(self, a: Limbs, b: Limbs, op: str = "add") -> Limbs:
        """Return `a + b`, or `a - b` if `op` is "sub", with carry propagation between the limbs."""
        builder, carry, result = self.builder, self.builder.zero, []
        for x, y in zip(a, b, strict=True):
            partial_sum = builder(op, x, y)
            result.append(builder(op, partial_sum, carry))
            if len(result) < len(a) and op == "add":
                carry = builder("or", builder("ult", partial_sum, y), builder("ult", result[-1], carry))
            elif len(result) < len(a):
                carry = builder("or", builder("ult", x, y), builder("ult", partial_sum, carry))
        return result

    def _lower_add(self, node: Int, count: int, a: Int, b: Int) -> Limbs:
        return self._add_limbs(self.get_limbs(a, count), self.get_limbs(b, count), node.op)

    _lower_sub = _lower_add

    def _lower_mul(self, node: Int, count: int, a: Int, b: Int) -> Limbs:
        x, product = self.get_limbs(a, count), [self.builder.zero] * count
        for index, y in enumerate(self.get_limbs(b, count)):
            for op, start in (("mul", index), ("mulhi", index + 1)) if y != self.builder.zero else ():
                product[start:] = self._add_limbs(
                    product[start:], [self.builder(op, limb, y) for limb in x[: count - start]]
                )
        return product

    def _lower_div(self, node: Int, count: int, a: Int, b: Int) -> Limbs:
        builder = self.builder
        if max(a.width, b.width) <= 32:
            return [builder("udiv", *self.get_limbs(a, 1), *self.get_limbs(b, 1))]
        divisor = self.get_limbs(b, count_limbs(b.width + 1))
        remainder, quotient = [builder.zero] * len(divisor), [builder.zero] * count_limbs(a.width)
        for bit in reversed(range(a.width)):
            remainder = self._add_limbs(remainder, remainder)
            remainder[0] = builder("or", remainder[0], self._extract_word(a, bit, 1))
            is_less = self._build_less_than(remainder, divisor, is_signed=False)
            remainder = self._select_limbs(is_less, remainder, self._add_limbs(remainder, divisor, "sub"))
            quotient[bit // 32] = builder(
                "or",
                quotient[bit // 32],
                builder("select", is_less, builder.zero, builder.add_constant(1 << bit % 32)),
            )
        return quotient

    def _select_limbs(self, condition: Word, a: Limbs, b: Limbs) -> Limbs:
        return [self.builder("select", condition, x, y) for x, y in zip(a, b, strict=True)]

    def _lower_select(self, node: Int, count: int, condition: Int, a: Int, b: Int) -> Limbs:
        return self._select_limbs(
            self._limbs[condition][0], self.get_limbs(a, count), self.get_limbs(b, count)
        )

    def _shift_limbs(self, limbs: Limbs, fill: Word, amount: Int, shift_op: str, opposite_op: str) -> Limbs:
        """Shift `limbs` toward index 0 by `amount` bits, and shift in `fill`.

        The high bits of `amount` move whole limbs. Its low five bits then shift each limb with `shift_op`,
        and `opposite_op` brings in the bits of the next limb.
        """
        builder, (amount_word,) = self.builder, self.get_limbs(amount, 1)
        for bit in range(5, amount.width):
            shifted = (limbs + [fill] * min(1 << bit - 5, len(limbs)))[-len(limbs) :]
            if amount.is_const:
                limbs = shifted if amount.lo >> bit & 1 else limbs
            else:
                limbs = self._select_limbs(
                    builder("and", amount_word, builder.add_constant(1 << bit)), shifted, limbs
                )
        bit_amount = builder("and", amount_word, builder.add_constant(31))
        opposite_amount = builder("sub", builder.add_constant(32), bit_amount)
        return [
            builder("or", builder(shift_op, x, bit_amount), builder(opposite_op, y, opposite_amount))
            for x, y in zip(limbs, [*limbs[1:], fill], strict=True)
        ]

    def _lower_shl(self, node: Int, count: int, a: Int, amount: Int) -> Limbs:
        if count == 1:
            return [self.builder("shl", *self.get_limbs(a, 1), *self.get_limbs(amount, 1))]
        low = self.builder("shl", *self.get_limbs(a, 1), *self.get_limbs(amount, 1))
        return [
            low,
            *self._shift_limbs(self.get_limbs(a, count)[::-1], self.builder.zero, amount, "shl", "shr")[
                -2::-1
            ],
        ]

    def _lower_shr(self, node: Int, count: int, a: Int, amount: Int) -> Limbs:
        if a.width <= 32:
            return [
                self.builder("shr" if a.lo >= 0 else "sar", *self.get_limbs(a, 1), *self.get_limbs(amount, 1))
            ]
        return self._shift_limbs(self._limbs[a], self._build_sign_limb(a), amount, "shr", "shl")

    def _lower_signed(self, node: Int, count: int, encoding: Int) -> Limbs:
        *low_limbs, top_limb = self.get_limbs(encoding, count)
        unused_bit_count = self.builder.add_constant(-node.source_width % 32)
        return [
            *low_limbs,
            self.builder("sar", self.builder("shl", top_limb, unused_bit_count), unused_bit_count),
        ]

    def _lower_bit_length(self, node: Int, count: int, a: Int) -> Limbs:
        builder, length = self.builder, self.builder.zero
        # Few CPUs have a vector count-leading-zeros, so use the exponent of an exact conversion to f32.
        if a.width <= F32.precision:
            exponent = builder(
                "shr", builder("from_s32", *self._limbs[a]), builder.add_constant(F32.mantissa_bits)
            )
            return [
                builder("smax", builder("sub", exponent, builder.add_constant(F32.bias - 1)), builder.zero)
            ]
        for index, limb in enumerate(self._limbs[a]):
            limb_length = builder("sub", builder.add_constant(32 * index + 32), builder("clz", limb))
            length = builder("select", limb, limb_length, length) if index else limb_length
        return [length]

    def _extend_operands(self, a: Int, b: Int) -> tuple[Limbs, Limbs, bool]:
        """Return the limbs of `a` and `b` at a common width, and whether they compare as signed."""
        count = count_limbs(compute_range_width(min(a.lo, b.lo), max(a.hi, b.hi)))
        return self.get_limbs(a, count), self.get_limbs(b, count), min(a.lo, b.lo) < 0

    def _build_less_than(self, a: Limbs, b: Limbs, is_signed: bool) -> Word:
        result = self.builder.zero
        for index, (x, y) in enumerate(zip(a, b, strict=True)):
            is_less = self.builder("slt" if is_signed and index == len(a) - 1 else "ult", x, y)
            result = self.builder("select", self.builder("eq", x, y), result, is_less) if index else is_less
        return result

    def _lower_lt(self, node: Int, count: int, a: Int, b: Int) -> Limbs:
        return [self._build_less_than(*self._extend_operands(a, b))]

    def _lower_eq(self, node: Int, count: int, a: Int, b: Int) -> Limbs:
        x, y, _ = self._extend_operands(a, b)
        result = self.builder("eq", x[0], y[0])
        for pair in zip(x[1:], y[1:], strict=True):
            result = self.builder("and", result, self.builder("eq", *pair))
        return [result]

    def _lower_min(self, node: Int, count: int, a: Int, b: Int) -> Limbs:
        x, y, is_signed = self._extend_operands(a, b)
        if len(x) == 1:
            return [self.builder(("s" if is_signed else "u") + node.op, x[0], y[0])]
        return self._select_limbs(
            self._build_less_than(x, y, is_signed), *((x, y) if node.op == "min" else (y, x))
        )

    _lower_max = _lower_min


class ReducingLowering(Lowering):
    """A lowering for the interpreter and the segments of a launch, in which a ballot needs no shuffles."""

    def _lower_from_lane(self, node: Int, count: int, value: Int, lane: Int) -> Limbs:
        if (operand := find_reduced_value(node)) is None:
            return super()._lower_from_lane(node, count, value, lane)
        return [
            self.builder.intern_op(WordOp("reduce_or", (limb,), (node.wave_size,)))
            for limb in self.get_limbs(operand, count)
        ]
