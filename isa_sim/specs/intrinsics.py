"""The intrinsics of instruction bodies: machine state, memory, control flow, lanes and annotations."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from isa_sim.ir import lane_masks
from isa_sim.ir.integers import (
    ONE,
    ZERO,
    Int,
    all_ones,
    annotate_value,
    build_lane_index,
    check_width,
    read_from_lane,
    select,
)
from isa_sim.ir.lane_spills import read_spilled_value
from isa_sim.ir.unspecified_functions import build_application
from isa_sim.language import values
from isa_sim.language.expressions import Evaluator, Scope
from isa_sim.language.statements import to_raw_bits
from isa_sim.language.values import EncodedValue, Value, require_constant, require_integer
from isa_sim.machine import fma_contraction
from isa_sim.machine.effects import END, Effects
from isa_sim.machine.launch import AccessMode
from isa_sim.machine.operands import Operand
from isa_sim.numbers import decoding, reals
from isa_sim.numbers.canonical_values import Canonicalizer
from isa_sim.numbers.formats import F32, FLOAT_FORMATS, FloatFormat
from isa_sim.numbers.reals import Real, RealBounds
from isa_sim.specs.launch_intrinsics import LaunchIntrinsics
from isa_sim.support.errors import Error, format_suggestion

_MAX_ACCESS_BYTES = 256


class Intrinsics(LaunchIntrinsics):
    """Implements the intrinsics for one instruction. Side effects are predicated on the evaluator's guard.

    The names of the public methods and of their parameters are part of the spec language.
    """

    def __init__(self, effects: Effects, evaluator: Evaluator, state: Mapping[str, Operand]) -> None:
        super().__init__(effects, evaluator)
        self._state, self._producers = state, effects.environment.producers

    def build_scope(self) -> Scope:
        return dict(zip(INTRINSIC_NAMES, _get_intrinsics(self), strict=True))

    def _get_state_register(self, name: Value) -> Operand:
        if not isinstance(name, str) or name not in self._state:
            raise Error(f"unknown state register `{name}`", hint=format_suggestion(str(name), self._state))
        return self._state[name]

    def state(self, name: Value) -> Int:
        """Return the value of the state register `name`."""
        return self._get_state_register(name).read_value(self._effects)

    def set_state(self, name: Value, value: Value) -> None:
        guard = self._evaluator.guard
        new_value = (
            to_raw_bits(value) if guard is ONE else select(guard, to_raw_bits(value), self.state(name))
        )
        self._get_state_register(name).write_value(self._effects, new_value)

    def open(self, width: Value, why: Value, default: Value = 0, uniform: Value = False) -> Int:
        """Return an unspecified value of `width` bits, labeled `why`.

        A proof covers all of its values, and concrete execution uses `default`.
        With `uniform`, all threads get the same value, as they do if the assembler chooses it.
        """
        if require_constant(width) < 1:
            raise Error(f"`width` of `open` must be at least 1, got {require_constant(width)}")
        check_width(require_constant(width))
        return self._effects.create_unspecified_value(
            str(why),
            require_constant(width),
            require_constant(to_raw_bits(default)) & all_ones(require_constant(width)),
            bool(require_constant(uniform)),
        )

    def open_function(self, width: Value, name: Value, operand: Value) -> Int:
        """Return an unspecified value of `width` bits that is a function of the bits of `operand`.

        All calls with one `name` and equal operands return equal values. Concrete execution uses 0.
        """
        self._effects.environment.open_functions.add(str(name))
        return build_application(self.open(width, name), to_raw_bits(operand), str(name))

    def has_open_function(self, name: Value) -> bool:
        """Return whether this execution has called `open_function` with `name`."""
        return name in self._effects.environment.open_functions

    def is_same_computation(self, a: Value, b: Value, when: Value = True, assuming: Value = None) -> bool:
        """Return True only if the floats `a` and `b` are equal or both NaN wherever the conditions are true.

        The comparison is structural. Its work is shared between all calls with the same condition `when`.
        The conditions in the list `assuming` are applied in order.
        """
        premises = [values.require_condition(item) for item in values.require_sequence(assuming or [])]
        return self._get_canonicalizer(when).are_identical(
            values.require_real(a), values.require_real(b), premises
        )

    def list_selected_values(self, value: Value, when: Value = True) -> list[Int]:
        """Return the two words between which `value` selects where `when` is true, or an empty list."""
        return self._get_canonicalizer(when).list_arms(to_raw_bits(value))

    def _get_canonicalizer(self, when: Value) -> Canonicalizer:
        condition, canonicalizers = values.require_condition(when), self._effects.environment.canonicalizers
        if condition not in canonicalizers:
            canonicalizers[condition] = Canonicalizer(condition)
        return canonicalizers[condition]

    def add_note(self, text: Value) -> None:
        """Add the line `text` to the verdict, to state a premise of the result."""
        self._effects.environment.notes[str(text)] = None

    def is_constant(self, value: Value) -> bool:
        """Return whether `value` is independent of the inputs, so that an assembler could fold it."""
        return self._producers.is_input_independent(to_raw_bits(value))

    def refuse(self, why: Value) -> None:
        """Reject unsupported behavior with the message `why`: an error if unconditional, else a fault."""
        if self._evaluator.guard is ONE:
            raise Error(str(why), self._effects.step.location)
        self.fault(True, why)

    def fault(self, condition: Value, message: Value, *addresses: Value) -> None:
        """Fault if `condition` is true. Each `{}` in `message` formats the next of `addresses`."""
        layout = self._effects.environment.layout

        def describe_fault(address_values: Sequence[int]) -> str:
            text = str(message)
            for address in address_values:
                text = text.replace("{}", layout.describe_address(address), 1)
            return text

        self._effects.add_fault(
            values.require_condition(condition) & self._evaluator.guard,
            describe_fault,
            *map(require_integer, addresses),
        )

    def load(
        self,
        address: Value,
        size: Value,
        alignment: Value = None,
        read_only: Value = False,
        atomic: Value = None,
        commutes: Value = False,
        block_scope: Value = False,
        async_group: Value = None,
    ) -> Int:
        """Load `size` bytes from `address`. With `read_only`, any store to these bytes is a fault.

        The remaining parameters are the fields of `AccessMode`.
        """
        return self._effects.load_memory(
            require_integer(address),
            *_validate_access(size, alignment),
            self._evaluator.guard,
            bool(require_constant(read_only)),
            _build_access_mode(atomic, commutes, block_scope, async_group),
        )

    def store(
        self,
        address: Value,
        size: Value,
        value: Value,
        alignment: Value = None,
        atomic: Value = None,
        commutes: Value = False,
        block_scope: Value = False,
        async_group: Value = None,
    ) -> None:
        self._effects.store_memory(
            require_integer(address),
            *_validate_access(size, alignment),
            to_raw_bits(value),
            self._evaluator.guard,
            _build_access_mode(atomic, commutes, block_scope, async_group),
        )

    def jump(self, label: Value) -> None:
        self._effects.add_jump(self._evaluator.guard, require_constant(label))

    def halt(self) -> None:
        self.jump(END)

    def lane(self) -> Int:
        """Return the index of the current lane."""
        return build_lane_index(self._effects.environment.wave_size)

    def from_lane(self, value: Value, lane: Value) -> Value:
        """Return `value` as the lane with index `lane` computes it."""
        bits, index, wave_size = (
            to_raw_bits(value),
            require_integer(lane),
            self._effects.environment.wave_size,
        )
        result = read_spilled_value(bits, index.lo % wave_size, wave_size) if index.is_const else None
        if result is None:
            result = read_from_lane(bits, index, wave_size)
        return EncodedValue(value.format, result) if isinstance(value, EncodedValue) else result

    def from_first_lane(self, value: Value, mask: Value) -> Int:
        """Return the bits of `value` in the lowest lane of the lane mask `mask`, or in lane 0 if it is 0."""
        wave_size = self._effects.environment.wave_size
        return lane_masks.read_first_lane(to_raw_bits(value), to_raw_bits(mask), wave_size)

    def own_bit(self, mask: Value) -> Int:
        """Return the current lane's bit of the lane mask `mask`."""
        return lane_masks.extract_lane_bit(to_raw_bits(mask), self._effects.environment.wave_size)

    def any_bit(self, mask: Value) -> Int:
        """Return whether the lane mask `mask` is nonzero."""
        return lane_masks.has_any_bit(to_raw_bits(mask), self._effects.environment.wave_size)

    def ballot(self, condition: Value) -> Int:
        """Return the mask of the lanes in which `condition` is true."""
        return lane_masks.build_ballot(
            values.require_condition(condition), self._effects.environment.wave_size
        )

    def widened(self, rounded: Value, exact: Value) -> Value:
        """Return `rounded`, which must be the rounding of `exact`.

        If `exact` is provably representable in f32, annotate the result so that `value_of` recovers it.
        """
        value = values.require_real(exact)
        if not isinstance(rounded, EncodedValue) or rounded.format != F32 or not _is_normal_f32(value.bounds):
            return rounded
        if rounded.encoding.is_const:
            return rounded
        self._effects.environment.has_annotations = True
        return EncodedValue(F32, annotate_value(rounded.encoding, value))

    def value_of(self, operand: Value) -> Value:
        """Return the value that the f32 `operand` was widened from, or else `operand`.

        The two are equal except for the sign of a NaN. Claims refer to the value before widening, so the
        program and the claim then share IR nodes, which speeds up proofs.
        """
        if not isinstance(operand, EncodedValue) or operand.format != F32:
            return operand
        encoding = operand.encoding
        if encoding.op == "annotated" and encoding.data is None and isinstance(encoding.args[1], Real):
            return encoding.args[1]
        return (
            operand
            if encoding.possible_bits & 0xFFFF
            else EncodedValue(FLOAT_FORMATS["bf16"], encoding >> 16)
        )

    def _annotate_result(self, result: Value, kind: str, annotation: Real) -> EncodedValue:
        fmt, encoding = _require_float(result)
        self._effects.environment.has_annotations = True
        return EncodedValue(fmt, fma_contraction.annotate_result(fmt, encoding, kind, annotation))

    def _may_have_annotation(self, operand: Value) -> bool:
        is_float = isinstance(operand, EncodedValue) and isinstance(operand.format, FloatFormat)
        return is_float and self._effects.environment.has_annotations

    def fusable(self, rounded: Value, exact: Value) -> EncodedValue:
        """Annotate the product `rounded` with its `exact` value, which a fused addition may use instead."""
        return self._annotate_result(rounded, fma_contraction.UNROUNDED, values.require_real(exact))

    def maybe_fused(self, operands: Value, otherwise: Value) -> list[Value]:
        """Return the terms `otherwise`, of which at most one may be replaced by an exact product.

        The candidates are those of `operands` that `fusable` annotated. The selection is unspecified.
        """
        terms, is_unfused = list(values.require_sequence(otherwise)), ONE
        for index, operand in enumerate(values.require_sequence(operands)[: len(terms)]):
            product = self._may_have_annotation(operand) and self._producers.find_unrounded(
                *_require_float(operand)
            )
            if product:
                is_product, exact = product
                is_fused = self.open(1, "fused with its multiply", uniform=True) & is_unfused
                term = values.require_real(terms[index])
                terms[index] = reals.select_real(is_fused, reals.select_real(is_product, exact, term), term)
                is_unfused = select(is_fused, ZERO, is_unfused)
        return terms

    def record_operands(self, result: Value, label: Value, a: Value, b: Value) -> EncodedValue:
        """Annotate `result` under `label`, so that `find_operands` recovers `a` and `b` in either order."""
        return self._annotate_result(
            result, f"label {label}", reals.add(values.require_real(a), values.require_real(b))
        )

    def find_operands(self, value: Value, label: Value) -> list[Value]:
        """Return `[is_recorded, is_negated, a, b]` for the annotation of `value` under `label`."""
        fmt, encoding = _require_float(value)
        producer = self._may_have_annotation(value) and self._producers.find_producer(
            fmt, encoding, f"label {label}"
        )
        if not producer:
            return [False, False, value, value]
        return [producer.condition, producer.sign ^ decoding.extract_sign(fmt, encoding), *producer.values]

    def is_copy(self, value: Value, other: Value) -> bool:
        """Return whether the assembler may detect that `value` is a copy of `other` or of its negation."""
        return fma_contraction.may_be_copy(*_require_float(value), values.require_real(other))

    def mark_copy(self, result: Value, source: Value) -> Value:
        """Annotate `result` as a value that the assembler may treat as a copy or negation of `source`."""
        if self._may_have_annotation(source) and self._producers.find_producer(*_require_float(source), None):
            return self._annotate_result(result, fma_contraction.COPY, values.require_real(source))
        return result


