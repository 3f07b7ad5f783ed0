"""Input classes that conversions often mishandle, as IR conditions and as claim expressions."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from isa_sim.analysis.clause_rewriting import format_number, parse_clause
from isa_sim.claims.port_bindings import PortBindings
from isa_sim.ir.integers import ZERO, Int, all_ones, equal, less_than, logical_not
from isa_sim.language import values
from isa_sim.numbers import real_to_int
from isa_sim.numbers.formats import FloatFormat, Format, IntegerFormat
from isa_sim.numbers.formatting import decode_constant, format_hex
from isa_sim.numbers.reals import Real
from isa_sim.numbers.rounding import Rounding
from isa_sim.numbers.softfloat import get_sign_bit_index
from isa_sim.numbers.variables import get_input_format


class InputClass(NamedTuple):
    """A named set of inputs, such as the NaNs, with its membership condition."""

    name: str
    condition: Int
    template: str | None = None  # the condition as a claim expression, with {x} for the input element


def _get_max_finite(fmt: FloatFormat) -> Fraction:
    return Fraction(decode_constant(fmt, fmt.max_magnitude << fmt.padding))


def _get_min_normal(fmt: FloatFormat) -> Fraction:
    return Fraction(2) ** (fmt.min_ulp_exponent + fmt.mantissa_bits)


def _build_templates(input_format: Format, output_format: Format | None) -> dict[str, str]:
    """Map the name of each class in a conversion from `input_format` to `output_format` to its template."""
    templates: dict[str, str] = {}
    if isinstance(input_format, FloatFormat):
        templates |= {"NaN": "isnan({x})", "infinite": "isinf({x})"}
        if input_format.signed and input_format.specials != "fnuz" and not input_format.padding:
            templates["-0"] = f"bits({{x}}) == {format_hex(1 << input_format.width - 1, input_format.width)}"
        templates["zero"] = "iszero({x})"
        templates["subnormal"] = f"0 < abs({{x}}) < {format_number(_get_min_normal(input_format))}"
    if isinstance(output_format, FloatFormat):
        templates[f"beyond the range of {output_format.name}"] = (
            f"abs({{x}}) > {format_number(_get_max_finite(output_format))}"
        )
        templates[f"below the normal range of {output_format.name}"] = (
            f"0 < abs({{x}}) < {format_number(_get_min_normal(output_format))}"
        )
    elif isinstance(output_format, IntegerFormat) and output_format.width < input_format.width:
        templates[f"beyond the range of {output_format.name}"] = (
            f"{{x}} < {output_format.min} or {{x}} > {output_format.max}"
        )
    return templates


def build_input_classes(
    bindings: PortBindings, element: Int, output_format: Format | None
) -> list[InputClass]:
    """Return the classes of the input `element` for a conversion to `output_format`, smallest first."""
    input_classes, evaluator = [], bindings.build_evaluator()
    for name, template in _build_templates(get_input_format(element), output_format).items():
        clause = parse_clause(f"assume {template.format(x=element.variable.name)}")
        input_classes.append(
            InputClass(name, values.require_condition(evaluator.evaluate_fragment(clause.body, {})), template)
        )
    return [input_class for input_class in input_classes if not input_class.condition.is_const]


def is_tie(value: Real, fmt: Format) -> Int:
    """Return the condition that `value` is halfway between two adjacent values of `fmt`.

    That is the case if it is exact, and odd, in a format with one more mantissa bit.
    """
    if isinstance(fmt, IntegerFormat):  # use a float format whose ULP is 1 over the whole integer range
        fmt = FloatFormat(fmt.name, 1, fmt.width, 1 - fmt.width, "none")
    if not isinstance(fmt, FloatFormat):
        return ZERO
    extended = replace(fmt, mantissa_bits=fmt.mantissa_bits + 1, padding=0)
    lower, upper = (real_to_int.round_to_float(value, extended, Rounding(mode)) for mode in ("down", "up"))
    in_range = logical_not(less_than(extended.max_magnitude, lower & all_ones(get_sign_bit_index(extended))))
    return equal(lower, upper) & equal(lower & 1, 1) & in_range
