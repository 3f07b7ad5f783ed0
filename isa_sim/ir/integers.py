"""The IR's primitives: unbounded integers, each annotated with its value range.

The operations have the semantics of Python's operators. A truth value is an integer that is 0 or 1.
Constructors fold constants and simplify, so a graph without variables is a constant.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Literal, NamedTuple

from isa_sim.ir.bit_fields import BitFields, ShiftedSource, combine_fields, shift_bits
from isa_sim.ir.graph import Node, find_node, intern_node, order_operands
from isa_sim.support import limits


@dataclass(frozen=True)
class Variable:
    """The data of a `var` node: an unknown integer from 0 to 2**width - 1.

    Subclasses record what a variable represents, such as a register. Equal instances denote the same node.
    """

    name: str
    width: int
    kind: Literal["input", "open", "internal"] = "internal"  # "open" is an unspecified value
    default: int = 0  # the value that `run` uses for an unspecified variable
    uniform: bool = False  # equal in all lanes of a wave


class FieldLayout(NamedTuple):
    """The data of a `fields` node: a `BitFields` value whose sources are the node's arguments."""

    fields: tuple[tuple[int, int], ...]  # the shift distance and the mask of each argument
    xor_mask: int


class Int(Node):
    """An integer-valued node whose value is in the inclusive range `lo..hi`."""

    __slots__ = ("hi", "is_const", "lo", "possible_bits")

    def __init__(self, lo: int, hi: int, possible_bits: int, is_const: bool = False) -> None:
        self.lo, self.hi, self.is_const = lo, hi, is_const
        self.possible_bits = possible_bits  # the bits that can be 1; -1 if the value can be negative

    @property
    def width(self) -> int:
        """The number of bits that the value needs, including a sign bit if it can be negative."""
        return compute_range_width(self.lo, self.hi)

    @property
    def variable(self) -> Variable:
        """The data of a `var` node."""
        assert isinstance(self.data, Variable), self
        return self.data

    @property
    def field_layout(self) -> FieldLayout:
        """The data of a `fields` node."""
        assert isinstance(self.data, FieldLayout), self
        return self.data

    @property
    def source_width(self) -> int:
        """The data of a `signed` node: the number of bits that it sign-extends."""
        return self.get_data(int)

    @property
    def byte_count(self) -> int:
        """The data of a `load` node."""
        return self.get_data(int)

    @property
    def wave_size(self) -> int:
        """The data of a `lane` or `from_lane` node."""
        return self.get_data(int)

    def __add__(self, other: Int | int) -> Int:
        return add(self, to_int_node(other))

    def __sub__(self, other: Int | int) -> Int:
        return sub(self, to_int_node(other))

    def __rsub__(self, other: int) -> Int:
        return sub(build_constant(other), self)

    def __mul__(self, other: Int | int) -> Int:
        return mul(self, to_int_node(other))

    def __neg__(self) -> Int:
        return sub(ZERO, self)

    def __and__(self, other: Int | int) -> Int:
        return build_bitwise("and", self, to_int_node(other))

    def __or__(self, other: Int | int) -> Int:
        return build_bitwise("or", self, to_int_node(other))

    def __xor__(self, other: Int | int) -> Int:
        return build_bitwise("xor", self, to_int_node(other))

    def __lshift__(self, other: Int | int) -> Int:
        return shl(self, to_int_node(other))

    def __rlshift__(self, other: int) -> Int:
        return shl(build_constant(other), self)

    def __rshift__(self, other: Int | int) -> Int:
        return shr(self, to_int_node(other))

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__


def compute_range_width(lo: int, hi: int) -> int:
    """Return the number of bits that the range `lo..hi` needs, including a sign bit if `lo` is negative."""
    return max(1, hi.bit_length()) if lo >= 0 else max((~lo).bit_length(), max(hi, 0).bit_length()) + 1


def all_ones(width: int) -> int:
    """Return the mask of the low `width` bits."""
    return (1 << width) - 1


def check_width(width: int) -> None:
    """Raise `Error` if `width` exceeds `MAX_VALUE_BITS`."""
    limits.check_limit(width, limits.MAX_VALUE_BITS, "bits in an exact value")


@lru_cache(4096)
def build_constant(value: int) -> Int:
    value = int(value)
    check_width(value.bit_length())
    return intern_node(Int(value, value, max(value, -1), True), ("const", (), value), value)


ZERO, ONE = build_constant(0), build_constant(1)


def to_int_node(value: Int | int) -> Int:
    return value if isinstance(value, Int) else build_constant(value)


