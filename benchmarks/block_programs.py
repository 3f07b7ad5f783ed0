"""Generates programs of any size that take the maximum of a block, or quantize blocks, with their claims."""

from typing import NamedTuple

_WIDTHS = {"f32": 32, "f16": 16, "bf16": 16}


def _format_loop(label, count, body, **pointer_steps):
    """Return PTX that executes `body` `count` times, and advances each pointer in `pointer_steps`."""
    increments = "".join(f" add.u64 {name}, {name}, {step};" for name, step in pointer_steps.items())
    counter = f"{label}_count"
    return (
        f"mov.u32 {counter}, {count};\n{label}: {body}{increments}\n"
        f"sub.u32 {counter}, {counter}, 1; setp.ne.u32 more, {counter}, 0; @more bra {label};\n"
    )


def build_maximum(count, fmt="f32", style="chain", omitted_index=None):
    """Return PTX for the largest magnitude of `count` values of `fmt`, with a claim against `max()`.

    `style` is "chain", "tree", "bits" (an integer comparison of magnitudes) or "loop". An unrolled program
    skips the element at `omitted_index`, which makes the claim false.
    """
    width = _WIDTHS[fmt]
    size, indices = width // 8, [index for index in range(count) if index != omitted_index]
    clauses = (
        f"//@ target sm_90\n//@ in x: {fmt}[{count}] = [p]\n//@ out y: {fmt} = m\n"
        f"//@ assume not isnan(x[i])\n//@ expect y == max(abs(x[k]) for k in range({count}))\n"
    )
    if style == "tree":
        lines = [f"ld.global.b{width} v, [p+{size * index}]; abs.{fmt} t{index}, v;" for index in indices]
        while len(indices) > 1:
            pairs = zip(indices[::2], indices[1::2], strict=False)
            lines += [f"max.{fmt} t{left}, t{left}, t{right};" for left, right in pairs]
            indices = indices[::2]
        return clauses + "\n".join(lines) + f"\nmov.b{width} m, t{indices[0]};\n"
    update = (
        f"and.b{width} t, v, {(1 << width - 1) - 1:#x}; max.u{width} m, m, t;"
        if style == "bits"
        else f"abs.{fmt} t, v; max.{fmt} m, m, t;"
    )
    code = (
        _format_loop("scan", count, f"ld.global.b{width} v, [p]; {update}", p=size)
        if style == "loop"
        else "".join(f"ld.global.b{width} v, [p+{size * index}]; {update}\n" for index in indices)
    )
    return f"{clauses}mov.b{width} m, 0;\n{code}"


class Quantizer(NamedTuple):
    """The parts of a quantizer of bf16 values that depend on its format."""

    block_size: int
    element_format: str
    scale_format: str
    scale_claim: str  # the scale of a block, from its largest magnitude `amax(b)`
    element_claim: str  # an element, from its input `v` and its block's `scale`
    scale_code: str  # stores the scale for the maximum in `m`, and sets `factor`
    pair_code: str  # converts and stores the f32 values in `v0` and `v1`
    pair_bytes: int


def _build_mx_quantizer(element_format, max_exponent, pair_bytes):
    """Return the MX quantizer to `element_format`, whose largest binade is `2 ** max_exponent`."""
    return Quantizer(
        32,
        element_format,
        "e8m0",
        f"frombits(e8m0, max((bits(f32(amax(b))) >> 23) - {max_exponent}, 1))",
        f"{element_format}(v / scale, saturate=True)",
        f"shr.u32 e, m, 23; sub.s32 e, e, {max_exponent}; max.s32 e, e, 1; st.global.u8 [r], e;\n"
        "sub.s32 e, 254, e; shl.b32 factor, e, 23; add.u64 r, r, 1;",
        "mul.rn.f32 v0, v0, factor; mul.rn.f32 v1, v1, factor;\n"
        f"cvt.rn.satfinite.{element_format}x2.f32 pair, v1, v0; st.global.b{8 * pair_bytes} [q], pair;",
        pair_bytes,
    )


def _build_dividing_quantizer(block_size, element_format, max_value, conversion_code):
    """Return the quantizer whose f32 scale maps a block's maximum to `max_value` of `element_format`."""
    return Quantizer(
        block_size,
        element_format,
        "f32",
        f"f32(max(amax(b), 2 ** -30) / {max_value})",
        f"{element_format}(f32(v / scale), saturate=True, nan=0)",
        f"max.f32 m, m, 0f30800000; div.rn.f32 factor, m, {max_value}.0;\n"
        "st.global.f32 [r], factor; add.u64 r, r, 4;",
        f"div.rn.f32 v0, v0, factor; div.rn.f32 v1, v1, factor;\n{conversion_code}",
        2,
    )


QUANTIZERS = {
    "MXFP4": _build_mx_quantizer("e2m1", 2, 1),
    "MXFP8": _build_mx_quantizer("e4m3", 8, 2),
    "FP8 per 128": _build_dividing_quantizer(
        128, "e4m3", 448, "cvt.rn.satfinite.e4m3x2.f32 pair, v1, v0; st.global.b16 [q], pair;"
    ),
    "int8 per 32": _build_dividing_quantizer(
        32,
        "s8",
        127,
        "cvt.rni.sat.s8.f32 c, v0; st.global.s8 [q], c; cvt.rni.sat.s8.f32 c, v1; st.global.s8 [q+1], c;",
    ),
}


def build_quantizer(quantizer, count, block_size):
    """Return PTX that applies `quantizer` to `count` values in blocks of `block_size`, with its claim."""
    block_count = count // block_size
    clauses = f"""\
//@ target sm_100a
//@ in  x: bf16[{count}] = [p]
//@ out y: {quantizer.element_format}[{count}] = [q]
//@ out s: {quantizer.scale_format}[{block_count}] = [r]
//@ assume abs(x[i]) < inf
//@ let amax(b) = max(abs(x[{block_size} * b + k]) for k in range({block_size}))
//@ let quantize(v, scale) = {quantizer.element_claim}
//@ expect s[b] == {quantizer.scale_claim} for b in range({block_count})
//@ expect y[i] == quantize(x[i], s[i // {block_size}])
"""
    scan = "ld.global.b16 h, [t]; cvt.f32.bf16 v, h; abs.f32 v, v; max.f32 m, m, v;"
    convert = "ld.global.v2.b16 {h0, h1}, [p]; cvt.f32.bf16 v0, h0; cvt.f32.bf16 v1, h1;\n"
    block = (
        "mov.f32 m, 0.0; mov.u64 t, p;\n"
        + _format_loop("scan", block_size, scan, t=2)
        + f"{quantizer.scale_code}\n"
        + _format_loop("convert", block_size // 2, convert + quantizer.pair_code, p=4, q=quantizer.pair_bytes)
    )
    return clauses + _format_loop("block", block_count, block)
