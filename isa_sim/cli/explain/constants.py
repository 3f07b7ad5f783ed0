"""Explains a constant: decodes a bit pattern, or encodes a value, in one format or in all of them."""

from fractions import Fraction

from isa_sim.ir.integers import all_ones, build_constant
from isa_sim.numbers import decoding
from isa_sim.numbers.formats import FLOAT_FORMATS, SCALE_FORMATS, FloatFormat, Format, resolve_format
from isa_sim.numbers.formatting import (
    FormattedValue,
    decode_constant,
    format_decoded_value,
    format_hex,
    format_table,
    format_value,
)
from isa_sim.numbers.softfloat import evaluate_constant
from isa_sim.runtime.input_parser import is_encoding_literal, parse_encoding, parse_value
from isa_sim.specs.form import parse_type
from isa_sim.support.errors import Error

_WORD_WIDTHS = (4, 8, 16, 32, 64, 128)


def explain_constant(text: str, format_name: str | None = None) -> list[str]:
    """Describe the bit pattern or value `text` in the type `format_name`, or by default in all formats."""
    text = text.replace("\N{MINUS SIGN}", "-")
    if format_name is None:
        return _describe_in_all_formats(text)
    fmt, count = parse_type(format_name, {})
    if not is_encoding_literal(text):
        encoding, exact = parse_encoding(text, fmt), format_value(evaluate_constant(parse_value(text)))
        is_exact = exact == format_value(decode_constant(fmt, encoding))
        return [f"{text} is not representable in {fmt.name}; this is the nearest."] * (
            not is_exact
        ) + _describe_encoding(fmt, encoding)
    bits = int(text, 0)
    count = count or max(1, -(-bits.bit_length() // fmt.width))
    parse_encoding(text, resolve_format(f"b{count * fmt.width}"))
    if count == 1:
        return _describe_encoding(fmt, bits)
    lines = []
    for index in range(count):
        lines += [f"element {index}, in bits {(index + 1) * fmt.width - 1}:{index * fmt.width}"]
        lines += [
            f"  {line}" for line in _describe_encoding(fmt, bits >> index * fmt.width & all_ones(fmt.width))
        ]
    return lines


def _describe_encoding(fmt: Format, encoding: int) -> list[str]:
    """Describe the bit fields, the value and the adjacent values of `encoding` in `fmt`."""
    formatted, value = FormattedValue.from_encoding("", fmt, encoding), decode_constant(fmt, encoding)
    lines = [f"{formatted.hex} in {fmt.name} is {formatted.value}", f"  bits   {formatted.fields}"]
    if not isinstance(fmt, FloatFormat) or not (isinstance(value, Fraction) or value == 0):
        return lines
    parts, magnitude = (
        decoding.unpack_float(fmt, build_constant(encoding)),
        decoding.extract_magnitude(fmt, build_constant(encoding)).lo,
    )
    exponent, mantissa = divmod(magnitude, 1 << fmt.mantissa_bits)
    leading_bit, scale = parts.significand.lo >> fmt.mantissa_bits, parts.exponent.lo + fmt.mantissa_bits
    power = f"2^({exponent} - {fmt.bias})" if leading_bit else f"2^{scale}"
    lines.append(
        f"  value  {'-' * parts.negative.lo}({leading_bit} + {mantissa} / {1 << fmt.mantissa_bits}) * {power}"
    )
    if fmt.mantissa_bits:
        step = Fraction(2) ** parts.exponent.lo
        base, sign = format_value(leading_bit * Fraction(2) ** scale), "-" * parts.negative.lo
        total = f"{base} + {mantissa} steps of {format_value(step)}"
        lines.append(f"         = {f'-({total})' if sign else total}")
    neighbors = [
        FormattedValue(label, format_decoded_value(fmt, neighbor), "", format_hex(neighbor, fmt.width))
        for label, delta in (("previous", -1), ("next", 1))
        if 0 <= magnitude + delta <= fmt.max_magnitude + fmt.has_infinity
        for neighbor in [encoding + (delta << fmt.padding)]
    ]
    return lines + format_table(neighbors)


def _describe_in_all_formats(text: str) -> list[str]:
    if not is_encoding_literal(text):
        parse_value(text)
        rows = []
        for fmt in (*FLOAT_FORMATS.values(), *SCALE_FORMATS):
            try:
                rows.append(
                    FormattedValue(
                        fmt.name,
                        format_decoded_value(fmt, encoding := parse_encoding(text, fmt)),
                        "",
                        format_hex(encoding, fmt.width),
                    )
                )
            except Error:
                rows.append(FormattedValue(fmt.name, "not representable"))
        return [f"The nearest to {text} in each format:", *format_table(rows)]
    literal_width = len(text[2:].replace("_", "")) * (4 if text[1] in "xX" else 1)
    if literal_width > _WORD_WIDTHS[-1]:
        raise Error(
            f"a bit pattern wider than {_WORD_WIDTHS[-1]} bits requires a format, got {literal_width} bits"
        )
    bits, width = int(text, 0), next(width for width in _WORD_WIDTHS if width >= literal_width)
    integer_formats = [resolve_format(f"{kind}{width}") for kind in "us"]
    rows = [
        FormattedValue(
            fmt.name,
            ", ".join(
                format_decoded_value(fmt, bits >> low_bit & all_ones(fmt.width))
                for low_bit in range(0, width, fmt.width)
            ),
        )
        for fmt in [*integer_formats, *FLOAT_FORMATS.values(), *SCALE_FORMATS]
        if width % fmt.width == 0
        and width <= (1 if fmt.name in ("e8m0", "ue4m3", "ue5m3") else 4) * fmt.width
    ]
    return [
        f"{text} in each format, the lowest element first:",
        *(f"  {row.label:8} {row.value}" for row in rows),
    ]