def build_node(
    op: str, args: tuple[Node, ...], lo: int, hi: int, data: Hashable = None, possible_bits: int = -1
) -> Int:
    """Return an `op` node whose value is in `lo..hi` and has no 1 bit outside `possible_bits`.

    A range that contains a single value is folded to a constant.
    """
    node: Int | None = find_node(key := (op, args, data))
    if node is not None:
        return node
    if possible_bits >= 0:
        lo, hi = lo if lo > 0 else 0, hi if hi < possible_bits else possible_bits
    if lo == hi:
        return build_constant(lo)
    if lo < 0:
        check_width(compute_range_width(lo, hi))
        possible_bits = -1
    elif (width := hi.bit_length()) <= limits.MAX_VALUE_BITS:
        possible_bits &= (1 << width) - 1
    else:
        check_width(width)
    return intern_node(Int(lo, hi, possible_bits), key, hash((lo, hi, possible_bits)))


def build_variable(variable: Variable) -> Int:
    return build_node("var", (), 0, all_ones(variable.width), variable)


def to_fields(value: Int, mask: int = -1) -> BitFields:
    """Return `value & mask` as bit fields. At least one of `value` and `mask` must be non-negative."""
    mask &= value.possible_bits
    if value.op == "const":
        return BitFields({}, value.lo & mask)
    if value.op == "fields":
        fields, xor_mask = value.field_layout
        masks = {
            (source, distance): field_mask
            for source, (distance, field_mask) in zip(value.args, fields, strict=True)
        }
        return BitFields(masks, xor_mask).apply_mask(mask)
    if value.op == "signed" and mask >> value.source_width == 0:
        return to_fields(value.args[0], mask)
    return BitFields({(value, 0): mask} if mask else {}, 0)


def from_fields(fields: BitFields) -> Int:
    """Return the node whose value is `fields`."""
    if len(fields.masks) == 1:
        (((source, distance), mask),) = fields.masks.items()
        return _build_single_field(source, distance, mask, fields.xor_mask)
    sorted_fields = sorted(fields.masks.items(), key=operator.itemgetter(1))
    variable_mask, xor_mask = fields.variable_mask, fields.xor_mask
    lo = hi = xor_mask & ~variable_mask
    for (source, distance), mask in sorted_fields:
        field_lo, field_hi = _compute_field_range(source, distance, mask, xor_mask)
        lo, hi = lo + field_lo, hi + field_hi
    layout = FieldLayout(tuple([(distance, mask) for (_, distance), mask in sorted_fields]), xor_mask)
    sources = tuple([source for (source, _), _ in sorted_fields])
    return build_node("fields", sources, lo, hi, layout, variable_mask | xor_mask)


def _compute_field_range(source: Int, distance: int, mask: int, xor_mask: int) -> tuple[int, int]:
    """Return the range of `(shift_bits(source, distance) ^ xor_mask) & mask`."""
    if not mask & xor_mask and source.lo >= 0 and mask == shift_bits(source.possible_bits, distance):
        return shift_bits(source.lo, distance), shift_bits(source.hi, distance)
    return 0, mask


@lru_cache(1024)
def _describe_single_field(
    distance: int, mask: int, xor_mask: int, *source_range: int
) -> tuple[FieldLayout, int, int]:
    """Return the layout and range of a field of a source with the `lo`, `hi` and bits in `source_range`."""
    lo, hi = _compute_field_range(Int(*source_range), distance, mask, xor_mask)  # type: ignore[arg-type]
    constant_bits = xor_mask & ~mask
    return FieldLayout(((distance, mask),), xor_mask), constant_bits + lo, constant_bits + hi


def _build_single_field(source: Int, distance: int, mask: int, xor_mask: int) -> Int:
    """Return `shift_bits(source, distance) & mask ^ xor_mask`. `source` is not a `fields` node."""
    if not mask:
        return build_constant(xor_mask)
    if mask == source.possible_bits and not distance and not xor_mask:
        return source
    layout, lo, hi = _describe_single_field(
        distance, mask, xor_mask, source.lo, source.hi, source.possible_bits
    )
    return build_node("fields", (source,), lo, hi, layout, mask | xor_mask)


