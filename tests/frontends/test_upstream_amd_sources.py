"""Verifies the functions of AITER's vec_convert.h and Composable Kernel's mxf6_utils.hpp from their C++.

Each function must satisfy the claim of its bundled program, and `compare` must prove the two equal.
docs/amd.md describes the environment variables that locate the two files and the headers that they include.
"""

import itertools
import os
import re
import shutil
import subprocess
from functools import cache

import pytest
from support.upstream import find_upstream_file, get_claim_clauses

import isa_sim
from isa_sim.frontends.hip.toolchain import iterate_compilers
from isa_sim.support.bundled_programs import get_bundled_paths

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("clang-22"), reason="needs clang 22")]

TIMEOUT_SECONDS = 300
# A string that identifies each file, and the headers that it needs.
PROJECTS = {
    "aiter": ("amd_assembly_pk_mul_f32", ["aiter_hip_common.h"]),
    "ck": (
        "cast_to_f6_scaled",
        [f"ck/utility/{name}.hpp" for name in ("numeric_utils", "numeric_limits", "dtype_vector", "get_id")],
    ),
}
AITER_TYPES = {"f32": "fp32", "f16": "fp16", "bf16": "bf16", "int8": "int8", "fp8": "fp8", "fp4": "fp4x2"}
CK_TYPES = {"f32": "float", "f16": "ck::half_t", "bf16": "ck::bhalf_t", "fp6": "ck::f6", "bf6": "ck::bf6"}
# The stochastic conversions multiply the clock by the thread index plus 1. These macros make that product an
# input: successive reads of the clock return v200 and v201.
SEED_MACROS = [
    "-Dget_thread_global_1d_id()=0",
    "-D__builtin_readcyclecounter()=({ unsigned seed; "
    r'asm volatile("v_mov_b32 %0, v200\n v_mov_b32 v200, v201" : "=&v"(seed) : : "v200"); seed; })',
]


@pytest.fixture(scope="module")
def load_function(tmp_path_factory):
    """Return a function that loads an entry of a project's file. The headers are precompiled once."""
    include_path = os.environ.get("ISA_SIM_UPSTREAM_INCLUDE") or pytest.skip("needs ISA_SIM_UPSTREAM_INCLUDE")
    include_directories = include_path.split(os.pathsep)
    if not (compiler := next(iterate_compilers([], is_c=False))).has_rocm:
        pytest.skip("needs ROCm's headers and device libraries, in ROCM_PATH")

    @cache
    def prepare_source(project, target):
        (marker, headers), directory = PROJECTS[project], tmp_path_factory.mktemp(project)
        source_path, header_path, pch_path = (directory / name for name in ("source.h", "all.h", "all.pch"))
        # A first line that is only the file's name is not C++.
        source_path.write_text(re.sub(r"\A\w+\.h\n", "\n", find_upstream_file(marker).read_text()))
        headers = ["__clang_hip_runtime_wrapper.h", "hip/hip_runtime.h", *headers]  # in the driver's order
        header_path.write_text("".join(f"#include <{name}>\n" for name in headers))
        # Only the software paths call the device libraries, which older releases lack for gfx1250.
        flags = ["-nogpulib"] * (target == "gfx1250")
        command = [*compiler.build_command(target, is_c=False), *flags]
        command += [f"-I{directory}" for directory in include_directories]
        subprocess.run([*command, "-S", "-Xclang", "-emit-pch", header_path, "-o", pch_path], check=True)
        return source_path, [*flags, "-include-pch", str(pch_path)]

    def load(project, entry, target, extra_flags=(), **clauses):
        path, flags = prepare_source(project, target)
        flags = [*flags, *extra_flags]
        return isa_sim.load(
            path, entry=entry, target=target, include=include_directories, compiler_flags=flags, **clauses
        )

    return load


def edit_program(name, *replacements):
    """Return the bundled program `name` after the (pattern, replacement) pairs in `replacements`."""
    text = get_bundled_paths()[name].read_text()
    for pattern, replacement in replacements:
        text = re.sub(pattern, replacement, text)
    return isa_sim.assemble(text)


