"""A model of values as polynomials in the inputs and the rounding errors, in which shared terms cancel.

With `y = round(x / s)`, intervals bound `y * s - x` only as tightly as the box is narrow. The model rewrites
`y` as `x / s + error`, so the difference is `error * s` on a box of any size.
"""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from fractions import Fraction

from isa_sim.ir.graph import Node
from isa_sim.ir.integers import Int, all_ones
from isa_sim.numbers.approximations import Approximation
from isa_sim.numbers.formats import FloatFormat
from isa_sim.numbers.real_to_int import FloatRounding, IntegerRounding, get_rounding_data
from isa_sim.numbers.reals import Real, decode_float
from isa_sim.numbers.softfloat import get_sign_bit_index
from isa_sim.verifier.numeric.field_rewriting import (
    find_low_bits_source,
    split_choice,
)
from isa_sim.verifier.numeric.forms import (
    ALL_BOXES,
    ARITHMETIC_RULES,
    Form,
    apply_sign,
    combine_forms,
    find_complex_boxes,
    merge_forms,
    negate_forms,
    restrict_forms,
)
from isa_sim.verifier.numeric.function_bounds import bound_ratio
from isa_sim.verifier.numeric.interval_evaluator import IntervalEvaluator, is_modeled_rounding, split_encoding
from isa_sim.verifier.numeric.intervals import FALSE, Interval, Mask, enclose_number, is_power_of_two
from isa_sim.verifier.numeric.polynomials import (
    Atom,
    Polynomial,
    PolynomialEvaluator,
    add_polynomials,
    from_constant,
    invert_polynomial,
    multiply_polynomials,
)
from isa_sim.verifier.numeric.rounding_bounds import (
    Quantizer,
    decode_magnitude,
    get_magnitude_mode,
    is_supported_format,
)

# An input has its number of mantissa bits as its priority, so inputs are factored out before errors.
_SUM_PRIORITY, _RATIO_PRIORITY, _ERROR_PRIORITY = 0, -1, -2