@lru_cache(4096)
def move_bits(value: Int, and_mask: int, distance: int = 0, xor_mask: int = 0) -> Int:
    """Return `shift_bits(value & and_mask, distance) ^ xor_mask`.

    `xor_mask` must be non-negative, and so must at least one of `value` and `and_mask`.
    """
    and_mask &= value.possible_bits
    if and_mask == value.possible_bits and not distance and not xor_mask:
        return value
    if value.is_const:
        return build_constant(shift_bits(value.lo & and_mask, distance) ^ xor_mask)
    if value.op == "fields" and len(value.args) == 1:
        ((inner_distance, mask),), inner_xor_mask = value.field_layout
        xor_mask ^= shift_bits(inner_xor_mask & and_mask, distance)
        mask = shift_bits(mask & and_mask, distance)
        return _build_single_field(value.args[0], inner_distance + distance, mask, xor_mask)
    if value.op in ("fields", "signed"):
        fields = to_fields(value, and_mask)
        masks, inner_xor_mask = fields.shift_by(distance) if distance else fields
        return from_fields(BitFields(masks, inner_xor_mask ^ xor_mask))
    return _build_single_field(value, distance, shift_bits(and_mask, distance), xor_mask)


def build_fields(sources: Sequence[Int], layout: FieldLayout) -> Int:
    """Return the word in which `layout` arranges the bits of `sources`."""
    field_positions, xor_mask = layout
    if len(sources) == 1:
        ((distance, mask),) = field_positions
        return move_bits(sources[0], shift_bits(mask, -distance), distance, xor_mask)
    masks: dict[ShiftedSource, int] = {}
    for source, (distance, mask) in zip(sources, field_positions, strict=True):
        if source.op in ("const", "fields", "signed"):
            fields = to_fields(source, shift_bits(mask, -distance)).shift_by(distance)
            xor_mask ^= fields.xor_mask
            for key, field_mask in fields.masks.items():
                masks[key] = masks.get(key, 0) | field_mask
        elif field_mask := mask & shift_bits(source.possible_bits, distance):
            masks[source, distance] = masks.get((source, distance), 0) | field_mask
    return from_fields(BitFields(masks, xor_mask))


_BITWISE_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}


def _get_first_source(value: Int) -> Node:
    return value.args[0] if value.op == "fields" else value


@lru_cache(4096)
def build_bitwise(op: str, a: Int, b: Int) -> Int:
    """Apply `op`, which is "and", "or" or "xor", to `a` and `b`."""
    a, b = order_operands(a, b)
    if a.is_const:
        return build_constant(_BITWISE_OPERATORS[op](a.lo, b.lo))
    possible_bits = a.possible_bits & b.possible_bits if op == "and" else a.possible_bits | b.possible_bits
    if possible_bits < 0:
        sign_weight = 1 << max(a.width + (a.lo >= 0), b.width + (b.lo >= 0)) - 1
        return build_node(op, (a, b), -sign_weight, sign_weight - 1)
    if b.is_const:
        return move_bits(a, b.lo) if op == "and" else move_bits(a, ~b.lo if op == "or" else -1, 0, b.lo)
    if a.possible_bits == b.possible_bits == 1 and _get_first_source(a) is not _get_first_source(b):
        return build_node(op, (a, b), 0, 1)  # the common case, in which `combine_fields` resolves nothing
    if op != "and" and not a.possible_bits & b.possible_bits:  # a concatenation
        return from_fields(to_fields(a).merge_with(to_fields(b)))
    fields, unresolved_mask = combine_fields(
        _BITWISE_OPERATORS[op], to_fields(a, possible_bits), to_fields(b, possible_bits)
    )
    if unresolved_mask:
        node = build_node(op, (a, b), 0, possible_bits, possible_bits=possible_bits)
        fields = fields.merge_with(to_fields(node, unresolved_mask))
    return from_fields(fields)


def _split_at_lane_bits(value: Int) -> tuple[Int, Int, int] | None:
    """Split `value` if it is a pointer to a per-lane buffer, or one word of such a pointer.

    Return the bits from the lane index upward, the bits below it, and the bit index of the split.
    """
    if value.op == "fields" and value.has_lanes:
        for source, (distance, _) in zip(value.args, value.field_layout.fields, strict=True):
            if is_pointer_lane(source) and distance > 0:
                return value >> distance, value & all_ones(distance), distance
    return None


def _strip_common_lane_bits(a: Int, b: Int) -> tuple[Int, Int]:
    """Remove the high pointer bits that `a` and `b` have in common. This preserves `a - b`."""
    if a.has_lanes and (left := _split_at_lane_bits(a)) and (right := _split_at_lane_bits(b)):
        return (left[1], right[1]) if left[0] is right[0] and left[2] == right[2] else (a, b)
    return a, b


