"""Text formatting of encodings and exact values."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import Decimal, localcontext
from fractions import Fraction
from functools import lru_cache

from isa_sim.ir.integers import build_constant
from isa_sim.numbers.encoding import decode_number, encode_exactly, to_real
from isa_sim.numbers.formats import FloatFormat, Format, TableFormat
from isa_sim.numbers.reals import Real
from isa_sim.numbers.softfloat import evaluate_constant

_MAX_DIGITS, _MAX_SHORT_DIGITS = 20, 11
_MAX_LINE_LENGTH = 80


def format_value(value: Fraction | float, max_digits: int = _MAX_DIGITS) -> str:
    """Format `value` in decimal: exactly, or truncated to `max_digits` digits and marked with `...`."""
    if isinstance(value, float):
        return "nan" if math.isnan(value) else "-0" if value == 0 else str(value)
    is_short_integer = value.denominator == 1 and abs(value) < 10**_MAX_DIGITS
    with localcontext(prec=_MAX_DIGITS if is_short_integer else max_digits, rounding="ROUND_DOWN"):
        decimal = (Decimal(value.numerator) / Decimal(value.denominator)).normalize()
    notation = "f" if -8 < decimal.adjusted() < _MAX_DIGITS else "e"
    digits, separator, exponent = format(decimal, notation).partition("e")
    return digits + ("" if Fraction(decimal) == value else "...") + separator + exponent


@lru_cache(maxsize=1 << 16)
def decode_constant(fmt: Format, encoding: int) -> Fraction | float:
    """Return the value of `encoding` in `fmt`: a float for infinity, NaN and -0, and otherwise a fraction."""
    return evaluate_constant(to_real(decode_number(fmt, build_constant(encoding))))


def format_decoded_value(fmt: Format, encoding: int) -> str:
    """Format the value of `encoding` compactly, with enough digits to distinguish adjacent `fmt` values."""
    return format_value(decode_constant(fmt, encoding), _MAX_SHORT_DIGITS if fmt.width <= 32 else _MAX_DIGITS)


def format_hex(encoding: int, width: int) -> str:
    """Format `encoding` in hexadecimal, zero-padded to `width` bits."""
    return f"0x{encoding:0{-(-width // 4)}x}"


def get_field_widths(fmt: Format) -> list[int]:
    """Return the sign, exponent, mantissa and padding widths of a float `fmt`, or else its total width."""
    if isinstance(fmt, FloatFormat):
        return [fmt.signed + fmt.zero_bits, fmt.exponent_bits, fmt.mantissa_bits, fmt.padding]
    return [fmt.width]


def format_bit_fields(fmt: Format, encoding: int) -> str:
    """Format `encoding` in binary, grouped by field if `fmt` is a float format and by byte otherwise."""
    digits = f"{encoding:0{fmt.width}b}"
    byte_widths = [fmt.width % 8, *[8] * (fmt.width // 8)]
    widths = get_field_widths(fmt) if isinstance(fmt, FloatFormat) else byte_widths
    starts = [sum(widths[:index]) for index in range(len(widths))]
    return " ".join(
        digits[start : start + width] for start, width in zip(starts, widths, strict=True) if width
    )


@dataclass(frozen=True)
class FormattedValue:
    """A labeled number as text. `format`, `hex` and `fields` are empty if the number has no encoding."""

    label: str
    value: str
    format: str = ""
    hex: str = ""
    fields: str = ""

    @classmethod
    def from_encoding(cls, label: str, fmt: Format, encoding: int) -> FormattedValue:
        return cls(
            label,
            format_value(decode_constant(fmt, encoding)),
            fmt.name,
            format_hex(encoding, fmt.width),
            format_bit_fields(fmt, encoding),
        )

    @classmethod
    def from_value(cls, label: str, value: Real, fmt: Format | None) -> FormattedValue:
        """Format the constant `value`, with its encoding if it is exactly representable in `fmt`."""
        if (
            fmt
            and not isinstance(fmt, TableFormat)
            and not (result := encode_exactly(value, fmt)).domain_errors
        ):
            return cls.from_encoding(label, fmt, result.encoding.lo)
        return cls(label, format_value(evaluate_constant(value)))


def _align_columns(rows: list[list[str]], indent: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded_rows = (
        (cell.ljust(width) for cell, width in zip(row, widths, strict=True) if width) for row in rows
    )
    return [(indent + "  ".join(row)).rstrip() for row in padded_rows]


def format_table(rows: list[FormattedValue], indent: str = "  ") -> list[str]:
    """Format `rows` as aligned lines with the prefix `indent`.

    If a line would exceed 80 columns, each encoding is put on a separate line below its label and value.
    """
    lines = _align_columns([[row.label, row.format, row.hex, row.fields, row.value] for row in rows], indent)
    if all(len(line) <= _MAX_LINE_LENGTH for line in lines):
        return lines
    encoding_lines = _align_columns([[row.format, row.hex, row.fields] for row in rows], indent + "  ")
    if any(len(line) > _MAX_LINE_LENGTH for line in encoding_lines):
        encoding_lines = _align_columns([[row.format, row.hex] for row in rows], indent + "  ")
    line_pairs = (
        (f"{indent}{row.label}: {row.value}", encoding_line)
        for row, encoding_line in zip(rows, encoding_lines, strict=True)
    )
    return [line for pair in line_pairs for line in pair if line]
