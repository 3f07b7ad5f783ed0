"""Declarative descriptions of number formats. A new format needs no new logic."""

import re
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Literal

from isa_sim.support import limits
from isa_sim.support.errors import Error, format_suggestion

# ieee: the maximum exponent encodes infinity and NaN. fn: only the maximum magnitude encodes NaN.
# fnuz: the encoding of -0 is the only NaN. none: every encoding is a finite number.
Specials = Literal["ieee", "fn", "fnuz", "none"]


@dataclass(frozen=True)
class IntegerFormat:
    """An unsigned, biased or two's complement integer of `width` bits."""

    name: str
    width: int
    signed: bool = False
    bias: int = 0  # value = encoding - bias

    @property
    def min(self) -> int:
        return -(1 << self.width - 1) if self.signed else -self.bias

    @property
    def max(self) -> int:
        return self.min + (1 << self.width) - 1


@dataclass(frozen=True)
class FloatFormat:
    """A float with sign, exponent, mantissa and ignored padding fields, from the most significant bit down.

    The *magnitude* of an encoding is its exponent and mantissa fields as one integer. It increases with the
    absolute value.
    """

    name: str
    exponent_bits: int
    mantissa_bits: int
    bias: int
    specials: Specials
    signed: bool = True
    subnormals: bool = True  # if False, exponent 0 encodes normal values and the format has no zero
    padding: int = 0
    dtype: str | None = None  # the name of the NumPy or ml_dtypes type
    zero_bits: int = 0  # above the exponent; they are part of the magnitude, so an encoding with a 1 is NaN

    def __hash__(self) -> int:
        return self.bias  # formats are part of many cache keys, and the generated hash is slow

    @cached_property
    def magnitude_bits(self) -> int:
        return self.zero_bits + self.exponent_bits + self.mantissa_bits

    @cached_property
    def width(self) -> int:
        return self.signed + self.magnitude_bits + self.padding

    @cached_property
    def precision(self) -> int:
        return self.mantissa_bits + 1

    @cached_property
    def max_magnitude(self) -> int:
        """The magnitude of the largest finite value."""
        reserved_count = {"ieee": 1 << self.mantissa_bits, "fn": 1}.get(self.specials, 0)
        return (1 << self.exponent_bits + self.mantissa_bits) - 1 - reserved_count

    @cached_property
    def min_ulp_exponent(self) -> int:
        """The exponent of the least significant mantissa bit in the lowest binade."""
        return self.subnormals - self.bias - self.mantissa_bits

    @cached_property
    def max_exponent(self) -> int:
        """The unbiased exponent of the largest finite value."""
        return (self.max_magnitude >> self.mantissa_bits) - self.bias

    @cached_property
    def has_infinity(self) -> bool:
        return self.specials == "ieee"

    @cached_property
    def nan_encoding(self) -> int | None:
        """The encoding of the positive quiet NaN, or None if the format has no NaN."""
        quiet_nan = self.max_magnitude + 1 + (1 << self.mantissa_bits >> 1)
        encoding = {"ieee": quiet_nan, "fn": self.max_magnitude + 1, "fnuz": 1 << self.magnitude_bits}.get(
            self.specials
        )
        return None if encoding is None else encoding << self.padding


@dataclass(frozen=True)
class TableFormat:
    """A lookup table with one value for each encoding. Infinities, NaN and -0 are stored as floats."""

    name: str
    values: tuple[Fraction | float, ...] = field(compare=False)
    values_repr: str = ""  # compared instead of `values`, in which -0.0 equals 0

    @property
    def width(self) -> int:
        return (len(self.values) - 1).bit_length()


Format = IntegerFormat | FloatFormat | TableFormat