def add(a: Int, b: Int) -> Int:
    if a.is_const and b.is_const:
        return build_constant(a.lo + b.lo)
    a, b = order_operands(a, b)
    if b is ZERO:
        return a
    if b.is_const and a.op == "add" and a.args[1].is_const:
        return add(a.args[0], build_constant(a.args[1].lo + b.lo))
    if a.possible_bits & b.possible_bits == 0 and a.lo >= 0 and b.lo >= 0:
        return a | b
    if (
        b.is_const
        and b.lo > 0
        and a.op == "fields"
        and a.hi >> 32
        and (low_word := a & all_ones(32)).is_const
    ):
        total = (
            low_word.lo + b.lo
        )  # compilers add in 64 bits with an undefined high word, and use the low one
        return (a >> 32) + (total >> 32) << 32 | total & all_ones(32)
    for pointer, offset in ((a, b), (b, a)):
        if parts := _split_at_lane_bits(pointer):
            high, low, shift = parts
            carry = (low.lo + offset.lo) >> shift
            if carry == (low.hi + offset.hi) >> shift and carry >= 0 and not carry & high.possible_bits:
                return (high | carry) << shift | (low + offset) & all_ones(shift)
    return build_node("add", (a, b), a.lo + b.lo, a.hi + b.hi)


def sub(a: Int, b: Int) -> Int:
    if b.is_const:
        return add(a, build_constant(-b.lo))
    stripped_operands = _strip_common_lane_bits(a, b)
    if stripped_operands[0] is not a:
        return sub(*stripped_operands)
    return ZERO if a is b else build_node("sub", (a, b), a.lo - b.hi, a.hi - b.lo)


def mul(a: Int, b: Int) -> Int:
    a, b = order_operands(a, b)
    if b.is_const and b.lo > 0 and b.lo.bit_count() == 1:
        return a << b.lo.bit_length() - 1
    extrema = [x * y for x in (a.lo, a.hi) for y in (b.lo, b.hi)]
    return build_node("mul", (a, b), min(extrema), max(extrema))


