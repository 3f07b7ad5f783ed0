"""Compiles the same C expressions for the host and for an AMD target, and compares their results."""

import ctypes
import re
import shutil
import subprocess
import warnings

import ml_dtypes
import numpy as np

import isa_sim

CLANG = shutil.which("clang-22")
C_TYPES = {
    "f64": ("double", np.float64),
    "f32": ("float", np.float32),
    "f16": ("_Float16", np.float16),
    "bf16": ("__bf16", ml_dtypes.bfloat16),
    "s64": ("long", np.int64),
    "u64": ("unsigned long", np.uint64),
    "s32": ("int", np.int32),
    "u32": ("unsigned", np.uint32),
}
BUILTIN_SUFFIXES = {"f64": "", "f32": "f", "f16": "f16"}
# In a template, `@name` is the builtin for the operand type, and T is that type. Adding zero makes a zero
# result positive where C does not specify its sign.
TEMPLATES = {
    "sum": "a + b",
    "difference": "-@fabs(a) - b",
    "product": "a * b",
    "constant_product": "a * (T)0.1 + (T)448",
    "fused": "@fma(a, b, -a)",
    "fused_constant": "@fma(a, (T)3, b)",
    "minimum": "@fmin(a, b) + (T)0",
    "clamp": "@fmin(@fmax(a, (T)-448), (T)448)",
    "unit_clamp": "@fmin(@fmax(a * b, (T)0), (T)1) + (T)0",
    "floor": "@floor(a)",
    "ceil": "@ceil(a)",
    "trunc": "@trunc(a)",
    "rint": "@rint(a)",
    "round": "@round(a)",
    "fraction": "a != a ? a : @fabs(a) == @inf() ? 0 : @fmin(a - @floor(a), BELOW_ONE)",
    "ldexp": "@ldexp(a, read_low_bits(&b) >> (sizeof b == 8 ? 4 : sizeof b == 4 ? 7 : 10))",
    "frexp": "({ int e; T m = @frexp(a, &e); __builtin_isfinite(a) ? m + (T)e : a; })",
    "comparisons": "(a < b) + 2 * (a >= b) + 4 * (a == b) + 8 * !(a > 3) + 16 * __builtin_isunordered(a, b)",
    "class": "(T)(__builtin_isnormal(a) + 2 * __builtin_isinf(a) + 4 * __builtin_isfpclass(b, 0x90))",
}
BELOW_ONE = {"f64": "0x1.fffffffffffffp-1", "f32": "0x1.fffffep-1f", "f16": "(T)0x1.ffcp-1"}


def _list_functions():
    """Yield the name, result type, operand type and expression of each function of `a` and `b`."""
    for operand_type, suffix in BUILTIN_SUFFIXES.items():
        for name, template in TEMPLATES.items():
            expression = re.sub(r"@(\w+)", rf"__builtin_\g<1>{suffix}", template)
            expression = expression.replace("BELOW_ONE", BELOW_ONE[operand_type])
            yield f"{name}_{operand_type}", operand_type, operand_type, expression
    for source in C_TYPES:
        for destination, (_, dtype) in C_TYPES.items():
            if source == destination or (source[0] in "su" and destination[0] in "su"):
                continue
            expression = "a"
            if destination[0] in "su":
                limits = np.iinfo(dtype)
                expression = (
                    f"(double)a > {limits.min - 1:.1f} && (double)a < {limits.max + 1:.1f} ? (R)a : 7"
                )
            yield f"{source}_to_{destination}", destination, source, expression


FUNCTIONS = {name: signature for name, *signature in _list_functions()}


def _format_source(is_host):
    lines = ["static short read_low_bits(void *p) { short n; __builtin_memcpy(&n, p, 2); return n; }"]
    for name, (result_type, operand_type, expression) in FUNCTIONS.items():
        result, operand = C_TYPES[result_type][0], C_TYPES[operand_type][0]
        lines.append(
            f"{result} {name}({operand} a, {operand} b) "
            f"{{ typedef {operand} T; typedef {result} R; return {expression}; }}"
        )
        if is_host:
            lines.append(
                f"void map_{name}({result} *y, {operand} *a, {operand} *b, long n) "
                f"{{ while (n--) y[n] = {name}(a[n], b[n]); }}"
            )
    return "\n".join(lines)


def _run_clang(source, output_path, *options):
    command = [CLANG, "-xc", "-", "-w", "-ffp-contract=off", "-fno-math-errno", "-o", output_path, *options]
    subprocess.run(command, input=source, text=True, check=True)
    return output_path


def compile_host_library(output_directory):
    options = ["-O1", "-shared", "-fPIC", "-fexcess-precision=16", "-lm"]
    return ctypes.CDLL(_run_clang(_format_source(True), output_directory / "host.so", *options))


def compile_amd_assembly(output_directory, target, *options):
    options = ["--target=amdgcn-amd-amdhsa", "-nogpulib", f"-mcpu={target}", "-O2", "-S", *options]
    return _run_clang(_format_source(False), output_directory / f"{target}.s", *options)


def generate_operands(type_name, seed, row_count=1024):
    """Return random encodings, moderate values, ties and special values. Every NaN is quiet."""
    rng, dtype = np.random.default_rng(seed), np.dtype(C_TYPES[type_name][1])
    values = rng.integers(0, 256, row_count * dtype.itemsize, np.uint8).view(dtype)
    if dtype.kind in "iu":
        return values >> rng.integers(0, 8 * dtype.itemsize, row_count).astype(dtype)
    info = ml_dtypes.finfo(dtype)
    special_values = [
        0,
        0.5,
        1,
        3,
        448,
        np.inf,
        np.nan,
        info.max,
        info.tiny,
        info.smallest_subnormal,
        2**31,
        2**63,
    ]
    candidates = [
        values,
        rng.normal(size=row_count) * 2.0 ** rng.integers(-30, 70, row_count),
        rng.integers(-1 << 13, 1 << 13, row_count) / 2.0 ** rng.integers(0, 12, row_count),
        rng.choice(np.array(special_values, np.float64), row_count) * rng.choice([-1, 1], row_count),
    ]
    with np.errstate(all="ignore"):
        values = np.stack([column.astype(dtype) for column in candidates])[
            rng.integers(0, 4, row_count), range(row_count)
        ]
        values[np.isnan(values)] = np.nan
    return values


def find_mismatches(host_library, assembly_path, name, **options):
    """Return the operands and both results of each row in which function `name` differs from the host's."""
    result_type, operand_type, _ = FUNCTIONS[name]
    a, b = generate_operands(operand_type, 1), generate_operands(operand_type, 2)
    expected = np.empty(len(a), C_TYPES[result_type][1])
    host_library[f"map_{name}"](
        *(ctypes.c_void_p(array.ctypes.data) for array in (expected, a, b)), ctypes.c_long(len(a))
    )
    program = isa_sim.load(
        assembly_path,
        entry=name,
        in_=[f"a: b{8 * a.itemsize} = arg0", f"b: b{8 * a.itemsize} = arg1"],
        out=f"y: b{8 * expected.itemsize} = ret",
        **options,
    )
    with warnings.catch_warnings(action="ignore", category=isa_sim.OpenValueWarning):
        actual = program.run(a=a.view(f"u{a.itemsize}"), b=b.view(f"u{a.itemsize}"))["y"]
    with np.errstate(invalid="ignore"):
        is_equal = (actual == expected.view(actual.dtype)) | np.isnan(actual.view(expected.dtype)) & np.isnan(
            expected
        )
    return list(
        zip(*(array[~is_equal] for array in (a, b, actual.view(expected.dtype), expected)), strict=True)
    )
