"""An LLVM IR template on vectors for each word operation. The interpreter and all kernels use these.

A comparison returns 0 or 1, and `select` treats any nonzero word as true. A shift by 32 or more shifts out
all bits.
"""

import re

from isa_sim.numbers.hostfloat import HostFloats

_FLOAT_OPERANDS = "%x = bitcast [i32] %a to [float]\n%y = bitcast [i32] %b to [float]\n"
_FLOAT_RESULT = "\n%d = bitcast [float] %z to [i32]"
_GATHER = (
    "%g = getelementptr i32, ptr %t, [i32] %a\n"
    "%d = call [i32] @llvm.masked.gather([ptr] align 4 %g, [i1] splat (i1 true), [i32] poison)"
)


def _build_comparison_template(comparison: str) -> str:
    return f"%t = {comparison}\n%d = zext [i1] %t to [i32]"


def _build_shift_template(opcode: str) -> str:
    return (
        f"%x = {opcode} [i32] %a, %b\n%t = icmp ult [i32] %b, splat (i32 32)\n"
        "%d = select [i1] %t, [i32] %x, [i32] zeroinitializer"
    )


TEMPLATES = {
    **{name: f"%d = {name} [i32] %a, %b" for name in ("add", "sub", "mul", "and", "or", "xor")},
    **{name: _build_comparison_template(f"icmp {name} [i32] %a, %b") for name in ("eq", "ult", "slt")},
    **{
        name: f"%d = call [i32] @llvm.{name}([i32] %a, [i32] %b)" for name in ("umin", "umax", "smin", "smax")
    },
    "shl": _build_shift_template("shl"),
    "shr": _build_shift_template("lshr"),
    "sar": "%x = call [i32] @llvm.umin([i32] %b, [i32] splat (i32 31))\n%d = ashr [i32] %a, %x",
    "select": "%t = icmp ne [i32] %a, zeroinitializer\n%d = select [i1] %t, [i32] %b, [i32] %c",
    # Entry `a` of the table at the address `b + (c << 32)`, which must be equal in all lanes.
    "lookup": "%l = extractelement [i32] %b, i32 0\n%h = extractelement [i32] %c, i32 0\n"
    "%x = zext i32 %l to i64\n%y = zext i32 %h to i64\n%s = shl i64 %y, 32\n%z = or i64 %x, %s\n"
    f"%t = inttoptr i64 %z to ptr\n{_GATHER}",
    # AVX2 has no vector `ctlz`, so this reads the exponent of a float. Clearing a bit 8 below the leading one
    # prevents a carry into that exponent.
    "clz": "%s = lshr [i32] %a, splat (i32 8)\n%n = xor [i32] %s, splat (i32 -1)\n%v = and [i32] %a, %n\n"
    "%f = sitofp [i32] %v to [float]\n%w = bitcast [float] %f to [i32]\n%e = lshr [i32] %w, splat (i32 23)\n"
    "%x = sub [i32] splat (i32 158), %e\n%y = call [i32] @llvm.smax([i32] %x, [i32] zeroinitializer)\n"
    "%d = call [i32] @llvm.smin([i32] %y, [i32] splat (i32 32))",
    "mulhi": "%x = zext [i32] %a to [i64]\n%y = zext [i32] %b to [i64]\n%z = mul [i64] %x, %y\n"
    "%t = lshr [i64] %z, splat (i64 32)\n%d = trunc [i64] %t to [i32]",
    # The divisor may be zero in the padding lanes after the last row.
    "udiv": "%x = call [i32] @llvm.umax([i32] %b, [i32] splat (i32 1))\n%d = udiv [i32] %a, %x",
    **{
        name: f"{_FLOAT_OPERANDS}%z = {name} [float] %x, %y{_FLOAT_RESULT}"
        for name in ("fadd", "fmul", "fdiv")
    },
    "ffma": f"{_FLOAT_OPERANDS}%t = bitcast [i32] %c to [float]\n"
    f"%z = call [float] @llvm.fma([float] %x, [float] %y, [float] %t){_FLOAT_RESULT}",
    "fless": _FLOAT_OPERANDS + _build_comparison_template("fcmp olt [float] %x, %y"),
    "fnan": "%x = bitcast [i32] %a to [float]\n" + _build_comparison_template("fcmp uno [float] %x, %x"),
    "from_s32": f"%z = sitofp [i32] %a to [float]{_FLOAT_RESULT}",
    "from_half": "%x = trunc [i32] %a to [i16]\n%y = bitcast [i16] %x to [half]\n"
    f"%z = fpext [half] %y to [float]{_FLOAT_RESULT}",
    "to_half": "%x = bitcast [i32] %a to [float]\n%y = fptrunc [float] %x to [half]\n"
    "%z = bitcast [half] %y to [i16]\n%d = zext [i16] %z to [i32]",
}
PRIMITIVE_NAMES = tuple(TEMPLATES)


def get_available_names(floats: HostFloats) -> list[str]:
    """Return the names of the primitives that a target with the capabilities `floats` supports."""
    return [name for name in PRIMITIVE_NAMES if floats.has_f16_conversion or not name.endswith("_half")]


def expand_vector_types(text: str, lane_count: int) -> str:
    """Replace each `[type]` in `text` with a vector of `lane_count` elements of that type."""
    return re.sub(r"\[(i\d+|float|half|ptr)\]", rf"<{lane_count} x \1>", text)


def emit_primitive(name: str, result: str, *operands: str) -> str:
    """Return LLVM IR that applies the primitive `name` to `operands`, with `[type]` still unexpanded."""
    return _instantiate_template(TEMPLATES[name], {"d": result, **dict(zip("abc", operands, strict=False))})


def emit_table_lookup(result: str, index: str, table_symbol: str) -> str:
    """Return LLVM IR that loads entry `index` of the global array `table_symbol`."""
    return _instantiate_template(_GATHER, {"d": result, "a": index, "t": table_symbol})


def _instantiate_template(template: str, values: dict[str, str]) -> str:
    return re.sub(r"%(\w)\b", lambda match: values.get(match[1], f"{values['d']}.{match[1]}"), template)