def divide_unsigned(a: Int, b: Int) -> Int:
    """Return `max(a, 0) // max(b, 1)`."""
    a, b = maximum(a, 0), maximum(b, 1)
    if b.is_const and b.lo.bit_count() == 1:
        return a >> b.lo.bit_length() - 1
    return build_node("div", (a, b), a.lo // b.hi, a.hi // b.lo)


def shl(a: Int, count: Int) -> Int:
    """Return `a << max(count, 0)`."""
    count = maximum(count, 0)
    if count is ZERO or a is ZERO:
        return a
    check_width(count.hi)
    if count.is_const and a.lo >= 0:
        return move_bits(a, -1, count.lo)
    extrema = [x << y for x in (a.lo, a.hi) for y in (count.lo, count.hi)]
    return build_node("shl", (a, count), min(extrema), max(extrema))


@lru_cache(4096)
def shr(a: Int, count: Int) -> Int:
    """Return `a >> max(count, 0)`."""
    count = maximum(count, 0)
    if count is ZERO:
        return a
    if count.hi > limits.MAX_VALUE_BITS:
        count = minimum(count, a.width)
    if count.is_const and a.lo >= 0:
        return move_bits(a, -1, -count.lo)
    extrema = [x >> y for x in (a.lo, a.hi) for y in (count.lo, count.hi)]
    return build_node("shr", (a, count), min(extrema), max(extrema))


def sign_extend(value: Int, width: int) -> Int:
    """Interpret the low `width` bits of `value` as a two's complement integer."""
    sign_weight = 1 << width - 1
    if -sign_weight <= value.lo and value.hi < sign_weight:
        return value
    low_bits = value & all_ones(width)
    if low_bits.hi < sign_weight:
        return low_bits
    if low_bits.lo >= sign_weight:
        return low_bits - 2 * sign_weight
    return build_node("signed", (low_bits,), -sign_weight, sign_weight - 1, width)


def bit_length(value: Int) -> Int:
    """Return `max(value, 0).bit_length()`."""
    value = maximum(value, 0)
    return build_node("bit_length", (value,), value.lo.bit_length(), value.hi.bit_length())


def minimum(a: Int | int, b: Int | int) -> Int:
    a, b = order_operands(to_int_node(a), to_int_node(b))
    if a is b or a.hi <= b.lo:
        return a
    return b if b.hi <= a.lo else build_node("min", (a, b), min(a.lo, b.lo), min(a.hi, b.hi))


def maximum(a: Int | int, b: Int | int) -> Int:
    a, b = order_operands(to_int_node(a), to_int_node(b))
    if a is b or a.lo >= b.hi:
        return a
    return b if b.lo >= a.hi else build_node("max", (a, b), max(a.lo, b.lo), max(a.hi, b.hi))


@lru_cache(4096)
def less_than(a: Int | int, b: Int | int) -> Int:
    a, b = _strip_common_lane_bits(to_int_node(a), to_int_node(b))
    if a is b or a.lo >= b.hi:
        return ZERO
    return ONE if a.hi < b.lo else build_node("lt", (a, b), 0, 1)


def equal(a: Int | int, b: Int | int) -> Int:
    a, b = order_operands(*_strip_common_lane_bits(to_int_node(a), to_int_node(b)))
    if a is b:
        return ONE
    if a.hi < b.lo or b.hi < a.lo or (b.is_const and b.lo & ~a.possible_bits):
        return ZERO
    if b.is_const and a.possible_bits == 1:
        return a ^ b ^ 1
    if b.is_const and a.op == "select" and a.args[1].is_const and a.args[2].is_const:
        return select(a.args[0], equal(a.args[1], b), equal(a.args[2], b))
    return build_node("eq", (a, b), 0, 1)


def logical_not(condition: Int) -> Int:
    return move_bits(condition, -1, 0, 1) if condition.lo >= 0 else condition ^ 1


def is_nonzero(value: Int) -> Int:
    return value if value.possible_bits in (0, 1) else logical_not(equal(value, 0))


def select(condition: Int, a: Int | int, b: Int | int) -> Int:
    """Return `a if condition else b`."""
    if condition.possible_bits != 1:
        condition = is_nonzero(condition)
    if not (isinstance(a, Int) and isinstance(b, Int)):
        a, b = to_int_node(a), to_int_node(b)
    if condition.is_const:
        return a if condition.lo else b
    if condition.op == "fields" and condition.field_layout.xor_mask:
        condition, a, b = logical_not(condition), b, a
    if a.op == "select" and a.args[0] is condition:
        a = a.args[1]
    if b.op == "select" and b.args[0] is condition:
        b = b.args[2]
    if a is b:
        return a
    possible_bits = a.possible_bits | b.possible_bits
    if possible_bits == 1 and a.is_const:
        return condition | b if a.lo else logical_not(condition) & b
    if possible_bits == 1 and b.is_const:
        return logical_not(condition) | a if b.lo else condition & a
    lo, hi = a.lo if a.lo < b.lo else b.lo, a.hi if a.hi > b.hi else b.hi
    return build_node("select", (condition, a, b), lo, hi, None, possible_bits)


def conjoin(conditions: Iterable[Int]) -> Int:
    """Return the logical AND of `conditions`."""
    return reduce(operator.and_, conditions, ONE)


def disjoin(conditions: Iterable[Int]) -> Int:
    """Return the logical OR of `conditions`."""
    return reduce(operator.or_, conditions, ZERO)


def build_lane_index(wave_size: int) -> Int:
    """Return the index of the current lane in a wave of `wave_size` lanes."""
    return build_node("lane", (), 0, wave_size - 1, wave_size)


def build_pointer_lane(wave_size: int) -> Int:
    """Return the lane index that is embedded in pointers, for a wave of `wave_size` lanes.

    It is a different node from `build_lane_index`, so that it can be recognized in an address.
    """
    return build_node("lane", (ZERO,), 0, wave_size - 1, wave_size)


def is_pointer_lane(node: Node) -> bool:
    """Return whether `node` is the lane index in a pointer of this lane or of another lane."""
    while node.op == "from_lane":
        node = node.args[0]
    return node.op == "lane" and bool(node.args)


def read_from_lane(value: Int, lane: Int, wave_size: int) -> Int:
    """Return `value` as evaluated in the lane with index `lane % wave_size`."""
    lane = lane & wave_size - 1
    if lane is build_lane_index(wave_size) or (value.op == "var" and value.variable.uniform):
        return value
    if _split_at_lane_bits(value):  # read each field separately, so that a pointer's low bits stay constant
        sources = [read_from_lane(source, lane, wave_size) for source in value.args]
        return build_fields(sources, value.field_layout)
    return build_node("from_lane", (value, lane), value.lo, value.hi, wave_size, value.possible_bits)


def annotate_value(value: Int, annotation: Node) -> Int:
    """Attach `annotation` to `value` for later instructions to inspect. Backends evaluate only `value`."""
    node = Int(value.lo, value.hi, value.possible_bits)
    return intern_node(node, ("annotated", (value, annotation), None), 0)


def build_load(offset: Int, byte_count: int, lane_distance: Int = ZERO) -> Int:
    """Load `byte_count` bytes at `offset` from the memory of the current lane plus `lane_distance`."""
    args = (offset,) if lane_distance is ZERO else (lane_distance, offset)
    return build_node("load", args, 0, all_ones(8 * byte_count), byte_count)
