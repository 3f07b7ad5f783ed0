"""A NumPy interpreter for the few PTX instructions in the Aphrodite converters and their mutants.

It is the reference model of the mutation test, so it must share no code with isa_sim. Each register also
tracks the input bits on which each of its bits may depend, so that a caller can test all cases exhaustively.
"""

import re
from functools import reduce
from operator import or_
from typing import NamedTuple

import ml_dtypes
import numpy as np
from gfloat import RoundMode, formats, round_ndarray

FLOAT_FORMATS = {
    "f16": (np.float16, formats.format_info_binary16),
    "bf16": (ml_dtypes.bfloat16, formats.format_info_bfloat16),
    "f32": (np.float32, formats.format_info_binary32),
}
ROUNDING_MODES = {
    "rn": RoundMode.TiesToEven,
    "rz": RoundMode.TowardZero,
    "rm": RoundMode.TowardNegative,
    "rp": RoundMode.TowardPositive,
}


class Register(NamedTuple):
    """The values of a register in every run, and the input dependencies of each of its bits."""

    words: np.ndarray  # uint32: one for each run, or a single one for a constant
    dependencies: list  # for each bit, a mask of the input bits that may affect it


def decode_words(words, format_name):
    """Return `words` decoded as `format_name`, in a float64 array of shape (runs, elements)."""
    return words.view(FLOAT_FORMATS[format_name][0]).reshape(len(words), -1).astype(np.float64)


def encode_values(values, format_name, rounding):
    dtype, info = FLOAT_FORMATS[format_name]
    return round_ndarray(info, values, ROUNDING_MODES[rounding]).astype(dtype).view(np.uint32).ravel()


def add_round_to_odd(a, b, rounding):
    """Return `a + b` rounded to odd, so that a second rounding to a narrower format is correct."""
    total = -(-a - b) if rounding == "rm" else a + b  # rounding down makes x - x negative zero
    b_rounded = total - a
    rounding_error = (a - (total - b_rounded)) + (b - b_rounded)
    needs_increment = np.isfinite(total) & (rounding_error != 0) & (total.view(np.uint64) & 1 == 0)
    return np.where(needs_increment, np.nextafter(total, np.copysign(np.inf, rounding_error)), total)


def merge_masks(masks):
    return reduce(or_, masks)


def execute_arithmetic(name, rounding, format_name, *sources):
    a, b, *c = (decode_words(source.words, format_name) for source in sources)
    exact = {
        "add": lambda: add_round_to_odd(a, b, rounding),
        "sub": lambda: add_round_to_odd(a, -b, rounding),
        "mul": lambda: a * b,
        "fma": lambda: add_round_to_odd(a * b, *c, rounding),
    }[name]()
    width = 32 // a.shape[1]
    dependencies = []
    for start in range(0, 32, width):
        dependencies += [
            merge_masks(mask for source in sources for mask in source.dependencies[start : start + width])
        ] * width
    return Register(encode_values(exact, format_name, rounding), dependencies)


def execute_packed_cvt(rounding, format_name, upper, lower):
    values = np.hstack([decode_words(source.words, "f32") for source in (lower, upper)])
    return Register(
        encode_values(values, format_name, rounding),
        [merge_masks(lower.dependencies)] * 16 + [merge_masks(upper.dependencies)] * 16,
    )


def execute_prmt(a, b, selector):
    words, dependencies = 0, []
    for byte_index in range(4):
        digit = selector.words.item() >> 4 * byte_index
        source, start = (b if digit & 4 else a), 8 * (digit & 3)
        byte, byte_dependencies = source.words >> start & 0xFF, source.dependencies[start : start + 8]
        if digit & 8:
            byte, byte_dependencies = (byte >> 7) * 0xFF, byte_dependencies[7:] * 8
        words = words | byte << 8 * byte_index
        dependencies += byte_dependencies
    return Register(words, dependencies)


def execute_lop3(a, b, c, table):
    words = np.zeros_like(a.words)
    for row in range(8):
        if table.words.item() >> row & 1:
            x, y, z = (
                source.words if row & bit else ~source.words for source, bit in ((a, 4), (b, 2), (c, 1))
            )
            words |= x & y & z
    return Register(
        words,
        [merge_masks(masks) for masks in zip(a.dependencies, b.dependencies, c.dependencies, strict=True)],
    )


def execute_shift(opcode, a, amount):
    shift_count = amount.words.item()
    if opcode == "shl.b32":
        return Register(a.words << shift_count, ([0] * shift_count + a.dependencies)[:32])
    if opcode == "shr.s32":
        return Register(
            (a.words.view(np.int32) >> shift_count).view(np.uint32),
            (a.dependencies + a.dependencies[31:] * shift_count)[shift_count:],
        )
    return Register(a.words >> shift_count, (a.dependencies + [0] * shift_count)[shift_count:])


def execute_instruction(opcode, *sources):
    if opcode == "mov.b32":
        return sources[0]
    if opcode == "prmt.b32":
        return execute_prmt(*sources)
    if opcode == "lop3.b32":
        return execute_lop3(*sources)
    if opcode in ("shl.b32", "shr.s32", "shr.u32", "shr.b32"):
        return execute_shift(opcode, *sources)
    if match := re.fullmatch(r"cvt\.(r[nz])\.(b?f16)x2\.f32", opcode):
        return execute_packed_cvt(*match.groups(), *sources)
    if match := re.fullmatch(r"(add|sub|mul|fma)(?:\.rn)?\.(b?f16)x2", opcode):
        return execute_arithmetic(match[1], "rn", match[2], *sources)
    if match := re.fullmatch(r"(add|sub|mul)(?:\.(r[nzmp]))?\.f32", opcode):
        return execute_arithmetic(match[1], match[2] or "rn", "f32", *sources)
    raise NotImplementedError(opcode)


def parse_constant(text):
    """Evaluate `text`, which is a literal or a lop3 table of the form (A & B) ^ C or (A & B) | C."""
    if match := re.fullmatch(r"\((\w+) & (\w+)\) ([|^]) (\w+)", text):
        masked, last = parse_constant(match[1]) & parse_constant(match[2]), parse_constant(match[4])
        return masked | last if match[3] == "|" else masked ^ last
    return int(text.replace("0f", "0x", 1) if text.startswith("0f") else text, 0)


def run_program(text, words):
    """Run the PTX `text` on the input `words`, and return the registers of its output port."""
    source = re.search(r"//@ in .*= (\w+)", text)[1]
    results = re.search(r"//@ out .*= (.*)", text)[1].split(", ")
    registers = {source: Register(words, [1 << bit for bit in range(32)])}

    def read_operand(operand):
        if operand.isidentifier():
            return registers[operand]
        return Register(np.array([parse_constant(operand)], np.uint32), [0] * 32)

    for statement in re.sub(r"//.*", "", text).split(";")[:-1]:
        opcode, operands = statement.split(maxsplit=1)
        if opcode != ".reg":
            destination, *sources = operands.split(", ")
            with np.errstate(all="ignore"):
                registers[destination] = execute_instruction(opcode, *map(read_operand, sources))
    return [registers[name] for name in results]