class ErrorModel:
    """Builds the forms of nodes on the boxes of `evaluator`, and defines their atoms in `polynomials`.

    The roundings in `additive_roundings` add an absolute error, and the others multiply by a ratio. An
    operand of `scale_roundings` that is a sum becomes one atom, so that it can be a divisor.
    """

    def __init__(
        self,
        evaluator: IntervalEvaluator,
        polynomials: PolynomialEvaluator,
        additive_roundings: Container[Int],
        scale_roundings: Container[Int],
    ) -> None:
        self._evaluator, self._polynomials = evaluator, polynomials
        self._additive_roundings, self._scale_roundings = additive_roundings, scale_roundings
        self._forms: dict[Node, list[Form]] = {}

    def get_forms(self, node: Int | Real) -> list[Form]:
        if node not in self._forms:
            expanded = self._expand_real(node) if isinstance(node, Real) else self._expand_integer(node)
            forms = merge_forms(expanded)
            if (is_complex := find_complex_boxes(forms)).any():
                forms = merge_forms(self._guard_forms(node, forms, ~is_complex))
            self._forms[node] = forms
        return self._forms[node]

    def _build_opaque_forms(self, node: Int | Real) -> list[Form]:
        """Return forms of `node` in an atom for its absolute value."""
        if isinstance(node, Real):
            value = self._evaluator.bound_real(node)
            magnitude, negative = value.magnitude, value.negative
        else:
            integer = self._evaluator.bound_integer(node)
            magnitude, negative = abs(integer), integer.is_less(FALSE)
        atom = self._polynomials.define_atom(Atom(node, (_SUM_PRIORITY, node.serial)), lambda: magnitude)
        return apply_sign([(atom, ALL_BOXES)], negative)

    def _select_forms[N](
        self, condition: Int, a: N, b: N, get_forms: Callable[[N], list[Form]]
    ) -> list[Form]:
        truth = self._evaluator.bound_integer(condition)
        arms = ((a, truth.hi > 0), (b, truth.lo == 0))
        return merge_forms(
            form for arm, mask in arms if mask.any() for form in restrict_forms(get_forms(arm), mask)
        )

    def _expand_real(self, node: Real) -> list[Form]:
        match node.op, node.args:
            case "literal", _:
                return apply_sign([(from_constant(node.literal.magnitude), ALL_BOXES)], self._get_sign(node))
            case "integer", (value,):
                return self.get_forms(value)
            case "decode", (encoding,) if is_supported_format(node.format):
                magnitude = split_encoding(node.format, encoding)[0]
                return apply_sign(self._expand_magnitude(magnitude, node.format), self._get_sign(node))
            case "negate", (value,):
                return negate_forms(self.get_forms(value))
            case "with_sign", (value, _):
                return apply_sign(self.get_forms(value), self._get_sign(value) ^ self._get_sign(node))
            case "real_select", (condition, a, b):
                return self._select_forms(condition, a, b, self.get_forms)
            case "real_add" | "real_mul", (a, b):
                return combine_forms(node.op.removeprefix("real_"), self.get_forms(a), self.get_forms(b))
            case "real_div", (a, b):
                return list(self._expand_quotient(node, self.get_forms(a), b))
            case "approximation", (value,) if node.get_data(Approximation).power == -1:
                return list(self._expand_quotient(node, [(self._define_ratio(node), ALL_BOXES)], value))
        return self._build_opaque_forms(node)

    def _get_sign(self, node: Real) -> Interval:
        return self._evaluator.bound_real(node).negative

    def _define_ratio(self, node: Real) -> Polynomial:
        """Return an atom for the ratio of the approximate power `node` to the exact result."""
        operand = self._evaluator.bound_real(node.args[0]).magnitude
        atom = Atom((node, "ratio"), (_RATIO_PRIORITY, node.serial))
        return self._polynomials.define_atom(atom, lambda: bound_ratio(node.get_data(Approximation), operand))

    def _expand_quotient(self, node: Real, dividend: list[Form], divisor: Real) -> Iterator[Form]:
        yield from_constant(0), self._evaluator.bound_real(divisor).infinite.hi > 0
        for polynomial, mask in self.get_forms(divisor):
            if inverse := invert_polynomial(polynomial):
                yield from combine_forms("mul", dividend, [(inverse, mask)])
            elif polynomial:  # a quotient with the divisor 0 is not finite
                yield from restrict_forms(self._build_opaque_forms(node), mask)

    def _expand_integer(self, node: Int) -> list[Form]:
        if node.is_const:
            return [(from_constant(node.lo), ALL_BOXES)]
        if choice := split_choice(node):
            return self._select_forms(*choice, self.get_forms)
        if node.op in ARITHMETIC_RULES:
            return combine_forms(node.op, *map(self.get_forms, node.args))
        if node.op == "rounded_integer" and is_modeled_rounding(node):
            limit = (1 << node.get_data(IntegerRounding).width) - 1
            forms = apply_sign(self._expand_rounding(node), self._get_sign(node.args[0]))
            is_number = self._evaluator.bound_real(node.args[0]).nan.hi == 0
            return self._guard_forms(node, forms, is_number & self._is_within(node, -limit, limit))
        if node.op == "signed":
            source = find_low_bits_source(node.args[0], node.source_width)
            limit = 1 << node.source_width - 1
            return self._guard_forms(node, self.get_forms(source), self._is_within(source, -limit, limit - 1))
        if (source := find_low_bits_source(node, node.width)) is not node:
            return self._guard_forms(
                node, self.get_forms(source), self._is_within(source, 0, all_ones(node.width))
            )
        return self._build_opaque_forms(node)

    def _is_within(self, node: Int, lo: int, hi: int) -> Mask:
        value = self._evaluator.bound_integer(node)
        return (enclose_number(lo - 1).is_less(value) & value.is_less(enclose_number(hi + 1))).lo > 0

    def _guard_forms(self, node: Int | Real, forms: list[Form], is_valid: Mask) -> list[Form]:
        """Return `forms` for the boxes in `is_valid`, and the opaque forms of `node` for the others."""
        return restrict_forms(forms, is_valid) + restrict_forms(self._build_opaque_forms(node), ~is_valid)

    def _expand_magnitude(self, magnitude: Int, fmt: FloatFormat) -> list[Form]:
        """Return the forms of the absolute value that `magnitude` encodes, if it is finite in `fmt`."""
        if magnitude.is_const:
            value = decode_float(fmt, magnitude << fmt.padding).literal.magnitude
            return [(from_constant(value), ALL_BOXES)]
        if choice := split_choice(magnitude):
            return self._select_forms(*choice, lambda arm: self._expand_magnitude(arm, fmt))
        # A wider format with low zero bits has the value of a narrower one, such as f32 and bf16.
        zero_count = min(
            (magnitude.possible_bits & -magnitude.possible_bits).bit_length() - 1, fmt.mantissa_bits
        )
        narrow_magnitude, layout = (
            magnitude >> zero_count,
            (fmt.mantissa_bits - zero_count, fmt.bias, fmt.subnormals),
        )
        source = narrow_magnitude.args[0] if narrow_magnitude.op == "fields" else narrow_magnitude
        if source.op == "rounded" and is_modeled_rounding(source):
            target = source.get_data(FloatRounding).format
            if (
                layout == (target.mantissa_bits, target.bias, True)
                and target.subnormals
                and fmt.max_magnitude >> zero_count <= target.max_magnitude
                and narrow_magnitude is source & all_ones(get_sign_bit_index(target))
            ):
                return self._expand_rounding(source)
        atom = Atom((narrow_magnitude, layout), (layout[0], narrow_magnitude.serial))
        value_bounds = decode_magnitude(
            self._evaluator.bound_integer(magnitude), replace(fmt, specials="none")
        )
        return [(self._polynomials.define_atom(atom, lambda: value_bounds), ALL_BOXES)]

    def _expand_rounding(self, node: Int) -> list[Form]:
        """Return the forms of the absolute value of the rounding `node`, if it does not overflow."""
        data, operand = get_rounding_data(node), node.args[0]
        fmt = data.format if isinstance(data, FloatRounding) else None
        is_exact = self._is_representable(operand, fmt) if fmt else ~ALL_BOXES
        forms, negative, results = self.get_forms(operand), self._get_sign(operand), []
        for is_negative, magnitudes in (
            (False, restrict_forms(forms, negative.lo == 0)),
            (True, restrict_forms(negate_forms(forms), negative.hi > 0)),
        ):
            quantizer = Quantizer.for_format(fmt, get_magnitude_mode(data.direction, is_negative))
            for polynomial, mask in merge_forms(magnitudes):
                value = self._enclose_sum(polynomial, node)
                results += [
                    (value, mask & is_exact),
                    (self._add_error(value, node, quantizer), mask & ~is_exact),
                ]
        return merge_forms(results)

    def _enclose_sum(self, value: Polynomial, rounding: Int) -> Polynomial:
        """Return the non-negative `value`, as one atom if it is a sum and `rounding` computes a scale."""
        if len(value) <= 1 or rounding not in self._scale_roundings:
            return value
        return self._polynomials.define_sum(value, (_SUM_PRIORITY, rounding.serial))

    def _add_error(self, value: Polynomial, rounding: Int, quantizer: Quantizer) -> Polynomial:
        """Return the non-negative `value` after `quantizer`. Equal roundings share an atom."""
        data, random = get_rounding_data(rounding), rounding.args[1]
        key = (value, quantizer, random, data.random_bits)
        if rounding in self._additive_roundings:
            atom = Atom(key, (_ERROR_PRIORITY, rounding.serial), is_nonnegative=False)
            error = self._polynomials.define_atom(
                atom, lambda: quantizer.bound_absolute_error(self._polynomials.bound_nonnegative(value))
            )
            return add_polynomials(value, error)
        atom = Atom(key, (_RATIO_PRIORITY, rounding.serial))
        ratio = self._polynomials.define_atom(
            atom, lambda: quantizer.bound_ratio(self._polynomials.bound_nonnegative(value))
        )
        return multiply_polynomials(value, ratio)

    def _is_representable(self, node: Real, fmt: FloatFormat) -> Mask:
        """Return the boxes in which each finite value of `node` has few enough bits for `fmt`."""
        min_normal = enclose_number(Fraction(2) ** (fmt.min_ulp_exponent + fmt.mantissa_bits))
        is_aligned = node.bounds.is_dyadic and node.bounds.lsb_exponent >= fmt.min_ulp_exponent
        is_normal = self._evaluator.bound_real(node).magnitude.lo >= min_normal.hi
        return self._has_precision(node, fmt.precision) & (is_normal | is_aligned)

    def _has_precision(self, node: Real, precision: int) -> Mask:
        """Return the boxes in which each finite value of `node` has at most `precision` significant bits."""
        if node.bounds.is_dyadic and node.bounds.precision <= precision:
            return ALL_BOXES
        result = ~ALL_BOXES
        orders = {"real_mul": [node.args, node.args[::-1]], "real_div": [node.args]}.get(node.op, [])
        for value, scale in orders:
            factor = self._evaluator.bound_real(scale).magnitude
            is_binary_scale = factor.is_point & is_power_of_two(factor.lo)
            result = result | (is_binary_scale & self._has_precision(value, precision))
        return result