FLOAT_FORMATS = {
    fmt.name: fmt
    for fmt in (
        FloatFormat("f64", 11, 52, 1023, "ieee", dtype="float64"),
        FloatFormat("f32", 8, 23, 127, "ieee", dtype="float32"),
        FloatFormat("tf32", 8, 10, 127, "ieee", padding=13, dtype="float32"),
        FloatFormat("bf16", 8, 7, 127, "ieee", dtype="bfloat16"),
        FloatFormat("f16", 5, 10, 15, "ieee", dtype="float16"),
        FloatFormat("e4m3", 4, 3, 7, "fn", dtype="float8_e4m3fn"),
        FloatFormat("e5m2", 5, 2, 15, "ieee", dtype="float8_e5m2"),
        FloatFormat("e4m3fnuz", 4, 3, 8, "fnuz", dtype="float8_e4m3fnuz"),
        FloatFormat("e5m2fnuz", 5, 2, 16, "fnuz", dtype="float8_e5m2fnuz"),
        FloatFormat("e2m3", 2, 3, 1, "none", dtype="float6_e2m3fn"),
        FloatFormat("e3m2", 3, 2, 3, "none", dtype="float6_e3m2fn"),
        FloatFormat("e2m1", 2, 1, 1, "none", dtype="float4_e2m1fn"),
        FloatFormat("e8m0", 8, 0, 127, "fn", signed=False, subnormals=False, dtype="float8_e8m0fnu"),
    )
}
F16, F32, F64 = FLOAT_FORMATS["f16"], FLOAT_FORMATS["f32"], FLOAT_FORMATS["f64"]
# The unsigned formats of block scales. For compatibility, a `format` clause can redefine their names.
UE4M3 = FloatFormat("ue4m3", 4, 3, 7, "fn", signed=False, dtype="float8_e4m3fn", zero_bits=1)
UE5M3 = FloatFormat("ue5m3", 5, 3, 15, "fn", signed=False, dtype="float8_e5m3fnu")
SCALE_FORMATS = (UE4M3, UE5M3)

_ALIASES = {fmt.dtype: fmt for fmt in reversed(FLOAT_FORMATS.values())} | {
    "e4m3fn": FLOAT_FORMATS["e4m3"],
    "ue8m0": FLOAT_FORMATS["e8m0"],
    "ue4m3": UE4M3,
    "ue5m3": UE5M3,
    "float8_e5m3fnu": UE5M3,
}
_AMBIGUOUS_NAMES = {
    "fp8": "e4m3, e4m3fnuz, e5m2 or e5m2fnuz",
    "f8": "e4m3, e4m3fnuz, e5m2 or e5m2fnuz",
    "float8": "e4m3, e4m3fnuz, e5m2 or e5m2fnuz",
    "float8_e4m3": "e4m3 (ml_dtypes' float8_e4m3fn) or e4m3fnuz",
    "bf8": "e5m2 or e5m2fnuz",
    "fp6": "e2m3 or e3m2",
}
_SUGGESTED_NAMES = {"fp4": "e2m1", "bf6": "e3m2", "half": "f16", "float": "f32", "double": "f64"}
_INTEGER_NAME_PATTERN = re.compile(r"(b|u|s|int|uint)([1-9][0-9]{0,5})|u([1-9][0-9]?)b([0-9]{1,20})")
FORMAT_NAMES = [
    *FLOAT_FORMATS,
    *(fmt.name for fmt in SCALE_FORMATS),
    "u4b8",
    "u8b128",
    *(f"{prefix}{width}" for prefix in "bus" for width in (4, 8, 16, 32, 64)),
]


@lru_cache(1024)
def find_format(name: str) -> Format | None:
    """Return the built-in format called `name`, or None if there is none."""
    if fmt := FLOAT_FORMATS.get(name) or _ALIASES.get(name):
        return fmt
    match = _INTEGER_NAME_PATTERN.fullmatch(name)
    if not match:
        return None
    if match[3]:
        return IntegerFormat(name, int(match[3]), bias=int(match[4]))
    prefix = {"int": "s", "uint": "u"}.get(match[1], match[1])
    limits.check_limit(int(match[2]), limits.MAX_VALUE_BITS, "bits in a format")
    return IntegerFormat(prefix + match[2], int(match[2]), signed=prefix == "s")


def reject_ambiguous_name(name: str) -> None:
    """Raise `Error` if `name`, such as `fp8`, is in common use for more than one format."""
    if name in _AMBIGUOUS_NAMES:
        raise Error(
            f"ambiguous format name `{name}`: it matches several formats",
            hint=f"Use {_AMBIGUOUS_NAMES[name]}.",
        )


def resolve_format(name: str, custom_formats: dict[str, Format] | None = None) -> Format:
    """Return the format called `name` from `custom_formats` or the built-in formats, or raise `Error`."""
    custom_formats = custom_formats or {}
    if fmt := custom_formats.get(name) or find_format(name):
        return fmt
    reject_ambiguous_name(name)
    candidates = (
        [_SUGGESTED_NAMES[name]]
        if name in _SUGGESTED_NAMES
        else [*FORMAT_NAMES, *custom_formats, *map(str, _ALIASES)]
    )
    raise Error(f"unknown format `{name}`", hint=format_suggestion(name, candidates))


def is_raw(fmt: Format | None) -> bool:
    """Return whether `fmt` is None or `bN`, so that its bits have no numeric interpretation."""
    return fmt is None or fmt.name == f"b{fmt.width}"
