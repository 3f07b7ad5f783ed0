"""Explains a number format: its bit layout, range and values."""

from isa_sim.numbers.formats import FloatFormat, Format, IntegerFormat
from isa_sim.numbers.formatting import (
    FormattedValue,
    decode_constant,
    format_decoded_value,
    format_hex,
    format_table,
    format_value,
)

_MAX_TABLE_BITS, _LINE_WIDTH = 8, 80
_SPECIAL_VALUE_DESCRIPTIONS = {
    "ieee": "The maximum exponent encodes infinity and NaN.",
    "fn": "There is no infinity. Only the largest encoding of each sign is NaN.",
    "fnuz": "There is no infinity and no -0. The bit pattern of -0 is the only NaN.",
    "none": "Every encoding is finite: there is no infinity and no NaN.",
}


def explain_format(fmt: Format) -> list[str]:
    lines = (
        _describe_float_format(fmt)
        if isinstance(fmt, FloatFormat)
        else _describe_integer_format(fmt)
        if isinstance(fmt, IntegerFormat)
        else []
    )
    return lines + (["", *_format_value_table(fmt)] if fmt.width <= _MAX_TABLE_BITS else [])


def _describe_integer_format(fmt: IntegerFormat) -> list[str]:
    representation = (
        "two's complement" if fmt.signed else f"the encoding minus {fmt.bias}" if fmt.bias else "unsigned"
    )
    range_text = f", from {fmt.min:,} to {fmt.max:,}" if fmt.width <= 64 else ""
    return [f"{fmt.name}: {fmt.width} bits, {representation}{range_text}"]


def _describe_float_format(fmt: FloatFormat) -> list[str]:
    fields = {
        "s": fmt.signed,
        "0": fmt.zero_bits,
        "e": fmt.exponent_bits,
        "m": fmt.mantissa_bits,
        "-": fmt.padding,
    }
    sign, fraction = "(-1)^s * " * fmt.signed, f"m / {1 << fmt.mantissa_bits}"
    lines = [
        f"{fmt.name}: {fmt.width} bits" + (f"; {fmt.dtype} in NumPy or ml_dtypes" if fmt.dtype else ""),
        "  layout  " + " ".join(letter * count for letter, count in fields.items() if count),
        f"  value   {sign}{f'(1 + {fraction}) * ' * bool(fmt.mantissa_bits)}2^(e - {fmt.bias})",
    ]
    lines += [f"          {sign}{fraction} * 2^{1 - fmt.bias}, where e is 0"] * fmt.subnormals
    nan_text = f"The top bit is 0, and {fmt.nan_encoding:#x}" if fmt.zero_bits else "The largest encoding"
    lines += [
        f"  {_SPECIAL_VALUE_DESCRIPTIONS[fmt.specials]}"
        if fmt.signed
        else f"  There is no sign{', zero' * (not fmt.subnormals)} or infinity. {nan_text} is NaN.",
        "",
    ]
    magnitude_of_one = fmt.bias << fmt.mantissa_bits
    magnitudes = {"min subnormal": 1} if fmt.subnormals else {}
    magnitudes |= {
        "min normal": fmt.subnormals << fmt.mantissa_bits,
        "one": magnitude_of_one,
        "next after one": magnitude_of_one + 1,
    }
    unit_spacing_start = magnitude_of_one + (fmt.mantissa_bits << fmt.mantissa_bits)
    magnitudes |= (
        {"spacing 1 from": unit_spacing_start}
        if fmt.mantissa_bits and unit_spacing_start < fmt.max_magnitude
        else {}
    )
    magnitudes |= {"max finite": fmt.max_magnitude} | (
        {"infinity": fmt.max_magnitude + 1} if fmt.has_infinity else {}
    )
    encodings = {label: magnitude << fmt.padding for label, magnitude in magnitudes.items()}
    encodings |= {} if fmt.nan_encoding is None else {"NaN": fmt.nan_encoding}
    return lines + format_table(
        [
            FormattedValue(label, format_decoded_value(fmt, encoding), "", format_hex(encoding, fmt.width))
            for label, encoding in encodings.items()
        ]
    )


def _format_value_table(fmt: Format) -> list[str]:
    """Tabulate the encodings of `fmt` with their values. For a float, omit those with the sign bit set."""
    omits_negatives = isinstance(fmt, FloatFormat) and fmt.signed
    omitted_bits = fmt.signed + fmt.zero_bits if isinstance(fmt, FloatFormat) else 0
    cells = [
        f"{format_hex(encoding, fmt.width)} {format_value(decode_constant(fmt, encoding))}"
        for encoding in range(1 << fmt.width - omitted_bits)
    ]
    width = max(map(len, cells)) + 2
    count = 1 << ((_LINE_WIDTH - 2) // width).bit_length() - 1
    rows = [
        "  " + "".join(cell.ljust(width) for cell in cells[start : start + count]).rstrip()
        for start in range(0, len(cells), count)
    ]
    return (
        rows
        + [f"  Adding {format_hex(len(cells), fmt.width)} to an encoding negates its value."]
        * omits_negatives
    )