def bind_clauses(bundled, element_count=None, **storage_locations):
    """Return the claim of `bundled`, and its ports in `storage_locations` with `element_count` elements."""
    storage_locations = {"x": "arg0", "scale": "arg1", "y": "ret"} | storage_locations
    clauses = {"in_": [], "out": []}
    for port in bundled.bindings.ports:
        count = element_count if element_count and port.name in ("x", "y") else port.element_count
        shape = f"[{count}]" * bool(port.shape)
        clause = f"{port.name}: {port.format.name}{shape} = {storage_locations[port.name]}"
        clauses["in_" if port in bundled.bindings.inputs else "out"].append(clause)
    return clauses | get_claim_clauses(bundled)


def get_function_name(bundled):
    return bundled.clauses.find_body("source").text.partition(": ")[2]


def assert_proved(report):
    assert report.verdict == "proved", str(report)


def assert_equivalent(compiled, bundled):
    assert_proved(compiled.verify(timeout=TIMEOUT_SECONDS))
    assert_proved(isa_sim.compare(compiled, bundled, timeout=TIMEOUT_SECONDS))


def load_aiter_function(load_function, bundled, entry, clauses):
    # The clamp before a conversion to 8-bit floats writes its input operands, as docs/defects.md describes.
    has_clamp = bundled.bindings.outputs[0].format.name.startswith(("e4m3", "e5m2"))
    entry = re.sub(
        r"vec_convert<fp32_t, (\w+), 2>", r"\g<0>(thread_buffer<\1, 2>)", entry
    )  # the unscaled one
    entry = re.sub(r"\b(\w+_t(?=,)|thread_buffer)", r"ck_tile::\g<0>", entry)
    return load_function(
        "aiter", f"ck_tile::{entry}", bundled.target, allow=["input-write"] * has_clamp, **clauses
    )


@pytest.mark.parametrize("name", [name for name in get_bundled_paths() if name.startswith("aiter/")])
def test_aiter_function_equals_bundled_program(name, load_function):
    bundled = isa_sim.load(name)
    clauses = bind_clauses(bundled)
    if "_to_bf8" in name:  # the function takes this branch if `fp8_t` is not an e4m3 format
        clauses["define"] = ["E4M3_OCP=E5M2_OCP", "E4M3_FNUZ=E5M2_FNUZ"]
    assert_equivalent(
        load_aiter_function(load_function, bundled, get_function_name(bundled), clauses), bundled
    )


@pytest.mark.parametrize(
    "conversion", ["f32_to_fp8", "f32_to_bf8", "f32_to_fp4", "f16_to_fp4", "bf16_to_fp4"]
)
def test_aiter_instruction_wrapper_equals_bundled_program(conversion, load_function):
    source_type, result_type = conversion.split("_to_")
    entry = f"amd_assembly_cvt_{'scalef32_' * (result_type == 'fp4')}pk_{result_type}_{source_type}"
    # An unscaled wrapper lacks the multiplication, which would also quiet a signaling NaN.
    without_scale = [
        (r"in  scale: .*", "set v2 = 0x3f800000\n//@ assume not isnan(x[i]) or bits(x[i]) >> 22 & 1 == 1"),
        (r"f32\(x\[i\] \* scale\)", "x[i]"),
    ]
    bundled = edit_program(f"aiter/{conversion}_gfx950", *without_scale * (result_type != "fp4"))
    clauses = bind_clauses(bundled, **({"x": "arg0, arg1", "scale": "arg2"} if source_type == "f32" else {}))
    assert_equivalent(load_aiter_function(load_function, bundled, entry, clauses), bundled)


@pytest.mark.parametrize(
    ("conversion", "element_count"),
    [
        *itertools.product(["f32_to_fp8", "f32_to_int8"], [2, 4, 8, 16, 32]),
        *itertools.product(["f32_to_fp4", "f16_to_fp4", "bf16_to_fp4"], [4, 8, 16, 32]),
    ],
)
def test_aiter_specialization_satisfies_claim_of_one_pair(conversion, element_count, load_function):
    source_type, result_type = (AITER_TYPES[name] for name in conversion.split("_to_"))
    entry = f"vec_convert<{result_type}_t, {source_type}_t, {element_count}>"
    bundled = isa_sim.load(f"aiter/{conversion}_gfx950")
    clauses = bind_clauses(bundled, element_count) | {"refute": []}
    assert_proved(load_aiter_function(load_function, bundled, entry, clauses).verify(timeout=TIMEOUT_SECONDS))


