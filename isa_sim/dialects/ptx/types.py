"""PTX's types, and the compatibility of a register's declared type with an operand's type."""

import re
from functools import cache

REGISTER_WIDTHS = {
    "pred": 1,
    **{f"{prefix}{width}": width for prefix in "bus" for width in (8, 16, 32, 64)},
    "b128": 128,
    "f16": 16,
    "f16x2": 32,
    "f32": 32,
    "f64": 64,
}
# The register type of each inline assembly constraint letter. `b` and `c` are LLVM's, and Triton uses them.
CONSTRAINT_TYPES = {
    "b": "pred",
    "c": "b16",
    "h": "b16",
    "r": "b32",
    "l": "b64",
    "q": "b128",
    "f": "f32",
    "d": "f64",
}


@cache
def is_type(modifier: str) -> bool:
    return bool(re.fullmatch(r"pred|(?:[busf]|bf|tf)\d+(?:x\d)?|u?e\dm\d(?:p4)?(?:x\d)?|s2f6x2", modifier))


def is_integer_type(type_name: str) -> bool:
    return bool(re.fullmatch(r"[us]\d+", type_name))


def is_bit_type(type_name: str) -> bool:
    """Return whether `type_name` is untyped bits. A spec can view them as elements, as in `b8x4`."""
    return bool(re.fullmatch(r"b\d+(?:x\d+)?", type_name))


def is_compatible(declared_type: str, operand_type: str) -> bool:
    """Return whether a register of `declared_type` can be an operand of `operand_type`, ignoring widths.

    A `.b` type is compatible with every type except `.pred`, and a signed type with an unsigned type.
    """
    if "pred" in (declared_type, operand_type):
        return declared_type == operand_type
    return (
        is_bit_type(declared_type)
        or is_bit_type(operand_type)
        or declared_type == operand_type
        or (is_integer_type(operand_type) and (is_integer_type(declared_type) or declared_type == "f16x2"))
        or (declared_type == "f16x2" and operand_type in ("u16x2", "s16x2"))
    )