INTRINSIC_NAMES = tuple(
    name for name in dir(Intrinsics) if not name.startswith("_") and name != "build_scope"
)
_get_intrinsics = attrgetter(*INTRINSIC_NAMES)


def _is_normal_f32(bounds: RealBounds) -> bool:
    return (
        bounds.is_dyadic
        and bounds.precision <= F32.precision
        and bounds.lsb_exponent >= -126
        and bounds.exponent_limit <= 128
    )


def _validate_access(size: Value, alignment: Value) -> tuple[int, int]:
    extent = require_constant(size), require_constant(size if alignment is None else alignment)
    if not 0 < extent[0] <= _MAX_ACCESS_BYTES or extent[1] < 1 or extent[1].bit_count() != 1:
        raise Error(
            f"`size` must be from 1 to {_MAX_ACCESS_BYTES} bytes and `alignment` a power of two, "
            f"got {extent[0]} and {extent[1]}"
        )
    return extent


def _build_access_mode(atomic: Value, commutes: Value, block_scope: Value, async_group: Value) -> AccessMode:
    return AccessMode(
        None if atomic is None else str(atomic),
        bool(require_constant(commutes)),
        bool(require_constant(block_scope)),
        None if async_group is None else require_integer(async_group),
    )


def _require_float(value: Value) -> tuple[FloatFormat, Int]:
    if not isinstance(value, EncodedValue) or not isinstance(value.format, FloatFormat):
        raise Error(f"expected a rounded float value, got {values.describe_value(value)}")
    return value.format, value.encoding