@pytest.mark.parametrize(
    "name", [name for name in get_bundled_paths() if re.match("ck/.*(_is_|_software)", name)]
)
def test_ck_software_function_equals_bundled_program(name, load_function):
    bundled = edit_program(name, (r"//@ .*hardware.*", ""))
    has_scale = "f32_to" not in name
    clauses = bind_clauses(bundled, x=f"arg{int(has_scale)}", scale="arg0", e="arg0", seed="arg1")
    entry = "ck::utils::" + get_function_name(bundled).replace("<", "<ck::")
    assert_equivalent(load_function("ck", entry, bundled.target, **clauses), bundled)


def format_cast_entry(conversion, element_count):
    """Return the instance of `cast_from_f6_scaled` or `cast_to_f6_scaled` for `conversion`."""
    source, _, result, *stochastic = conversion.split("_")
    is_widening = source in ("fp6", "bf6")
    narrow, wide = (source, result) if is_widening else (result, source)
    narrow_type = f"{CK_TYPES[narrow]}{f'x{element_count}' * (element_count > 1)}_t"
    wide_type = f"ck::vector_type<{CK_TYPES[wide]}, {element_count}>::type"
    if is_widening:
        return f"ck::cast_from_f6_scaled<{wide_type}>({narrow_type}, float)"
    return f"ck::cast_to_f6_scaled<{narrow_type}, {str(bool(stochastic)).lower()}>({wide_type}, float)"


CK_CONVERSIONS = [
    conversion
    for narrow, wide in itertools.product(["fp6", "bf6"], ["f32", "f16", "bf16"])
    for conversion in (f"{narrow}_to_{wide}", f"{wide}_to_{narrow}", f"{wide}_to_{narrow}_sr")
]


@pytest.mark.parametrize("element_count", [1, 16, 32])
@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
@pytest.mark.parametrize("conversion", CK_CONVERSIONS)
def test_ck_cast_equals_bundled_program(conversion, target, element_count, load_function):
    """A length without its own program is compared with the leading elements of the instruction's program.

    If it is longer than that program, it must satisfy the same claim for each element.
    """
    name = f"ck/{conversion.replace('_', f'x{element_count}_', 1)}_{target}"
    is_longer = name not in get_bundled_paths() and (target, element_count) == ("gfx1250", 32)
    if name in get_bundled_paths():
        bundled = isa_sim.load(name)
    elif is_longer:  # each half has its own seed
        two_seeds = (
            (r"seed if k == 0", "seed[k // 8] if k % 8 == 0"),
            (r"seed: .*", "seed: u32[2] = v[18:19]"),
        )
        bundled = edit_program(f"ck/{conversion}_{target}", *two_seeds)
    else:
        bundled = edit_program(f"ck/{conversion}_{target}", (r"\[(16|32)\] =", f"[{element_count}] ="))
    clauses = bind_clauses(bundled, element_count, seed="v[200:201]")
    if target == "gfx950" and conversion in ("f32_to_fp6", "f32_to_bf6"):
        clauses["allow"] = "operand-overlap"  # the defect of clang 22 that docs/defects.md lists
    entry = format_cast_entry(conversion, element_count)
    compiled = load_function("ck", entry, target, SEED_MACROS, **clauses)
    if is_longer:
        assert_proved(compiled.verify(timeout=TIMEOUT_SECONDS))
    else:
        assert_equivalent(compiled, bundled)


@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
def test_ck_stochastic_cast_rounds_to_a_neighbor_for_any_clock_and_thread(target, load_function):
    clauses = {"in_": "x: f32 = arg0", "set": "arg1 = 0x3f800000", "out": "y: e2m3 = ret"}
    clauses |= {"assume": "abs(x) <= 7.5", "expect": 'e2m3(x, round="down") <= y <= e2m3(x, round="up")'}
    compiled = load_function("ck", format_cast_entry("f32_to_fp6_sr", 1), target, **clauses)
    assert_proved(compiled.verify(timeout=TIMEOUT_SECONDS))
