"""Generates C functions whose compiled code requires many types of wait, and compiles them with clang."""

import random
import re
import shutil
import subprocess

CLANG = shutil.which("clang-22")
WAIT_PATTERN = re.compile(r"\s*s_(?:nop|wait)")
_HEADER = """\
typedef unsigned u32;
typedef u32 u32x4 __attribute__((ext_vector_type(4)));
typedef _Float16 f16x2 __attribute__((ext_vector_type(2)));
#define GLOBAL __attribute__((address_space(1)))
#define AS(type, value) __builtin_bit_cast(type, value)
#define FIRST(value) ((u32)__builtin_amdgcn_readfirstlane(value))
"""
_STATEMENTS = [
    "{x} += g[{y} & 63];",
    "{x} ^= g[{n}]; {y} += g[{n} + 9];",
    "{x} += p[{n}];",
    "{x} ^= ((GLOBAL unsigned char*)g)[{y} & 255];",
    "{x} += ((GLOBAL u32*)((unsigned long)FIRST({y}) << 32 | FIRST({z})))[{x} & 7];",
    "g[{n}] = {x};",
    "p[{y} & 7] = {x};",
    "((GLOBAL u32x4*)g)[{n}] = (u32x4){{{x}, {y}, {z}, {x} + 1}}; {x} *= 3;",
    "{{ u32x4 t = ((u32x4*)p)[{n}]; {x} ^= t.x + t.w; {y} += t.y ^ t.z; }}",
    "{x} = {x} < {y} ? {z} : {x} + {n};",
    "{{ unsigned long t = ((unsigned long){x} << 32 | {y}) + ({z} | 5ul << 32); {x} = t >> 32; {y} = t; }}",
    "{x} += FIRST({y}) >> {n};",
    "{x} += __builtin_amdgcn_readlane({y} + 1, FIRST({z}));",
    "{x} += __builtin_amdgcn_ds_bpermute({y}, {z});",
    "{x} ^= __builtin_amdgcn_mov_dpp({y} * 5, 0xb1, 15, 15, 1);",
    "{x} = __builtin_amdgcn_cvt_pk_fp8_f32(AS(float, {y}), AS(float, {z}), {x}, 1) + 1;",
    "{x} = __builtin_amdgcn_cvt_sr_bf8_f32(AS(float, {y}), {z}, {x}, {n} & 3) ^ {y};",
    "{x} = AS(u32, ((f16x2){{(_Float16)AS(float, {y}), (_Float16)AS(float, {z})}})) + {x};",
    "{x} = ({x} & 255) | ({y} + {z} & 255) << 8 | {z} << 16;",
    "{x} += __builtin_amdgcn_ballot_w64({y} > {z});",
]
_ARITHMETIC_STATEMENTS = [
    "{x} = AS(u32, __builtin_amdgcn_rcpf(AS(float, {y})) * AS(float, {z}));",
    "{x} = AS(u32, AS(float, {y}) / AS(float, {z}));",
    "{x} += __builtin_amdgcn_udot4({y}, {z}, {x}, 0);",
    "{x} += __builtin_amdgcn_ds_swizzle({y}, 0x41f);",
]
_TARGETS_WITHOUT_FP8 = ("gfx90a", "gfx11")
_GFX950_STATEMENTS = [
    "{x} += __builtin_amdgcn_permlane32_swap({y} + 1, {z}, 0, 0)[0];",
    "{x} = __builtin_amdgcn_cvt_scalef32_pk_fp4_f32({x}, AS(float, {y}), AS(float, {z}), 2, {n} & 3) + 1;",
    "{x} = __builtin_amdgcn_cvt_scalef32_sr_pk_fp4_f16({x}, AS(f16x2, {y}), {z}, 2, {n} & 3) + 1;",
    "{x} += __builtin_amdgcn_s_memtime();",
]
_BLOCKS = [
    "if ({x} > {y}) {{ {first} }}",
    "if ({x} & 1) {{ {first} }} else {{ {second} }}",
    "if (FIRST({x}) > {n}) {{ {first} }} else {{ {second} }}",
    "for (u32 k = {x} & 3; k < 5; k++) {{ {first} }}",
    "for (u32 k = FIRST({x}); k; k >>= 4) {{ {first} }}",
]


def _generate_block(generator, statements, depth):
    lines = []
    for _ in range(generator.randint(1, 4)):
        names = dict(zip("xyz", generator.sample("abcd", 3), strict=True), n=generator.randrange(1, 8))
        is_nested = depth and generator.random() < 0.3
        if is_nested:
            names |= {part: _generate_block(generator, statements, depth - 1) for part in ("first", "second")}
        lines.append(generator.choice(_BLOCKS if is_nested else statements).format(**names))
    return " ".join(lines)


def compile_source(source, target, *flags):
    device, _, wave_suffix = target.partition(":")
    command = [CLANG, "--target=amdgcn-amd-amdhsa", f"-mcpu={device}", "-nogpulib", "-w", "-O2", "-S", *flags]
    command += ["-mwavefrontsize64"] * (wave_suffix == "wave64") + ["-x", "c", "-", "-o", "-"]
    return subprocess.run(command, input=source, text=True, capture_output=True, check=True).stdout


def compile_random_functions(target, seed, function_count, *flags):
    """Return the assembly of `function_count` random functions, each preceded by clang's header line."""
    generator = random.Random(seed)
    statements = _STATEMENTS + _GFX950_STATEMENTS * (target == "gfx950")
    if target.startswith(_TARGETS_WITHOUT_FP8):
        statements = [
            text for text in statements if not re.search("[fb][pf]8", text)
        ] + _ARITHMETIC_STATEMENTS
    source = _HEADER + "".join(
        f"u32 f{index}(GLOBAL u32* g, u32* p, u32 a, u32 b, u32 c, u32 d) "
        f"{{ {_generate_block(generator, statements, 2)} return a ^ b + c * d; }}\n"
        for index in range(function_count)
    )
    text = compile_source(source, target, *flags)
    header = text.partition("\n")[0]
    return [
        f"{header}\n{body}" for body in re.findall(r"(?s)\t\.type\tf\d+,@function.*?\.size[^\n]*\n", text)
    ]
